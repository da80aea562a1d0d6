"""Telling tissue from glass. The mask depends on the image alone, never on annotations."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from stainshift.slides.formats import Pixels
from stainshift.slides.slide import Slide, View, Window
from stainshift.study.settings import TissueSettings

Mask = NDArray[np.bool_]
MASK_MPP = 4
MAX_MASK_PX = 16_000_000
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
    grey = rgb.mean(axis=2, dtype=np.float32)
    mask = grey < grey.mean() if settings.rule == "mean" else ~_glass(rgb, grey)
    # A patch-sized image is smaller than the areas below, and must not vanish or fill up for that.
    mask = _without_small(mask, min(SMALLEST_TISSUE_UM2 / view.mpp**2, mask.size / 100))
    mask = ~_without_small(~mask, min(SMALLEST_GLASS_UM2 / view.mpp**2, mask.size / 10))
    return Tissue(mask, view.mpp)


def _glass(rgb: Pixels, grey: NDArray[np.float32]) -> Mask:
    """Smooth, fairly bright, and of the tint of the brightest smooth part.

    No threshold on brightness alone would do: grey glass can be darker than pale tissue.
    """
    logarithm = np.log(grey + 8)
    detail = logarithm - ndimage.uniform_filter(logarithm, TEXTURE_PX)
    smooth = ndimage.uniform_filter(detail**2, TEXTURE_PX) < SMOOTH**2
    tint = np.log(rgb + np.float32(8)) - logarithm[..., None]
    glass = smooth & (np.ptp(tint, axis=2) < GLASS_TINT) & (grey > 0.4 * np.quantile(grey, 0.99))
    # Pale tissue has smooth spots too, but only glass is smooth for the most part.
    glass &= ndimage.uniform_filter(glass.astype(np.float32), 3 * TEXTURE_PX) > 0.6
    if glass.any():
        # Unscanned parts are pure white whatever the glass is like, so they must not set its tint.
        blank = rgb.min(axis=2) >= 254
        scanned = glass & ~blank if (glass & ~blank & (np.ptp(tint, axis=2) < 2 * SAME_TINT)).any() else glass
        brightest = scanned & (grey >= np.quantile(grey[scanned], 0.9))
        alike = np.abs(tint - np.median(tint[brightest], axis=0)).max(axis=2) < SAME_TINT
        glass &= alike | blank
        # The texture filter reaches across the tissue's edge; give the glass that rim back.
        nearby = ndimage.maximum_filter(np.where(glass, grey, 0), 2 * TEXTURE_PX - 1)
        glass |= (nearby > 0) & (alike | blank) & (grey > 0.96 * nearby)
    return glass | ndimage.binary_dilation(smooth & (grey < 4), iterations=TEXTURE_PX) & (grey < 4)


def _without_small(mask: Mask, least_px: float) -> Mask:
    parts, _ = ndimage.label(mask)
    return mask & (np.bincount(parts.ravel()) >= least_px)[parts]
