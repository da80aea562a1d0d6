"""The tissue rule `texture`. Models are keyed by its name, so its masks must never change."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from stainshift.formats.pyramid import Pixels
from stainshift.slides.tissue.overview_filters import BLANK, STRIP_PX, Mask, by_strips, grey_of, tint_of

TEXTURE_PX = 5
SMOOTH = 0.012
"""Glass varies by less than this share of its brightness between neighbouring pixels."""
GLASS_TINT = 0.3
"""The most by which glass departs from grey, in optical density: a camera's white balance may be off."""
SAME_TINT = 0.06


def _smooth(grey: NDArray[np.float32]) -> Mask:
    logarithm = np.log(grey + 8)
    detail = logarithm - ndimage.uniform_filter(logarithm, TEXTURE_PX)
    return ndimage.uniform_filter(detail**2, TEXTURE_PX) < SMOOTH**2


def glass_by_texture(rgb: Pixels) -> Mask:
    """Smooth, fairly bright, and of the tint of the brightest smooth part.

    No threshold on brightness alone would do: grey glass can be darker than pale tissue.
    """
    grey = grey_of(rgb)
    darkest, smooth = 0.4 * np.quantile(grey, 0.99), by_strips(_smooth, grey)

    def clear(rgb: Pixels, grey: NDArray[np.float32], smooth: Mask) -> Mask:
        spots = smooth & (np.ptp(tint_of(rgb), axis=2) < GLASS_TINT) & (grey > darkest)
        # Pale tissue has smooth spots too, but only glass is smooth for the most part.
        return spots & (ndimage.uniform_filter(spots.astype(np.float32), 3 * TEXTURE_PX) > 0.6)

    def of_its_tint(rgb: Pixels, grey: NDArray[np.float32], glass: Mask) -> Mask:
        alike = (np.abs(tint_of(rgb) - tint).max(axis=2) < SAME_TINT) | (rgb.min(axis=2) >= BLANK)
        # The texture filter reaches across the tissue's edge; give the glass that rim back.
        nearby = ndimage.maximum_filter(np.where(glass & alike, grey, 0), 2 * TEXTURE_PX - 1)
        return alike & (glass | (nearby > 0) & (grey > 0.96 * nearby))

    glass = by_strips(clear, rgb, grey, smooth)
    if glass.any():
        tint = _tint_of_glass(rgb, grey, glass)
        glass = by_strips(of_its_tint, rgb, grey, glass)
    return glass | ndimage.binary_dilation(smooth & (grey < 4), iterations=TEXTURE_PX) & (grey < 4)


def _tint_of_glass(rgb: Pixels, grey: NDArray[np.float32], glass: Mask) -> NDArray[np.float32]:
    """Unscanned parts are pure white whatever the glass is like, so they must not set its tint."""
    scanned = glass & (rgb.min(axis=2) < BLANK)
    if not (scanned & by_strips(lambda part: np.ptp(tint_of(part), axis=2) < 2 * SAME_TINT, rgb)).any():
        scanned = glass
    brightest = rgb[scanned & (grey >= np.quantile(grey[scanned], 0.9))]
    return np.median(tint_of(brightest[:: len(brightest) // STRIP_PX + 1]), axis=0)
