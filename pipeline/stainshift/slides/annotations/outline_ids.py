"""The ids of a segmenter's outlines, which say on which slide, as what and in which shape each was found.

QuPath keeps an outline's id through editing and export, and drops the members of the file around it.
"""

import math
import re
from itertools import product
from typing import NamedTuple, Self

from shapely.geometry.base import BaseGeometry

from stainshift.config.annotations import folded
from stainshift.core.hashing import digest
from stainshift.slides.writing import MAKER

FORM = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-8a16-b([0-9a-f]{3})-([0-9a-f]{12})")
"""A UUID that holds the hashes of the slide, of the class and of the shape."""
ROUNDING_PX = 0.1
"""An export may move a measure this far. QuPath writes two decimals, and may start at another corner."""


def _measures(shape: BaseGeometry) -> list[float]:
    return [*shape.bounds, math.sqrt(shape.area)]


def _class_hash(label: str) -> str:
    return digest(folded(label))[:3]


def outline_id(image: str, label: str, shape: BaseGeometry) -> str:
    """Return the id of an outline of this class on the slide with the hash `image`."""
    return f"{image[:8]}-{image[8:]}-8a16-b{_class_hash(label)}-{digest([*map(round, _measures(shape))])}"


def images_named_in(geojson: str) -> set[str]:
    """Return the hashes of the slides that a file or any of its outlines were written for."""
    in_ids = {found[1] + found[2] for found in FORM.finditer(geojson)}
    is_ours = f'"maker": "{MAKER}"' in geojson
    return in_ids | {*re.findall(r'"image": "([0-9a-f]{12})"', geojson if is_ours else "")}


class Prediction(NamedTuple):
    """What an id says of the outline as the segmenter wrote it."""

    class_hash: str
    shape_hash: str

    @classmethod
    def of(cls, outline_id: object) -> Self | None:
        """Return None for an id that no segmenter gave."""
        found = FORM.fullmatch(str(outline_id))
        return cls(found[3], found[4]) if found else None

    def had_class(self, label: str) -> bool:
        return self.class_hash == _class_hash(label)

    def may_be(self, shape: BaseGeometry) -> bool:
        """Return whether the outline may still have its shape. A change under a pixel can go unnoticed."""
        moves = 0, -ROUNDING_PX, ROUNDING_PX
        rounded = (dict.fromkeys(round(measure + move) for move in moves) for measure in _measures(shape))
        return any(digest(each) == self.shape_hash for each in product(*rounded))
