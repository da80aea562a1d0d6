"""From pixels to outlines that follow their edges exactly, one tile at a time."""

from collections.abc import Iterator

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from shapely.geometry.base import BaseGeometry


def traced(codes: NDArray[np.int64], x: int, y: int) -> Iterator[tuple[int, BaseGeometry]]:
    """For each value but zero, the union of its horizontal runs of pixels."""
    rows, edges = np.nonzero(np.diff(codes, axis=1, prepend=0, append=0))
    values = np.pad(codes, ((0, 0), (0, 1)))[rows, edges]
    for value in np.unique(values[values != 0]):
        run = np.flatnonzero(values == value)
        boxes = shapely.box(edges[run] + x, rows[run] + y, edges[run + 1] + x, rows[run] + y + 1)
        yield int(value), shapely.union_all(boxes)


def joined(pieces: list[BaseGeometry]) -> Iterator[BaseGeometry]:
    """Pieces that touch, if only at a corner, are one object."""
    if not pieces:
        return
    parts = shapely.get_parts(pieces)
    first, second = shapely.STRtree(parts).query(parts, predicate="intersects")
    _, group = connected_components(coo_array((np.ones(len(first)), (first, second))), directed=False)
    order = np.argsort(group, kind="stable")
    for members in np.split(parts[order], np.flatnonzero(np.diff(group[order])) + 1):
        yield shapely.union_all(members).simplify(0)
