"""An outline, and what reading an annotation file gives, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from stainshift.slides.annotations.outline_ids import Prediction


@dataclass(frozen=True)
class Outline:
    shape: BaseGeometry
    """In full-resolution pixels from the top left corner of the `Slide`."""
    label: str | None
    """The class, as in `Glomerulus: Sclerotic`. None for the objects of a mask that need no name."""
    stated: str | None
    """What the format's own field for the class holds, to the letter. The outline answers to this too, and
    keys hold it, so that finding a better `label` retrains nothing."""
    prediction: Prediction | None = None
    """What its id says, if a segmenter found it."""

    @cached_property
    def is_untouched(self) -> bool:
        """Whether it is a segmenter's outline in which no change by the user shows."""
        return self.prediction is not None and self.prediction.may_be(self.shape)

    def moved(self, x: float, y: float) -> Self:
        return replace(self, shape=affinity.translate(self.shape, x, y))


@dataclass(frozen=True)
class Reading:
    outlines: list[Outline]
    departures: tuple[str, ...] = ()
    """Each way in which the shapes differ from what `EXTRACTION_VERSION` stands for. Keys hold these."""
    is_mask: bool = False
    mask_value: str | None = None
    """The value that was taken for the objects without the study's saying so."""
    values: tuple[str, ...] = ()
    """The names of all of a mask's values but 0."""
    predicted_on: tuple[str, ...] = ()
    """The hashes of the slides for which a segmenter wrote the file or any of its outlines."""
    taken_as_objects: tuple[str, ...] = ()
    """The classes in such a file that count as the study's objects, although the study does not name them."""
    edits_only: bool = False
    """Whether such a file marks no region as checked, so that only the user's edits count."""


def area_of(shape: BaseGeometry) -> BaseGeometry:
    """A valid shape without points and lines. What a self-crossing outline encircles is inside."""
    if not np.isfinite(shapely.get_coordinates(shape)).all():
        raise ValueError("a coordinate is not a finite number")
    valid = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    parts = shapely.get_parts(shapely.get_parts(valid))
    return shapely.union_all([part for part in parts if part.area > 0])


def without_holes(shapes: Sequence[BaseGeometry], holes: Sequence[BaseGeometry]) -> list[BaseGeometry]:
    """The shapes with the holes cut out. One that lies wholly in a hole is an island, and stays."""
    index = shapely.STRtree(holes)
    cut = []
    for shape in shapes:
        near = (holes[i] for i in index.query(shape))
        cut.append(shape.difference(shapely.union_all([hole for hole in near if not hole.contains(shape)])))
    return cut
