"""Telling tissue from glass. The mask depends on the image alone, never on annotations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from stainshift.slides.formats import Pixels
from stainshift.slides.slide import Slide, View, Window
from stainshift.study.settings import TissueSettings

Mask = NDArray[np.bool_]
MASK_MPP = 4
MAX_MASK_PX = 16_000_000
STRIP_PX = 1_000_000
BLANK = 254
TEXTURE_PX = 5
SMOOTH = 0.012
"""Glass varies by less than this share of its brightness between neighbouring pixels."""
GLASS_TINT = 0.3
"""The most by which glass departs from grey, in optical density: a camera's white balance may be off."""
SAME_TINT = 0.06
SMALLEST_GLASS_UM2 = 150**2
SMALLEST_TISSUE_UM2 = 60**2


@dataclass(frozen=True)
class Tissue:
    mask: Mask
    mpp: float

    @classmethod
    def everywhere(cls, view: View) -> "Tissue":
        cell_px = max(1, max(view.width, view.height) // 1000)
        return cls(
            np.ones((max(1, view.height // cell_px), max(1, view.width // cell_px)), bool), cell_px * view.mpp
        )

    def within(self, view: View, window: Window) -> Mask:
        """The mask at the window's pixels."""
        columns, rows = (
            np.minimum(((pixels + 0.5) * view.mpp / self.mpp).astype(int), size - 1)
            for pixels, size in zip(
                window.mirrored(view.width, view.height), self.mask.shape[::-1], strict=True
            )
        )
        return self.mask[np.ix_(rows, columns)]


def overview(slide: Slide) -> View:
    """The view on which the mask is found."""
    coarse_enough = slide.mpp * (slide.width * slide.height / MAX_MASK_PX) ** 0.5
    return slide.at(max(MASK_MPP, slide.mpp, coarse_enough))


def find_tissue(view: View, settings: TissueSettings) -> Tissue:
    rgb = view.whole
    grey = _grey(rgb)
    mask = grey < grey.mean() if settings.rule == "mean" else ~_glass(rgb, grey)
    # A patch-sized image is smaller than the areas below, and must not vanish or fill up for that.
    mask = _without_small(mask, min(SMALLEST_TISSUE_UM2 / view.mpp**2, mask.size / 100))
    mask = ~_without_small(~mask, min(SMALLEST_GLASS_UM2 / view.mpp**2, mask.size / 10))
    return Tissue(mask, view.mpp)


def _by_strips(local: Callable[..., Mask], *images: NDArray[Any]) -> Mask:
    """Apply a function of each pixel's surroundings, with its working arrays no larger than a strip."""
    rows, margin = max(1, STRIP_PX // images[0].shape[1]), 3 * TEXTURE_PX
    strips = []
    for top in range(0, len(images[0]), rows):
        first = max(0, top - margin)
        strips.append(local(*(image[first : top + rows + margin] for image in images))[top - first :][:rows])
    return np.concatenate(strips)


def _grey(rgb: Pixels) -> NDArray[np.float32]:
    return rgb.mean(axis=-1, dtype=np.float32)


def _tint(rgb: Pixels) -> NDArray[np.float32]:
    return np.log(rgb + np.float32(8)) - np.log(_grey(rgb) + 8)[..., None]


def _smooth(grey: NDArray[np.float32]) -> Mask:
    logarithm = np.log(grey + 8)
    detail = logarithm - ndimage.uniform_filter(logarithm, TEXTURE_PX)
    return ndimage.uniform_filter(detail**2, TEXTURE_PX) < SMOOTH**2


def _glass(rgb: Pixels, grey: NDArray[np.float32]) -> Mask:
    """Smooth, fairly bright, and of the tint of the brightest smooth part.

    No threshold on brightness alone would do: grey glass can be darker than pale tissue.
    """
    darkest, smooth = 0.4 * np.quantile(grey, 0.99), _by_strips(_smooth, grey)

    def clear(rgb: Pixels, grey: NDArray[np.float32], smooth: Mask) -> Mask:
        spots = smooth & (np.ptp(_tint(rgb), axis=2) < GLASS_TINT) & (grey > darkest)
        # Pale tissue has smooth spots too, but only glass is smooth for the most part.
        return spots & (ndimage.uniform_filter(spots.astype(np.float32), 3 * TEXTURE_PX) > 0.6)

    def of_its_tint(rgb: Pixels, grey: NDArray[np.float32], glass: Mask) -> Mask:
        alike = (np.abs(_tint(rgb) - tint).max(axis=2) < SAME_TINT) | (rgb.min(axis=2) >= BLANK)
        # The texture filter reaches across the tissue's edge; give the glass that rim back.
        nearby = ndimage.maximum_filter(np.where(glass & alike, grey, 0), 2 * TEXTURE_PX - 1)
        return alike & (glass | (nearby > 0) & (grey > 0.96 * nearby))

    glass = _by_strips(clear, rgb, grey, smooth)
    if glass.any():
        tint = _tint_of_glass(rgb, grey, glass)
        glass = _by_strips(of_its_tint, rgb, grey, glass)
    return glass | ndimage.binary_dilation(smooth & (grey < 4), iterations=TEXTURE_PX) & (grey < 4)


def _tint_of_glass(rgb: Pixels, grey: NDArray[np.float32], glass: Mask) -> NDArray[np.float32]:
    """Unscanned parts are pure white whatever the glass is like, so they must not set its tint."""
    scanned = glass & (rgb.min(axis=2) < BLANK)
    if not (scanned & _by_strips(lambda part: np.ptp(_tint(part), axis=2) < 2 * SAME_TINT, rgb)).any():
        scanned = glass
    brightest = rgb[scanned & (grey >= np.quantile(grey[scanned], 0.9))]
    return np.median(_tint(brightest[:: len(brightest) // STRIP_PX + 1]), axis=0)


def _without_small(mask: Mask, least_px: float) -> Mask:
    parts, count = ndimage.label(mask)
    strips = np.array_split(parts, mask.size // STRIP_PX + 1)
    large = np.sum([np.bincount(strip.ravel(), minlength=count + 1) for strip in strips], axis=0) >= least_px
    return mask & np.concatenate([large[strip] for strip in strips])
