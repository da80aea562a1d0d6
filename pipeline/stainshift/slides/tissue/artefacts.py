"""What lies on a slide and is neither glass nor tissue, for the tissue rule `stained`."""

import numpy as np
from scipy import ndimage

from stainshift.formats.pyramid import Pixels
from stainshift.slides.tissue.glass import BLACK, RIM_PX, Tint
from stainshift.slides.tissue.overview_filters import (
    Mask,
    Parts,
    by_strips,
    denoised,
    edge_of,
    grain_of,
    highest,
    opened,
    saturation_of,
    tint_of,
)

INK_GRAIN, INK_BLACK_LEVEL = 0.008, 64
BLACK_INK = 0.35
"""Black ink lets at most this share of the light through."""
VIVID = 0.6
"""The least difference between the tints of a coloured ink's channels."""
BLUR_PX = 4
"""How far the edge of a mark is smeared."""
SMALLEST_INK_UM2 = 150**2
DYE_HUE = 0.08
LINE_WIDTH_UM, LINE_LENGTH_UM = 160, 1000
LINE_TINT = 0.08


def _has_a_dyes_hue(tint: Tint) -> Mask:
    """Pink and purple absorb green most. Brown and yellow absorb more blue than green."""
    red, green, blue = np.moveaxis(tint, -1, 0)
    purple = (green < red - DYE_HUE) & (green < blue - 3 * DYE_HUE)
    brown = (blue < green - DYE_HUE) & (green < red)
    return purple | brown


def ink_and_borders(rgb: Pixels, glass: Mask, glass_tint: Tint, mpp: float) -> Mask:
    """Pen marks and black borders: black or vivid, even for the most part, and beside glass or the edge.

    Colloid and casts are as even, but lie within the tissue or have the hue of a dye.
    """
    light = float(np.median(highest(rgb)[glass]) if glass.any() else np.quantile(highest(rgb), 0.99))

    def black_or_vivid(rgb: Pixels) -> Mask:
        colour = denoised(rgb)
        tint = tint_of(colour) - glass_tint
        saturation, brightest = saturation_of(tint), highest(colour)
        black = (brightest < BLACK) | ((brightest < BLACK_INK * light) & (saturation < 3 * DYE_HUE))
        return opened(black | ((saturation > VIVID) & ~_has_a_dyes_hue(tint)), 5)

    candidates = by_strips(black_or_vivid, rgb)
    if not candidates.any():
        return candidates
    parts = Parts(candidates)
    inside = ndimage.minimum_filter(candidates, 2 * BLUR_PX + 1)
    even = by_strips(lambda part: grain_of(part, black_level=INK_BLACK_LEVEL) < INK_GRAIN, rgb)
    is_even = parts.areas_px(inside & even) > parts.areas_px(inside) / 2
    is_large = parts.areas_px() >= min(SMALLEST_INK_UM2 / mpp**2, glass.size / 2)
    is_outside = parts.areas_px(ndimage.maximum_filter(glass, 2 * RIM_PX + 1) | edge_of(glass)) > 0
    return ndimage.maximum_filter(parts.select(is_even & is_large & is_outside), 2 * BLUR_PX + 1)


def colourless_lines(rgb: Pixels, mask: Mask, glass_tint: Tint, mpp: float) -> Mask:
    """Coverslip edges, scratches and the rims of bubbles: long, narrow and of the glass's own tint."""
    width_px = max(3, round(LINE_WIDTH_UM / mpp) // 2 * 2 + 1)
    parts = Parts(mask & ~opened(mask, width_px))
    colourless = by_strips(lambda part: highest(np.abs(tint_of(part) - glass_tint)) < LINE_TINT, rgb)
    boxes = ndimage.find_objects(parts.numbers)
    lengths_px = np.array([0, *(max(side.stop - side.start for side in box) for box in boxes)])
    is_long = lengths_px * mpp >= LINE_LENGTH_UM
    return parts.select(is_long & (parts.areas_px(colourless) > 0.8 * parts.areas_px()))
