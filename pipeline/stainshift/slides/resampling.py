"""Lanczos resampling as products of small matrices, which is twice as quick as Pillow's."""

import math

import numpy as np
from numpy.typing import NDArray

LOBES = 3
BLOCK_PX = 16


def reach_px(step: float) -> float:
    """How far from its centre an output pixel draws on the input."""
    return LOBES * max(step, 1)


def _along_rows(rows: NDArray[np.generic], count: int, start: float, end: float) -> NDArray[np.float32]:
    """(N, M) to (M, count): the rows from `start` to `end` are resampled, and become the columns."""
    step = (end - start) / count
    centres = start + step * (np.arange(math.ceil(count / BLOCK_PX) * BLOCK_PX).clip(max=count - 1) + 0.5)
    centres = centres.reshape(-1, 1, BLOCK_PX)
    span = min(len(rows), math.ceil(BLOCK_PX * step + 2 * reach_px(step)) + 1)
    firsts = (centres[:, :, :1] - reach_px(step)).astype(int).clip(0, len(rows) - span)
    distances = ((firsts + np.arange(span)[:, None] + 0.5 - centres) / max(step, 1)).astype(np.float32)
    weights = np.where(abs(distances) < LOBES, np.sinc(distances) * np.sinc(distances / LOBES), 0)
    weights /= weights.sum(axis=1, keepdims=True)
    columns = np.empty((rows.shape[1], centres.size), np.float32)
    for block, first in enumerate(firsts.ravel()):
        near = rows[first : first + span].astype(np.float32, copy=False)
        np.matmul(near.T, weights[block], out=columns[:, block * BLOCK_PX : (block + 1) * BLOCK_PX])
    return columns[:, :count]


def resampled(
    rgb: NDArray[np.uint8], width: int, height: int, box: tuple[float, float, float, float]
) -> NDArray[np.uint8]:
    """The part of (H, W, 3) within left, top, right and bottom, at this size."""
    left, top, right, bottom = box
    by_column = _along_rows(rgb.reshape(len(rgb), -1), height, top, bottom)
    planes = _along_rows(by_column.reshape(rgb.shape[1], -1), width, left, right)
    np.rint(planes.clip(0, 255, out=planes), out=planes)
    return np.stack(list(planes.astype(np.uint8).reshape(3, height, width)), axis=2)
