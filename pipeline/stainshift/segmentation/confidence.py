"""How far a segmenter's outlines can be trusted, from 0 to 1, judged without labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stainshift.core.labels import SPECK_SHARE

Floats = NDArray[np.float64]


class ObjectSums(NamedTuple):
    """Sums over the pixels of each object."""

    pixels: Floats
    probability: Floats
    """Of the object's class."""
    familiarity: Floats
    """A segmenter without that map finds every pixel familiar."""


class SlideSums(NamedTuple):
    """Sums over the tissue of one slide, for one class."""

    tissue_px: int
    familiarity: float
    probability: float
    marked_px: float
    marked_probability: float


def object_confidences(sums: ObjectSums) -> Floats:
    """Return each object's mean probability times its mean familiarity."""
    return sums.probability / sums.pixels * sums.familiarity / sums.pixels


def slide_confidence(sums: SlideSums, least_px: float) -> float:
    """Return the F1 that the probabilities themselves expect, times the tissue's mean familiarity.

    Where nothing is marked, F1 says nothing. The area that may have been missed is then held against a
    mean object, of which `least_px` is a share. A slide without any tissue needs a look, and gets 0.
    """
    if not sums.tissue_px:
        return 0.0
    if sums.marked_px:
        expected = 2 * sums.marked_probability / (sums.marked_px + sums.probability)
    else:
        object_px = max(least_px, 1) / SPECK_SHARE
        expected = object_px / (object_px + sums.probability)
    return float(np.clip(expected * sums.familiarity / sums.tissue_px, 0, 1))
