"""Scores of a classifier, shared by its training and the report."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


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
        "f1": float(np.mean(2 * right[seen] / (true + predicted)[seen])),
        "accuracy": float(right.sum() / true.sum()),
        "precision": float(np.mean(right[seen] / np.maximum(predicted[seen], 1))),
    }
