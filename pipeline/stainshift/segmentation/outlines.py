"""The outlines of objects, along the edges of their pixels."""

import numpy as np
import shapely
from numpy.typing import NDArray

from stainshift.segmentation.runs import Runs
from stainshift.slides.annotations.tracing import joined, traced

MOST_CORNERS = 50_000
"""Of an outline. A lace across a whole slide would take gigabytes to join, and QuPath could not draw it."""
BLOCK_PX = 512
RUNS_AT_ONCE = 200_000


def _are_stacks(objects: Runs) -> NDArray[np.bool_]:
    """Return for each number whether it is one run in each row, on top of each other, as most nuclei are."""
    runs = objects[np.argsort(objects.numbers, kind="stable")]
    upper, lower = runs[:-1], runs[1:]
    on_top = (lower.starts < upper.ends) & (upper.starts < lower.ends)
    stacks = 4 * np.bincount(runs.numbers, minlength=1) <= MOST_CORNERS
    stacks[lower.numbers[(upper.numbers == lower.numbers) & ~(on_top & (lower.rows > upper.rows))]] = False
    return stacks


def _stack_outlines(stacks: Runs) -> NDArray[np.object_]:
    """Return a polygon for each number in rising order: down the runs' ends, and up their starts."""
    down, up = stacks, stacks[::-1]
    xs = np.r_[down.ends.repeat(2), up.starts.repeat(2)]
    ys = np.r_[np.c_[down.rows, down.rows + 1].ravel(), np.c_[up.rows + 1, up.rows].ravel()]
    _, ring = np.unique(np.r_[down.numbers, up.numbers].repeat(2), return_inverse=True)
    order = np.argsort(ring, kind="stable")
    rings = shapely.linearrings(xs[order], ys[order], indices=ring[order])
    return shapely.simplify(shapely.polygons(rings), 0, preserve_topology=False)


def outlines_of(objects: Runs, scale: float) -> tuple[NDArray[np.object_], NDArray[np.int64]]:
    """Return the outlines, enlarged by `scale`, and the number of each in rising order.

    An object has one outline, unless that would have too many corners.
    """
    is_stack = _are_stacks(objects)[objects.numbers]
    stacks, shapes = objects[is_stack], []
    numbers = np.unique(stacks.numbers).tolist()
    batch_of = (np.bincount(stacks.numbers).cumsum() // RUNS_AT_ONCE)[stacks.numbers]
    for batch in np.unique(batch_of):
        shapes += list(_stack_outlines(stacks[batch_of == batch]))
    for number, runs in objects[~is_stack].each():
        blocks = runs.blocks(BLOCK_PX)
        pieces = [piece for block in blocks for _, piece in traced(runs.image(block), block.x, block.y)]
        shapes += joined(pieces, MOST_CORNERS)
        numbers += [number] * (len(shapes) - len(numbers))
    order = np.argsort(numbers, kind="stable")
    in_order = np.array(shapes, object)[order]
    return shapely.transform(in_order, lambda points: points * scale), np.array(numbers, np.int64)[order]
