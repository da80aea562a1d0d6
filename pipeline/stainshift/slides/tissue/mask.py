"""Telling tissue from glass. The mask depends on the image alone, never on annotations."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from stainshift.config.patches import TissueSettings
from stainshift.formats.pyramid import Pixels
from stainshift.slides.slide import Slide, View, Window
from stainshift.slides.tissue.artefacts import colourless_lines, ink_and_borders
from stainshift.slides.tissue.faint_sections import faint_sections
from stainshift.slides.tissue.glass import Tint, find_glass
from stainshift.slides.tissue.lumens import lumens
from stainshift.slides.tissue.overview_filters import Mask as Mask
from stainshift.slides.tissue.overview_filters import at_the_edge, grey_of, without_small
from stainshift.slides.tissue.texture import glass_by_texture

MASK_MPP = 4
MAX_MASK_PX = 16_000_000
SLIT_PX = 7
SMALLEST_GLASS_UM2 = 150**2
SMALLEST_GLASS_AT_EDGE_UM2 = 65**2
SMALLEST_TISSUE_UM2 = 60**2
LEAST_MISSED = 0.05


@dataclass(frozen=True)
class Tissue:
    mask: Mask
    mpp: float
    fixes: frozenset[str] = frozenset()
    """The words for `Facts.image_reading` that apply to this mask. They enter keys, so none may change."""

    @classmethod
    def everywhere(cls, view: View) -> "Tissue":
        cell_px = max(1, max(view.width, view.height) // 1000)
        return cls(
            np.ones((max(1, view.height // cell_px), max(1, view.width // cell_px)), bool), cell_px * view.mpp
        )

    def area_um2(self, slide: Slide) -> float:
        return float(self.mask.mean()) * slide.width * slide.height * slide.mpp**2

    def with_lumens(self) -> "Tissue":
        """Return the area in which predictions count: the tissue, and the empty space that it encloses."""
        return replace(self, mask=self.mask | lumens(self.mask))

    def within(self, view: View, window: Window) -> Mask:
        """The mask at the window's pixels."""

        def cells(pixels: NDArray[np.int64], count: int) -> NDArray[np.int64]:
            return np.minimum(((pixels + 0.5) * view.mpp / self.mpp).astype(int), count - 1)

        columns, rows = window.mirrored(view.width, view.height)
        down, across = self.mask.shape
        return self.mask[np.ix_(cells(rows, down), cells(columns, across))]


def overview(slide: Slide) -> View:
    """The view on which the mask is found."""
    coarse_enough = slide.mpp * (slide.width * slide.height / MAX_MASK_PX) ** 0.5
    return slide.at(max(MASK_MPP, slide.mpp, coarse_enough))


def find_tissue(view: View, settings: TissueSettings) -> Tissue:
    rgb = view.whole
    if settings.rule == "stained":
        return _stained(rgb, view.mpp)
    if settings.rule == "texture":
        mask = ~glass_by_texture(rgb)
    else:
        grey = grey_of(rgb)
        mask = grey < grey.mean()
    return Tissue(_without_gaps(_without_specks(mask, view.mpp), view.mpp), view.mpp)


def _stained(rgb: Pixels, mpp: float) -> Tissue:
    glass, glass_tint = find_glass(rgb)
    mask, faint = _beside_glass(rgb, glass, glass_tint, mpp), faint_sections(rgb, glass, glass_tint, mpp)
    # A mask that has the sections already stays as it is, and so do the keys of its slide's models.
    if np.count_nonzero(faint & ~mask) <= LEAST_MISSED * np.count_nonzero(faint):
        return Tissue(mask, mpp)
    wider = mask | _beside_glass(rgb, glass & ~faint, glass_tint, mpp)
    return Tissue(wider, mpp, frozenset({"faint section"} if (wider != mask).any() else ()))


def _beside_glass(rgb: Pixels, glass: Mask, glass_tint: Tint, mpp: float) -> Mask:
    """Return all that is not glass, without artefacts and specks, and with its small gaps closed."""
    empty = ~_without_specks(~(glass | ink_and_borders(rgb, glass, glass_tint, mpp)), mpp)
    # Slits such as Bowman's space belong to the tissue, and so does a margin of one pixel.
    empty = ndimage.maximum_filter(ndimage.minimum_filter(empty, SLIT_PX), SLIT_PX - 2)
    most_px = 0.8 * empty.size  # An empty patch is smaller than a gap, and must not fill up for that.
    wide_gaps = without_small(empty, min(SMALLEST_GLASS_UM2 / mpp**2, most_px))
    # A gap at the image's edge goes on beyond it, so less of it needs to show.
    cut_gaps = at_the_edge(empty, min(SMALLEST_GLASS_AT_EDGE_UM2 / mpp**2, most_px))
    mask = ~(wide_gaps | cut_gaps)
    return _without_specks(mask & ~colourless_lines(rgb, mask, glass_tint, mpp), mpp)


def _without_specks(mask: Mask, mpp: float) -> Mask:
    """The mask without tiny bits of tissue. A patch-sized image is smaller than a speck, but stays."""
    return without_small(mask, min(SMALLEST_TISSUE_UM2 / mpp**2, mask.size / 100))


def _without_gaps(mask: Mask, mpp: float) -> Mask:
    return ~without_small(~mask, min(SMALLEST_GLASS_UM2 / mpp**2, mask.size / 10))
