"""Finding where an image shows nothing but the lamp's light, in order to measure that colour."""

import numpy as np
from scipy import ndimage

from stainshift.formats.pyramid import Pixels
from stainshift.slides.tissue.faint_sections import faint_sections
from stainshift.slides.tissue.glass import find_glass, is_blank
from stainshift.slides.tissue.overview_filters import Mask, grey_of, tint_of

FEWEST_CELLS = 4
BRIGHTEST_BAND = 0.02
LAMP_TINT = 0.5
"""The most by which a lamp's channels differ, as a logarithm."""
PINK = 0.04
"""A lamp is warm or cool. If green is this far below both other channels, a dye has absorbed it."""


def empty_space(rgb: Pixels, mpp: float) -> Mask:
    """Return the cells of an (H, W, 3) overview that are surely empty, in lumens or outside the tissue.

    They are the glass, or else the brightest cells if those have a lamp's colour: a lumen may be too small
    to be known as glass. What a scanner has filled with white counts only if there is no other glass.
    """
    glass, tint = find_glass(rgb)
    glass &= ~faint_sections(rgb, glass, tint, mpp)
    gaps = brightest_gaps(rgb)
    for candidate in (glass & ~is_blank(rgb), glass):
        if (inner := ndimage.minimum_filter(candidate, 5)).any():
            # Where there is little glass, smooth and pale eosin can pass for it.
            is_dyed = gaps.any() and _pinkness(rgb[inner]) > max(0, _pinkness(rgb[gaps])) + PINK / 2
            return gaps if is_dyed else inner
    return gaps


def has_empty_space(rgb: Pixels, mpp: float) -> bool:
    """Tell whether `empty_space` finds any, in most cases without the time that it takes to find glass."""
    return bool(brightest_gaps(rgb).any() or empty_space(rgb, mpp).any())


def brightest_gaps(rgb: Pixels) -> Mask:
    """Return the overview's brightest cells, or none if a lamp could not have their colour."""
    grey = grey_of(rgb)
    brightest = grey >= (1 - BRIGHTEST_BAND) * np.quantile(grey, max(0, 1 - FEWEST_CELLS / grey.size))
    colours = rgb[brightest]
    return brightest & (np.ptp(tint_of(colours.mean(axis=0))) < LAMP_TINT and _pinkness(colours) < PINK)


def _pinkness(colours: Pixels) -> float:
    """Return how far the mean green of (M, 3) colours is below both other channels, as a logarithm."""
    red, green, blue = tint_of(colours.mean(axis=0)).tolist()
    return min(red, blue) - green
