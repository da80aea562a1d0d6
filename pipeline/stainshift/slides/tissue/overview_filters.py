"""What the tissue rules compute on a slide's overview, in little more memory than the overview takes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from stainshift.formats.pyramid import Pixels

Mask = NDArray[np.bool_]
STRIP_PX = 1_000_000
REACH_PX = 15
BLANK = 254
"""Unscanned parts are at least this bright in every channel."""


def by_strips(local: Callable[..., NDArray[Any]], *images: NDArray[Any]) -> NDArray[Any]:
    """Apply a function of each pixel's surroundings within `REACH_PX`, to one strip at a time."""
    rows = max(1, STRIP_PX // images[0].shape[1])
    strips = []
    for top in range(0, len(images[0]), rows):
        first = max(0, top - REACH_PX)
        strip = local(*(image[first : top + rows + REACH_PX] for image in images))
        strips.append(strip[top - first :][:rows])
    return np.concatenate(strips)


def grey_of(rgb: NDArray[Any]) -> NDArray[np.float32]:
    return (rgb[..., 0].astype(np.float32) + rgb[..., 1] + rgb[..., 2]) / np.float32(3)


def highest(channels: NDArray[Any]) -> NDArray[Any]:
    """The highest of each pixel's three channels. NumPy's `max` is many times slower on so short an axis."""
    return np.maximum(np.maximum(channels[..., 0], channels[..., 1]), channels[..., 2])


def lowest(channels: NDArray[Any]) -> NDArray[Any]:
    return np.minimum(np.minimum(channels[..., 0], channels[..., 1]), channels[..., 2])


def saturation_of(tint: NDArray[np.float32]) -> NDArray[np.float32]:
    return highest(tint) - lowest(tint)


def tint_of(rgb: NDArray[Any]) -> NDArray[np.float32]:
    """By how much each channel is brighter than their mean, as a logarithm. Shade does not change it."""
    return np.log(rgb + np.float32(8)) - np.log(grey_of(rgb) + 8)[..., None]


def denoised(rgb: Pixels) -> NDArray[np.float32]:
    return ndimage.uniform_filter(rgb.astype(np.float32), (5, 5, 1))


def grain_of(rgb: Pixels, *, black_level: float = 16) -> NDArray[np.float32]:
    """The relative variation of brightness over a few pixels. A sensor's noise is finer, and shade coarser.

    `black_level` is added to the brightness, so that the noise of dark parts counts for less.
    """
    fine = ndimage.uniform_filter(np.log(grey_of(rgb) + black_level), 3)
    return ndimage.uniform_filter(np.abs(fine - ndimage.uniform_filter(fine, 5)), 5)


def opened(mask: Mask, width_px: int) -> Mask:
    """The mask without the parts that are narrower than this odd width."""
    return ndimage.maximum_filter(ndimage.minimum_filter(mask, width_px), width_px)


class Parts:
    """The connected parts of a mask. Arrays with an entry per part start with one for the rest."""

    def __init__(self, mask: Mask) -> None:
        self.numbers, self.count = ndimage.label(mask)

    def areas_px(self, within: Mask | None = None) -> NDArray[np.int64]:
        numbers = self.numbers.ravel() if within is None else self.numbers[within]
        strips = np.array_split(numbers, numbers.size // STRIP_PX + 1)
        return np.sum([np.bincount(strip, minlength=self.count + 1) for strip in strips], axis=0)

    def select(self, wanted: Mask) -> Mask:
        wanted = np.concatenate([[False], wanted[1:]])
        strips = np.array_split(self.numbers, self.numbers.size // STRIP_PX + 1)
        return np.concatenate([wanted[strip] for strip in strips])


def without_small(mask: Mask, least_px: float) -> Mask:
    parts = Parts(mask)
    return parts.select(parts.areas_px() >= least_px)


def edge_of(mask: Mask) -> Mask:
    """The image's outermost pixels."""
    edge = np.ones_like(mask)
    edge[1:-1, 1:-1] = False
    return edge


def at_the_edge(mask: Mask, least_px: float) -> Mask:
    """The parts of at least this area that touch the image's edge."""
    parts = Parts(mask)
    return parts.select((parts.areas_px() >= least_px) & (parts.areas_px(edge_of(mask)) > 0))
