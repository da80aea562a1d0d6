"""Matching predicted objects to annotated ones."""

import numpy as np
from numpy.typing import NDArray

from stainshift.segmentation.runs import Runs


def object_counts(
    predicted: Runs, truth: Runs, counted: NDArray[np.bool_], least_px: float
) -> tuple[int, int, int]:
    """Return the true positives, false positives and false negatives.

    A match has an intersection over union above one half, which makes it unique. `counted` has a value for
    each annotated object, and one that is not counted is neither found nor missed. An unmatched prediction
    below `least_px` is a speck, and is not counted either.
    """
    common, predicted_px, truth_px = predicted.overlaps(truth), predicted.areas(), truth.areas()
    matched = 2 * common.data > predicted_px[common.row] + truth_px[common.col] - common.data
    wanted = np.r_[False, counted][: len(truth_px)] & (truth_px > 0)
    found = int(wanted[common.col[matched]].sum())
    predicted_px[common.row[matched]] = 0
    return found, int((predicted_px >= max(least_px, 1)).sum()), int(wanted.sum()) - found
