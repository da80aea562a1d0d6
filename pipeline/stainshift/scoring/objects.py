"""Matching predicted objects to annotated ones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stainshift.segmentation.runs import Runs


class Matching(NamedTuple):
    """The objects of one class on one image, by how the prediction fared."""

    found: Runs
    """The predicted objects that match an annotated one."""
    false: Runs
    """The predicted objects that match none."""
    missed: Runs
    """The annotated objects that no prediction matches."""

    @property
    def counts(self) -> list[int]:
        """The true positives, false positives and false negatives."""
        return [len(np.unique(objects.numbers)) for objects in self]


def match_objects(predicted: Runs, truth: Runs, counted: NDArray[np.bool_], least_px: float) -> Matching:
    """Return the found, false and missed objects.

    A match has an intersection over union above one half, which makes it unique. `counted` has a value for
    each annotated object, and one that is not counted is neither found nor missed. An unmatched prediction
    below `least_px` is a speck, and is not counted either.
    """
    common, predicted_px, truth_px = predicted.overlaps(truth), predicted.areas(), truth.areas()
    matched = 2 * common.data > predicted_px[common.row] + truth_px[common.col] - common.data
    missed = np.r_[False, counted][: len(truth_px)]
    found = np.zeros(len(predicted_px), bool)
    found[common.row[matched]] = missed[common.col[matched]]
    false = predicted_px >= max(least_px, 1)
    false[common.row[matched]] = missed[common.col[matched]] = False
    return Matching(
        predicted[found[predicted.numbers]], predicted[false[predicted.numbers]], truth[missed[truth.numbers]]
    )
