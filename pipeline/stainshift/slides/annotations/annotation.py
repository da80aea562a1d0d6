"""An image's annotation: which outlines are objects, and the label of any pixel."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from stainshift.config.annotations import Classes, Role
from stainshift.core.errors import Problem
from stainshift.core.labels import BACKGROUND, IGNORED, OBJECT, PERHAPS
from stainshift.formats.files import OUTLINE_ENDINGS
from stainshift.formats.pyramid import Pixels
from stainshift.slides.annotations.corrected import as_corrected
from stainshift.slides.annotations.mask_files import ambiguous_rotation
from stainshift.slides.annotations.masks import read_mask
from stainshift.slides.annotations.outline import Outline, Reading, without_holes
from stainshift.slides.annotations.outline_formats import read_drawn_outlines
from stainshift.slides.slide import Slide, View, Window

SLIVER = 0.05
"""A part of an outline below this share of its largest part is labelled, but is no object of its own."""
NUDGE_PX = 1e-4
"""Moves a pixel centre off the whole coordinates on which the edges of masks and rectangles lie."""


def read_annotation(path: Path, slide: Slide, classes: Classes) -> Reading:
    if path.suffix.lower() not in OUTLINE_ENDINGS:
        return read_mask(path, slide, classes)
    if slide.pyramid.orientation != 1:
        raise ambiguous_rotation(path, slide)
    reading = read_drawn_outlines(path, slide, classes.wkt_origin)
    is_checked = any(classes.is_checked(outline.label) for outline in reading.outlines)
    return as_corrected(reading, classes, path) if reading.predicted_on or is_checked else reading


def read_outlines(path: Path, slide: Slide, classes: Classes) -> list[Outline]:
    return read_annotation(path, slide, classes).outlines


class Shapes:
    """Shapes with an index, so that asking about a window costs the same however many there are."""

    def __init__(self, shapes: Sequence[BaseGeometry]) -> None:
        self.shapes = list(shapes)
        shapely.prepare(self.shapes)
        self.index = shapely.STRtree(self.shapes)

    def number(self, xs: NDArray[np.float64], ys: NDArray[np.float64]) -> NDArray[np.int64]:
        """For each point of the grid (len(ys), len(xs)), the last shape that holds it, from 1; else 0."""
        xs, ys = xs + NUDGE_PX, ys + NUDGE_PX
        numbers = np.zeros((len(ys), len(xs)), np.int64)
        for found in sorted(self.index.query(shapely.box(xs.min(), ys.min(), xs.max(), ys.max()))):
            shape = self.shapes[found]
            left, top, right, bottom = shape.bounds
            columns, rows = (xs >= left) & (xs <= right), (ys >= top) & (ys <= bottom)
            box = np.ix_(rows, columns)
            inside = shapely.contains_xy(shape, xs[columns], ys[rows, None])
            numbers[box] = np.where(inside, found + 1, numbers[box])
        return numbers

    def centres(self) -> NDArray[np.float64]:
        return shapely.get_coordinates(shapely.centroid(self.shapes))

    def contain(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which of the (N, 2) points lie in a shape."""
        inside = np.zeros(len(points), bool)
        inside[self.index.query(shapely.points(points), predicate="intersects")[0]] = True
        return inside


class Annotation:
    """Objects, the regions in which they are all marked, and parts to ignore, in full-resolution pixels."""

    def __init__(
        self,
        foreground: Sequence[BaseGeometry],
        regions: Sequence[BaseGeometry] = (),
        ignored: Sequence[BaseGeometry] = (),
        classes: Sequence[int] = (),
        unannotated: Sequence[int] = (),
    ) -> None:
        """`classes` has each object's, from 1. Where objects overlap, the later one counts."""
        self.foreground, self.regions, self.ignored = Shapes(foreground), Shapes(regions), Shapes(ignored)
        self.classes, self.unannotated = list(classes) or [OBJECT] * len(foreground), tuple(unannotated)
        self._label_of_shape = np.array([BACKGROUND, *self.classes], np.uint8)

    @classmethod
    def select(
        cls, outlines: list[Outline], classes: Classes, slide: Slide, unannotated: Sequence[int] = ()
    ) -> Self:
        """Sort the outlines by the role of their class, with objects cut to the slide.

        Where objects of several classes overlap, the smaller counts.
        """
        by_role: dict[Role, list[Outline]] = defaultdict(list)
        for outline in outlines:
            by_role[classes.role(outline.label, outline.stated)].append(outline)
        numbers = [classes.number(outline.label, outline.stated) for outline in by_role["foreground"]]
        if not all(numbers):
            raise Problem("its mask has objects of no class. List their value in an entry of `classes`.")
        roles: tuple[Role, ...] = "foreground", "hole", "region", "ignore"
        shapes, holes, regions, ignored = ([outline.shape for outline in by_role[role]] for role in roles)
        frame = shapely.box(0, 0, slide.width, slide.height)
        cut = without_holes(shapes, holes) if holes else shapes
        inside = (shape if frame.contains(shape) else shape & frame for shape in cut)
        objects = [(shape, number) for shape, number in zip(inside, numbers, strict=True) if shape.area > 0]
        if classes.groups:
            objects.sort(key=lambda pair: (-pair[0].area, -pair[1]))
        return cls(
            [shape for shape, _ in objects], regions, ignored, [number for _, number in objects], unannotated
        )

    def of_class(self, number: int) -> "Annotation":
        shapes = [
            shape for shape, own in zip(self.foreground.shapes, self.classes, strict=True) if own == number
        ]
        return Annotation(shapes, self.regions.shapes, self.ignored.shapes)

    def to_wkb(self) -> list[list[Any]]:
        groups = self.foreground, self.regions, self.ignored
        return [
            *([shape.wkb_hex for shape in group.shapes] for group in groups),
            self.classes,
            [*self.unannotated],
        ]

    @classmethod
    def from_wkb(cls, stored: list[list[Any]]) -> Self:
        foreground, regions, ignored = ([shapely.from_wkb(shape) for shape in group] for group in stored[:3])
        return cls(foreground, regions, ignored, *stored[3:])

    def counted(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which of the (N, 2) points may be learnt from and scored."""
        in_region = self.regions.contain(points) if self.regions.shapes else True
        return in_region & ~self.ignored.contain(points)

    @cached_property
    def objects(self) -> Shapes:
        """The single objects, from top to bottom, whatever their order in the file."""
        found: list[BaseGeometry] = []
        for shape in self.foreground.shapes:
            parts = shapely.get_parts(shape)
            areas = shapely.area(parts)
            found += list(parts[areas >= SLIVER * areas.max()])
        return Shapes(sorted(found, key=lambda part: part.centroid.coords[0][::-1]))

    def object_centres(self) -> NDArray[np.float64]:
        """The centres (N, 2) of the objects that are `counted`."""
        points = self.objects.centres()
        return points[self.counted(points)]

    def area_px(self) -> float:
        area = shapely.disjoint_subset_union_all(self.foreground.shapes)
        if self.regions.shapes:
            area &= shapely.union_all(self.regions.shapes)
        return (area - shapely.union_all(self.ignored.shapes)).area if self.ignored.shapes else area.area

    def labels(self, view: View, window: Window) -> Pixels:
        """The label at the centre of each pixel, mirrored beyond the edges as the image is."""
        return self.labels_at(*view.centres(window))

    def training_labels(self, view: View, window: Window) -> Pixels:
        """The same, but what looks like background may be of a class that was not annotated."""
        labels = self.labels(view, window)
        if self.unannotated:
            labels[labels == BACKGROUND] = PERHAPS + sum(1 << number - 1 for number in self.unannotated)
        return labels

    def labels_at(self, xs: NDArray[np.float64], ys: NDArray[np.float64]) -> Pixels:
        """The labels on a grid of full-resolution coordinates."""
        labels = self._label_of_shape[self.foreground.number(xs, ys)]
        if self.regions.shapes:
            labels[self.regions.number(xs, ys) == 0] = IGNORED
        if self.ignored.shapes:
            labels[self.ignored.number(xs, ys) > 0] = IGNORED
        return labels
