"""Drawing a segmenter's objects on a whole image into the picture that `core/object_marks.py` describes."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from stainshift.core.object_marks import FALSE, FOUND, MISSED, MOST_SIDE_PX, UNCHECKED
from stainshift.scoring.objects import Matching
from stainshift.slides.annotations.annotation import Shapes
from stainshift.slides.slide import View, Window


def _step(view: View) -> int:
    return math.ceil(max(view.width, view.height) / MOST_SIDE_PX)


def _apart(numbers: NDArray[Any]) -> NDArray[np.uint8]:
    """Return 1 on the numbered objects, but not on a pixel that has another object above or at its left."""
    inside = numbers > 0
    kept = inside.copy()
    kept[1:] &= ~inside[:-1] | (numbers[1:] == numbers[:-1])
    kept[:, 1:] &= ~inside[:, :-1] | (numbers[:, 1:] == numbers[:, :-1])
    return kept.view(np.uint8)


def matched_marks(view: View, by_class: Iterable[Matching]) -> NDArray[np.uint8]:
    """Return the picture of the found, false and missed objects of all classes."""
    whole, step = Window(0, 0, view.width, view.height), _step(view)
    marks = np.zeros((-(-view.height // step), -(-view.width // step)), np.uint8)
    for matching in by_class:
        for objects, bit in ((matching.found, FOUND), (matching.false, FALSE), (matching.missed, MISSED)):
            if len(objects):
                marks |= _apart(objects.image(whole, step)) * bit
    return marks


def unchecked_marks(view: View, shapes: Sequence[BaseGeometry]) -> NDArray[np.uint8]:
    """Return the picture of outlines that are given in the slide's full-resolution pixels."""
    xs, ys = (centres[:: _step(view)] for centres in view.centres(Window(0, 0, view.width, view.height)))
    return _apart(Shapes(shapes).number(xs, ys)) * UNCHECKED
