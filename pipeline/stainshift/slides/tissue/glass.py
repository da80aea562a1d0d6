"""Finding the empty glass on an overview, for the tissue rule `stained`.

No threshold on brightness would do: grey or shaded glass can be darker than pale tissue. So glass is
recognised where it is plainly glass, and then followed up to the tissue for as long as it looks the same.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from stainshift.formats.pyramid import Pixels
from stainshift.slides.tissue.overview_filters import (
    BLANK,
    STRIP_PX,
    Mask,
    Parts,
    by_strips,
    denoised,
    grain_of,
    grey_of,
    highest,
    lowest,
    opened,
    saturation_of,
    tint_of,
)

Tint = NDArray[np.float32]
USUAL_GRAIN, MOST_GRAIN = 0.0027, 0.004
"""The usual and the highest grain of glass. A microscope camera gives about 0.002, a scanner under 0.001."""
GLASS_TINT = 0.3
"""The most by which glass departs from grey: a camera's white balance may be off."""
SAME_TINT = 0.06
PALE_TINT, PALE_GRAIN = 0.015, 0.001
"""Pale tissue departs from the glass by only this much, but in both ways at once."""
DARKEST_GLASS = 0.4
"""The least brightness of glass, as a share of the image's brightest parts."""
BLACK = 40
RIM_PX = 7
"""The tissue's grain is felt this far out on the glass."""
SAME_BRIGHTNESS = 0.965


def plain_glass(rgb: Pixels, grain: NDArray[np.float32]) -> Mask:
    """What is even, nearly colourless and fairly bright, over several pixels in each direction."""
    grey = grey_of(rgb)
    usual, brightest = np.quantile(grey, [0.5, 0.99]).tolist()
    darkest = max(BLACK, DARKEST_GLASS * brightest)

    def plain(rgb: Pixels, grain: NDArray[np.float32]) -> Mask:
        colourless = saturation_of(tint_of(denoised(rgb))) < GLASS_TINT
        return opened((grain < MOST_GRAIN) & colourless & (grey_of(rgb) > darkest), 3)

    # The smoothest spots of tissue only just pass. Glass does so with room to spare, or stands out as bright.
    certain = (grain < USUAL_GRAIN) | (grey > max(1.25 * usual, 0.7 * brightest))
    parts = Parts(by_strips(plain, rgb, grain))
    return parts.select(parts.areas_px(certain) > parts.areas_px() / 3)


def find_glass(rgb: Pixels) -> tuple[Mask, Tint]:
    """The glass with the unscanned parts, and its tint."""
    grain = by_strips(grain_of, rgb)
    plain = plain_glass(rgb, grain)
    if not plain.any():
        return plain, np.zeros(3, np.float32)
    tint, glass_grain = _look_of_glass(rgb, grain, plain)

    def unstained(rgb: Pixels, grain: NDArray[np.float32], plain: Mask) -> Mask:
        departure = highest(np.abs(tint_of(denoised(rgb)) - tint))
        pale_tissue = (departure > PALE_TINT) & (grain > max(PALE_GRAIN, 3 * glass_grain))
        return opened(plain & (((departure < SAME_TINT) & ~pale_tissue) | is_blank(rgb)), 3)

    def with_rim(rgb: Pixels, glass: Mask) -> Mask:
        grey = grey_of(rgb)
        nearby = ndimage.minimum_filter(np.where(glass, grey, np.inf), 2 * RIM_PX + 1)
        same_tint = highest(np.abs(tint_of(rgb) - tint)) < 1.5 * SAME_TINT
        alike = (grey > SAME_BRIGHTNESS * nearby) & (same_tint | is_blank(rgb))
        return ndimage.binary_dilation(glass, np.ones((3, 3), bool), iterations=RIM_PX, mask=alike)

    glass = by_strips(with_rim, rgb, by_strips(unstained, rgb, grain, plain))
    return glass, tint


def is_blank(rgb: Pixels) -> Mask:
    return lowest(rgb) >= BLANK


def _look_of_glass(rgb: Pixels, grain: NDArray[np.float32], plain: Mask) -> tuple[Tint, float]:
    """The tint and grain of the brightest glass. Unscanned parts are white whatever the glass is like."""
    grey = grey_of(rgb)
    scanned = plain & ~is_blank(rgb)
    greyish = by_strips(lambda part: saturation_of(tint_of(part)) < 2 * SAME_TINT, rgb)
    if (plain & ~scanned).any() and not opened(scanned & greyish & (grain < USUAL_GRAIN), 5).any():
        scanned = plain
    brightest = scanned & (grey >= np.quantile(grey[scanned], 0.9))
    colours = rgb[brightest]
    tint = np.median(tint_of(colours[:: len(colours) // STRIP_PX + 1]), axis=0)
    return tint, float(np.median(grain[brightest]))
