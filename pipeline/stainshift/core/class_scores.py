"""F1 and a classifier's scores, from counts. Training, scoring and the report share them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def f1_score(tp: Any, fp: Any, fn: Any) -> Any:
    """Return the F1 of arrays or columns of counts. It is NaN where there is nothing to count."""
    with np.errstate(invalid="ignore"):
        return 2 * tp / (2 * tp + fp + fn)


def mean_of_known(values: ArrayLike, axis: int | tuple[int, ...] = -1) -> Any:
    """Return the mean without NaNs. Unlike `np.nanmean`, it does not warn if there is nothing else."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / (~np.isnan(values)).sum(axis=axis)


def confusion(true: ArrayLike, predicted: ArrayLike, classes: int) -> NDArray[np.int64]:
    """Counts with the true class down and the predicted one across."""
    cells = np.asarray(true, np.int64) * classes + np.asarray(predicted, np.int64)
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def macro_scores(counts: NDArray[np.int64]) -> dict[str, float]:
    """Accuracy, and the mean F1 and precision over the classes that occur or are predicted.

    A class that is never predicted has precision 0.
    """
    right, true, predicted = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
    seen = true + predicted > 0
    return {
        "f1": float(np.mean(f1_score(right, predicted - right, true - right)[seen])),
        "accuracy": float(right.sum() / true.sum()),
        "precision": float(np.mean(right[seen] / np.maximum(predicted[seen], 1))),
    }
