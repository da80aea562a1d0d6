"""Pixels of one value along the edge of another, which resizing a mask leaves behind."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import label

Codes = NDArray[np.int64]
THIN_PX = 2
HOST_WIDTHS = 4
"""How many times as wide as a stray piece the area beside it must be."""
REACH_PX = 3
MARGIN_PX = 32
"""A tile needs so much of its surroundings to judge the pieces at its border."""


def _widths_px(pieces: Codes) -> Codes:
    """Return for each piece the side of the largest square in it, as far as that matters."""
    widths = np.ones(pieces.max() + 1, np.int64)
    corner = pieces[:-1, :-1]
    fits = (
        (corner == pieces[1:, :-1]) & (corner == pieces[:-1, 1:]) & (corner == pieces[1:, 1:]) & (corner > 0)
    )
    for side in range(2, HOST_WIDTHS * THIN_PX + 1):
        widths[pieces[: fits.shape[0], : fits.shape[1]][fits]] = side
        fits = fits[:-1, :-1] & fits[1:, :-1] & fits[:-1, 1:] & fits[1:, 1:]
    return widths


def without_strays(codes: Codes, object_classes: dict[int, int]) -> Codes:
    """Return a mask's (H, W) values, with each stray piece given the value of the area beside it, its host.

    A stray piece would be an object, but is thin, touches another value, and lies wholly along the edge of a
    far wider area. `object_classes` has the class of each value that marks objects.
    """
    pieces = label(codes, connectivity=2)
    widths_px = _widths_px(pieces)
    is_thin = (widths_px <= THIN_PX)[pieces] & (pieces > 0)
    is_wide = (widths_px >= HOST_WIDTHS)[pieces]
    if not (is_thin.any() and is_wide.any()):
        return codes
    nearest = tuple(ndimage.distance_transform_edt(~is_wide, return_distances=False, return_indices=True))
    place = np.nonzero(is_thin)
    host_place = tuple(axis[place] for axis in nearest)
    piece, code, host, host_code = pieces[place], codes[place], pieces[host_place], codes[host_place]

    # Blending gives only lower values, so a higher one that is thin throughout is a class of lines or dots.
    own_class, host_class = (
        np.array([object_classes.get(value, -1) for value in values.tolist()]) for values in (code, host_code)
    )
    is_drawn = (code > host_code) & (own_class != host_class) & ~np.isin(code, codes[is_wide])
    is_near = np.abs(np.subtract(place, host_place)).max(axis=0) <= REACH_PX
    may_join = (own_class >= 0) & ~is_drawn & is_near & (widths_px[host] >= HOST_WIDTHS * widths_px[piece])

    highest = ndimage.maximum_filter(pieces, 3)[place]
    lowest = ndimage.minimum_filter(np.where(pieces > 0, pieces, len(widths_px)), 3)[place]
    pieces[place] = host
    is_at_edge = ndimage.morphological_gradient(pieces, (2 * REACH_PX + 1,) * 2)[place] > 0
    is_stray = (
        np.isin(piece, piece[highest != lowest])
        & np.isin(piece, piece[is_at_edge])
        & ~np.isin(piece, piece[~may_join])
    )
    tidied = codes.copy()
    tidied[place] = np.where(is_stray, host_code, code)
    return tidied
