"""Telling touching objects apart by their shape alone, where a clear neck lies between them.

The depth of a pixel is its distance from the background. A body is a peak of depth, and a neck is the pass
between two peaks.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from stainshift.segmentation.runs import Numbers, Runs

NECK = 0.7
"""Between two round bodies, a neck is narrower than this share of the thinner one."""
ROUND = 1.3
"""A round body reaches at most this many of its radii from the neck. A disc reaches 1.2.

The width of a longer one varies by itself, so its necks must be narrower in proportion.
"""
NARROW_NECK = 0.2
"""A neck this narrow parts bodies of any length."""
COMPACT = 2.0
"""Bodies with at most this many times the area of their largest disc are no arcs of a ring."""
BUD = 0.3
"""A body that is thinner than this share of its neighbour is a bud of it."""
ROUGHNESS_PX = 0.5
"""By how much the pixels' corners alone make the depth vary."""
ELLIPTIC = 0.96
"""A region that fills this share of the ellipse with its second moments has no neck."""
AROUND = np.ones((3, 3), bool)


class Sides(NamedTuple):
    top: bool
    bottom: bool
    left: bool
    right: bool


def may_have_necks(regions: Runs) -> NDArray[np.bool_]:
    """Return for each number, from 0, whether its region is worth a closer look. Most nuclei are not."""
    widths, areas = (regions.ends - regions.starts).astype(float), regions.areas().clip(1)
    x, y = (
        places - (regions.sums(widths * places) / areas)[regions.numbers]
        for places in ((regions.starts + regions.ends) / 2, regions.rows)
    )
    xx, yy, xy = (
        regions.sums(widths * moment) / areas for moment in (x**2 + widths**2 / 12, y**2 + 1 / 12, x * y)
    )
    return (areas > 1) & (areas < ELLIPTIC * 4 * np.pi * np.sqrt(xx * yy - xy**2))


def _reach(parts: Numbers, numbers: Numbers, points: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return the root mean square distance of each of these parts from its point among the (2, N)."""
    pixels, squares = np.nonzero(parts), np.zeros(len(numbers))
    part_of = parts[pixels]
    areas = np.bincount(part_of)[numbers]
    for places, point in zip(pixels, points, strict=True):
        mean, mean_square = (np.bincount(part_of, places**power)[numbers] / areas for power in (1, 2))
        squares += mean_square - 2 * mean * point + point**2
    return np.sqrt(squares)


def _bodies(mask: NDArray[np.bool_], seen: tuple[slice, slice]) -> tuple[Numbers, NDArray[np.bool_]]:
    """Return the mask's bodies, numbered from 1, and whether each number is compact and one of several."""
    whole = mask.astype(np.int32), np.zeros(2, bool)
    if mask[seen].all():
        return whole
    depth = np.zeros(mask.shape)
    depth[seen] = ndimage.distance_transform_edt(mask[seen])
    levelled = reconstruction((NECK * depth - ROUGHNESS_PX).clip(0), depth)
    peaks, count = ndimage.label(local_maxima(levelled), AROUND)
    if count < 2:
        return whole
    parts = watershed(-depth, peaks, connectivity=2, mask=mask)
    radii = np.ones(count + 1)
    np.maximum.at(radii, parts, depth)
    beside = ndimage.maximum_filter(parts, 3)
    meet = (parts > 0) & (beside > parts)
    first, second = parts[meet], beside[meet]
    thinner, thicker = np.sort([radii[first], radii[second]], axis=0)
    reach = np.maximum(*(_reach(parts, side, np.argwhere(meet).T) / radii[side] for side in (first, second)))
    widest = (NECK * ROUND / reach).clip(NARROW_NECK) * thinner
    unclear = (depth[meet] > widest) | (thinner < BUD * thicker)
    links = coo_array((np.ones(unclear.sum()), (first[unclear], second[unclear])), shape=(count + 1,) * 2)
    body_of = connected_components(links, directed=False)[1]
    compact = np.bincount(parts.ravel()) <= COMPACT * np.pi * radii**2
    return body_of[parts], (np.bincount(body_of) == 1) & (np.bincount(body_of, compact) == 1)


def split_at_necks(region: NDArray[np.bool_], cut_off: Sides) -> Numbers:
    """Return an image that numbers the region's bodies from 1.

    A hole is a gap between objects if compact bodies surround it. Any other is a lumen or a flaw, and
    makes no neck, so that a ring stays whole. Nor does a side at which the image's edge cuts the region off.
    """
    mask = np.pad(region, 1)
    seen = np.s_[cut_off.top : len(mask) - cut_off.bottom, cut_off.left : mask.shape[1] - cut_off.right]
    holes, count = ndimage.label(~mask)
    outside = holes == holes[0, 0]
    if count > 1:
        bodies, compact = _bodies(mask, seen)
        beside_others = ndimage.binary_dilation(mask & ~compact[bodies])
        outside |= ~mask & ~np.isin(holes, holes[beside_others])
    return _bodies(~outside, seen)[0][1:-1, 1:-1] * region
