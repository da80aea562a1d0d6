"""Bringing any image to one reference's colours with a classical method, outside a study.

The result is a function of a pixel's colour alone. So it has no seams, does not depend on the pixel size, and
misses no speck of tissue that a mask would leave out.
"""

import math
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from stainshift.config.patches import TissueSettings
from stainshift.core.errors import Problem
from stainshift.formats.pyramid import Pixels
from stainshift.slides.inspection import require_brightfield
from stainshift.slides.patches import tissue_colours
from stainshift.slides.slide import Slide, View
from stainshift.slides.tissue.empty_space import brightest_gaps, empty_space
from stainshift.slides.tissue.mask import find_tissue, overview
from stainshift.translation.classical import LEAST_PIXELS, Unfittable, statistics_for
from stainshift.translation.glass_colour import DIM, WHITE, GlassColour, Recolouring, measure_glass

ASSUMED_MPP = 0.5
"""That of a 20× scan. It only sets the scale at which glass is looked for."""
OVERVIEW_PX = 64**2, 1000**2
"""The fewest and the most pixels of an overview. It only has to show where to take samples."""
BLACK = (6, 24)
"""Up to the first grey level a pixel is a scanner's fill and stays black. From the second it is tissue."""


def without_mpp(image: Path | Pixels, scene: int | None = None) -> Slide:
    """Open an image whose pixel size is not known."""
    return Slide(image, ASSUMED_MPP, scene)


def _overview(slide: Slide) -> View:
    coarsest, finest = (slide.mpp * math.sqrt(slide.width * slide.height / px) for px in OVERVIEW_PX)
    return slide.at(max(slide.mpp, finest, min(overview(slide).mpp, coarsest)))


def _white_balanced(coarse: View) -> View:
    """Return the overview without its lamp's tint, under which pale eosin can pass for glass."""
    rgb = coarse.whole
    if not (gaps := brightest_gaps(rgb)).any():
        return coarse
    lamp = rgb[gaps].mean(axis=0, dtype=np.float32).clip(min=1)
    return Slide(np.rint(rgb * (lamp.min() / lamp)).astype(np.uint8), coarse.mpp).at(coarse.mpp)


def _lamp(glass: GlassColour | None) -> Tensor:
    """Return the light that falls on the tissue, as RGB in [0, 1]."""
    return torch.tensor(glass.rgb if glass else (WHITE,) * 3) / 255


class Staining(NamedTuple):
    """One image's colours, as one method describes them."""

    method: str
    statistics: Tensor
    """Those of its stained pixels, as they would be under white light. A lamp's colour is no dye."""
    glass: GlassColour | None

    @classmethod
    def of(cls, slide: Slide, method: str) -> Self:
        """Fit the method to pixels from all over the tissue, or say why that cannot be done."""
        view, coarse = slide.at(slide.mpp), _overview(slide)
        require_brightfield(coarse)
        balanced = _white_balanced(coarse)
        tissue = find_tissue(balanced, TissueSettings())
        colours = torch.from_numpy(tissue_colours(view, tissue, np.random.default_rng(0)))
        colours = colours[colours.amax(dim=1) > BLACK[0]]
        if glass := measure_glass(view, colours, coarse, empty_space(balanced.whole, balanced.mpp)):
            colours = colours[glass.stained_share(colours.float()) > 0.5]
        if len(colours) < LEAST_PIXELS:
            raise Problem(f"{slide.name} is blank: it shows no stained tissue.")
        if colours.diff(dim=1).count_nonzero() == 0:
            raise Problem(f"{slide.name} is grey, so it has no stain's colours.")
        try:
            return cls(method, statistics_for(method).fit_stained(colours, _lamp(glass)), glass)
        except Unfittable as reason:
            remedy = "" if method == "reinhard" else " The method reinhard needs no two dyes."
            raise Problem(
                f"The method {method} cannot be fitted to {slide.name}: {reason}.{remedy}"
            ) from None

    def recolouring(self, reference: Self) -> Recolouring:
        """Return the map from this image's colours to the reference's. Empty space and black fill stay so."""
        transfer = statistics_for(self.method).transfer(self.statistics, reference.statistics)
        lamp, wanted_lamp = _lamp(self.glass), _lamp(reference.glass)

        def of_tissue(rgb: Tensor) -> Tensor:
            return transfer((rgb / lamp).clamp(max=1)) * wanted_lamp

        recolour: Recolouring = of_tissue
        if self.glass:
            is_dimmer = 255 * lamp.min().item() < DIM <= 255 * wanted_lamp.mean().item()
            whitened = is_dimmer or self.glass.is_outshone_by(of_tissue, lamp.device)
            recolour = self.glass.sparing(of_tissue, whitened=whitened)

        def apart_from_black(rgb: Tensor) -> Tensor:
            lit = (255 * rgb.amax(dim=1, keepdim=True) - BLACK[0]) / (BLACK[1] - BLACK[0])
            return torch.lerp(rgb, recolour(rgb), lit.clamp(0, 1))

        return apart_from_black
