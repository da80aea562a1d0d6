"""The length of an object's boundary, whether it was drawn or traced along the edges of pixels.

A traced diagonal is a staircase, 41% too long however small the pixels. The boundary that it stands for
passes through the middle of each step, so it is measured along those points. The steps are known by their
form and not by a pixel size, since an edited outline may be traced in one part and drawn in another.
"""

import math

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

ROUNDING_PX = 0.03
"""Edges that were equally long may differ by this once their coordinates are rounded."""
FEWEST_STEPS, LARGEST_STEP = 4, 1 / 3
"""Fewer steps, or ones above this share of the square root of the area, are an object's real corners."""


def perimeter_px(shape: BaseGeometry) -> float:
    """Return the length of a shape's boundary with that of its holes, in the units of its coordinates."""
    rings = shapely.get_rings(shapely.get_parts(shape.simplify(0)))
    largest_step = LARGEST_STEP * math.sqrt(shape.area)
    return sum(_length(shapely.get_coordinates(ring), largest_step) for ring in rings)


def _length(ring: NDArray[np.float64], largest_step: float) -> float:
    corners, edges = ring[:-1], np.diff(ring, axis=0)
    lengths = np.hypot(*edges.T)
    before, after = np.arange(len(edges)) - 1, (np.arange(len(edges)) + 1) % len(edges)
    on_grid = (edges == 0).any(axis=1)
    # A step is the shorter edge between two that go on in the same direction.
    is_step = (
        (on_grid & on_grid[before] & on_grid[after])
        & ((edges[before] * edges[after]).sum(axis=1) > 0)
        & (lengths <= np.minimum(lengths[before], lengths[after]) + ROUNDING_PX)
        & (lengths <= largest_step)
    )
    if is_step.sum() < FEWEST_STEPS:
        return float(lengths.sum())
    points = np.where(is_step[:, None], corners + edges / 2, corners)[is_step | ~is_step[before]]
    return float(np.hypot(*(points - np.roll(points, 1, axis=0)).T).sum())
