"""Estimating how unevenly a slide was lit."""

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import NDArray

from stainshift.slides.tissue.overview_filters import Mask

DEGREE = 4
PAIRS, ROUNDS = 4000, 10
PAIR_DISTANCE = 1 / 16
"""As a share of the image's side. Closer pairs would measure noise, and farther ones often span a step."""
LEAST_MISFIT = 1e-4


def lighting(brightness: NDArray[np.float32], glass: Mask) -> NDArray[np.float32]:
    """Return the smooth surface that rises and falls as the glass's brightness does, up to a constant.

    It is a polynomial, fitted to the differences within pairs of points on the glass. A pair that spans a
    step is an outlier, so the surface does not follow steps.
    """
    rng, shape = np.random.default_rng(0), np.array(glass.shape)
    starts = np.column_stack(np.divmod(rng.choice(np.flatnonzero(glass), PAIRS), shape[1]))
    turns = rng.uniform(0, 2 * np.pi, PAIRS)
    offsets = np.column_stack([np.sin(turns), np.cos(turns)]) * PAIR_DISTANCE * shape
    ends = np.rint(starts + offsets).astype(int).clip(0, shape - 1)
    on_glass = glass[tuple(ends.T)]
    if not on_glass.any():
        return np.zeros_like(brightness)
    starts, ends = starts[on_glass], ends[on_glass]

    ys, xs = (np.linspace(-1, 1, side) for side in shape)
    used = np.add.outer(np.arange(DEGREE + 1), np.arange(DEGREE + 1)) <= DEGREE

    def terms_at(points: NDArray[np.int64]) -> NDArray[np.floating]:
        return polynomial.polyvander2d(ys[points[:, 0]], xs[points[:, 1]], [DEGREE, DEGREE])[:, used.ravel()]

    terms = terms_at(ends) - terms_at(starts)
    rises = brightness[tuple(ends.T)] - brightness[tuple(starts.T)]
    coefficients = np.zeros(used.shape)
    for _ in range(ROUNDS):  # Reweighted least squares, for Cauchy's loss.
        misfits = np.abs(rises - terms @ coefficients[used])
        weights = 1 / np.hypot(misfits, np.median(misfits) + LEAST_MISFIT)
        coefficients[used] = np.linalg.lstsq(terms * weights[:, None], rises * weights, rcond=1e-4)[0]
    return polynomial.polygrid2d(ys, xs, coefficients).astype(np.float32)
