"""What a sheet's pixel sizes and annotations say, before any resolution is chosen."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

import shapely

from stainshift.cohort.sheet import Row
from stainshift.config.annotations import Classes
from stainshift.core.errors import Problem
from stainshift.slides.annotations.annotation import Annotation, read_annotation
from stainshift.slides.annotations.masks import SeveralValues
from stainshift.slides.annotations.outline import Outline
from stainshift.slides.slide import Slide

USUAL_MPP = 0.5
"""That of a scan at 20×, and of the papers."""
MOST_ENLARGEMENT = 2
"""Just under what `check` refuses, which leaves room for rounding."""
MOST_ENCLOSED = 0.02
"""So many objects may lie within another by chance."""


@dataclass
class Survey:
    """Files that cannot be read are left out here. Checking them says what is wrong."""

    rows: Sequence[Row]
    has_several_values: bool = False
    """Whether the masks have several values of which the user has said nothing. All count as objects."""
    pixel_sizes: list[float] = field(default_factory=list)
    shorter_sides_um: list[float] = field(default_factory=list)
    objects: Counter[str] = field(default_factory=Counter)
    """The training objects of each stain."""
    objects_um2: float = 0
    mask_values: set[str] = field(default_factory=set)
    outlines: int = 0
    enclosed: int = 0
    """How many of the masks' outlines lie within another."""

    @property
    def values_are_objects(self) -> bool:
        """Whether the masks' values count up from 1 and lie side by side, as numbers or kinds of objects do.

        A 255 beside a 1 may mean "ignore", and a value around another may be the tissue or the background.
        """
        counting = {str(number) for number in range(1, len(self.mask_values) + 1)}
        return self.mask_values == counting and self.enclosed <= MOST_ENCLOSED * self.outlines

    @property
    def stains(self) -> list[str]:
        """The stains, by their training objects and then by their images. The first is the source."""
        images = Counter(row.stain for row in self.rows if row.stain)
        annotated = Counter(row.stain for row in self.rows if row.annotation)
        return sorted(images, key=lambda name: (-self.objects[name], -annotated[name], -images[name], name))

    @property
    def labelled(self) -> list[str]:
        """The stains that have training objects, in the order of `stains`."""
        return [stain for stain in self.stains if self.objects[stain]]

    @property
    def object_um(self) -> float | None:
        """The diameter of a disc as large as the mean training object."""
        count = self.objects.total()
        return 2 * math.sqrt(self.objects_um2 / count / math.pi) if count else None

    @property
    def finest_mpp(self) -> float:
        """The finest useful resolution: that of most images, unless the coarsest is far coarser."""
        sizes = self.pixel_sizes or [USUAL_MPP]
        return max(median(sizes), max(sizes) / MOST_ENLARGEMENT)


def _enclosed(outlines: Sequence[Outline]) -> int:
    parts = shapely.get_parts([outline.shape for outline in outlines])
    filled = shapely.polygons(shapely.get_exterior_ring(parts))
    return len(set(shapely.STRtree(parts).query(filled, predicate="contains_properly")[1]))


def _read(folder: Path, rows: Sequence[Row], classes: Classes, *, or_raise: bool) -> Survey:
    """With `or_raise`, raise `SeveralValues` if a mask has several values, or a stain's masks differ."""
    survey, mask_values = Survey(rows), defaultdict[str, set[str]](set)
    for row in rows:
        try:
            slide = Slide(folder / row.image, row.mpp, row.scene)
            survey.pixel_sizes.append(slide.mpp)
            survey.shorter_sides_um.append(min(slide.width, slide.height) * slide.mpp)
            if not row.annotation:
                continue
            reading = read_annotation(folder / row.annotation, slide, classes)
            mask_values[row.stain].update(filter(None, [reading.mask_value]))
            if or_raise and len(mask_values[row.stain]) > 1:
                raise SeveralValues
            if reading.values and reading.outlines:
                survey.mask_values.update(reading.values)
                survey.outlines += len(reading.outlines)
                survey.enclosed += _enclosed(reading.outlines)
            if row.split == "train":
                annotation = Annotation.select(reading.outlines, classes, slide)
                survey.objects[row.stain] += len(annotation.object_centres())
                survey.objects_um2 += annotation.area_px() * slide.mpp**2
        except (Problem, OSError) as error:
            if or_raise and isinstance(error, SeveralValues):
                raise
    return survey


def surveyed(folder: Path, rows: Sequence[Row], classes: Classes) -> Survey:
    """Return the survey of these rows. Only training objects are measured, so no choice rests on a test."""
    try:
        return _read(folder, rows, classes, or_raise=classes.foreground is None)
    except SeveralValues:
        every_value = Classes(**classes.model_dump() | {"all_values_are_objects": True})
        survey = _read(folder, rows, every_value, or_raise=False)
        return replace(survey, has_several_values=survey.values_are_objects)  # Otherwise checking asks.
