"""Matching predicted objects to annotated ones, in an image that is seen one tile at a time."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stainshift.slides.slide import Window

Numbers = NDArray[np.int64]


class ObjectTally:
    """Numbers the predicted pieces in each tile, and joins those that meet at a tile's border.

    Tiles must come row by row. Only pieces that touch a border or an annotated object are kept.
    """

    def __init__(self, objects: int, least_px: float) -> None:
        """An unmatched region below `least_px` is a speck, and is not counted."""
        self.least_px, self.lone_regions = max(least_px, 1), 0
        self.truth_px = np.zeros(objects + 1, np.int64)
        self.pieces = 1  # Number 0 is the background, for pieces as for annotated objects.
        self.overlaps = [np.zeros((3, 0), np.int64)]
        """Rows of piece, annotated object, and their common pixels."""
        self.links = [np.zeros((2, 0), np.int64)]
        self.borders: dict[tuple[str, int, int], Numbers] = {}

    def add(self, tile: Window, predicted: NDArray[np.bool_], truth: Numbers) -> None:
        """`truth` numbers the annotated objects from 1. Pixels that do not count are zero in both."""
        self.truth_px += np.bincount(truth[truth > 0], minlength=len(self.truth_px))
        top, left = (self.borders.pop((side, tile.x, tile.y), None) for side in ("top", "left"))
        local, found = ndimage.label(predicted)
        kept = np.zeros(found + 1, bool)
        kept[np.r_[local[0], local[-1], local[:, 0], local[:, -1], local[truth > 0]]] = True
        kept[0] = False
        self.lone_regions += int(
            (~kept & (np.bincount(local.ravel(), minlength=found + 1) >= self.least_px))[1:].sum()
        )
        if not kept.any():
            return
        pieces = ((kept.cumsum() + self.pieces - 1) * kept)[local]
        self.pieces += int(kept.sum())
        for neighbour, own in ((top, pieces[0]), (left, pieces[:, 0])):
            if neighbour is not None:
                pairs = np.stack([neighbour, own])
                self.links.append(np.unique(pairs[:, pairs.all(axis=0)], axis=1))
        self.borders["top", tile.x, tile.y + tile.height] = pieces[-1].copy()
        self.borders["left", tile.x + tile.width, tile.y] = pieces[:, -1].copy()
        codes, pixels = np.unique((pieces * len(self.truth_px) + truth)[pieces > 0], return_counts=True)
        self.overlaps.append(np.stack([*np.divmod(codes, len(self.truth_px)), pixels]))

    def counts(self, counted: NDArray[np.bool_]) -> tuple[int, int, int]:
        """True positives, false positives and false negatives.

        A match has an intersection over union above one half, which makes it unique. An annotated object
        that is not `counted` is neither found nor missed.
        """
        first, second = np.concatenate(self.links, axis=1)
        joined = coo_array((np.ones(len(first)), (first, second)), shape=(self.pieces, self.pieces))
        regions, region_of = connected_components(joined, directed=False)
        piece, truth, pixels = np.concatenate(self.overlaps, axis=1)
        common = coo_array((pixels, (region_of[piece], truth)), shape=(regions, len(self.truth_px)))
        common.sum_duplicates()
        region_px = common.sum(axis=1)
        union_px = region_px[common.row] + self.truth_px[common.col] - common.data
        matched = (common.col > 0) & (2 * common.data > union_px)
        wanted = np.r_[False, counted] & (self.truth_px > 0)
        found = int(wanted[common.col[matched]].sum())
        region_px[common.row[matched]] = 0
        return found, self.lone_regions + int((region_px >= self.least_px).sum()), int(wanted.sum()) - found
