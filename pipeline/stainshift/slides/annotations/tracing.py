"""From pixels to outlines that follow their edges exactly, one tile at a time."""

import math
from collections.abc import Iterator

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from shapely.geometry.base import BaseGeometry


def traced(codes: NDArray[np.integer], x: int, y: int) -> Iterator[tuple[int, BaseGeometry]]:
    """For each value but zero, the union of its horizontal runs of pixels."""
    rows, edges = np.nonzero(np.diff(codes, axis=1, prepend=0, append=0))
    values = np.pad(codes, ((0, 0), (0, 1)))[rows, edges]
    for value in np.unique(values[values != 0]):
        run = np.flatnonzero(values == value)
        boxes = shapely.box(edges[run] + x, rows[run] + y, edges[run + 1] + x, rows[run] + y + 1)
        yield int(value), shapely.union_all(boxes)


def _halves(parts: NDArray[np.object_]) -> list[NDArray[np.object_]]:
    """Split across their longer extent."""
    corners = shapely.bounds(parts)[:, :2]
    return np.array_split(parts[np.argsort(corners[:, np.ptp(corners, axis=0).argmax()], kind="stable")], 2)


def joined(pieces: list[BaseGeometry], most_corners: float = math.inf) -> Iterator[BaseGeometry]:
    """Pieces that touch, if only at a corner, are one object. One with too many corners is cut in several."""
    if not pieces:
        return
    parts = shapely.get_parts(pieces)
    first, second = shapely.STRtree(parts).query(parts, predicate="intersects")
    _, group = connected_components(coo_array((np.ones(len(first)), (first, second))), directed=False)
    order = np.argsort(group, kind="stable")
    for members in np.split(parts[order], np.flatnonzero(np.diff(group[order])) + 1):
        if len(members) > 1 and shapely.get_num_coordinates(members).sum() > most_corners:
            for half in _halves(members):
                yield from joined(list(half), most_corners)
        else:
            yield shapely.union_all(members).simplify(0)
