"""What the classical normalisers share.

Each describes tissue by a few statistics, and maps an image's to those of a reference, pixel by pixel. Its
stored model is the reference's statistics. Lumens stay empty, as `glass_colour` describes. What cannot
be fitted is left as it is, and reported.
"""

import logging
import pkgutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from stainshift.config.methods.classical import ClassicalSettings
from stainshift.config.model_spec import ModelSpec
from stainshift.config.registry import method_kinds
from stainshift.slides.patches import tissue_colours
from stainshift.slides.slide import View
from stainshift.slides.tissue.empty_space import empty_space
from stainshift.slides.tissue.mask import Tissue, overview
from stainshift.store.models import StoredModel
from stainshift.training.weights import copy_weights, load_weights, store_untrained
from stainshift.translation.colour_map import ColourMap
from stainshift.translation.glass_colour import GlassColour, Recolouring, measure_glass
from stainshift.translation.interface import SlideInfo, Translator

LEAST_PIXELS = 200
MOST_PIXELS = 100_000
log = logging.getLogger(__name__)


class Unfittable(Exception):
    """Says why some colours cannot be described."""


class Reference(nn.Module):
    statistics: Tensor
    """All zero if the reference could not be fitted."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("statistics", torch.zeros(size))


@dataclass(frozen=True)
class ColourStatistics:
    """What sets one classical method apart from the others."""

    size: int
    describe: Callable[[Tensor], Tensor]
    """(M, 3) float64 RGB in [0, 1] to so many statistics."""
    transfer: Callable[[Tensor, Tensor], Recolouring]
    """From an image's statistics and the reference's, the map of its colours."""
    describe_stained: Callable[[Tensor], Tensor] | None = None
    """The same as `describe` for pixels among which none is empty, if `describe` leaves faint ones out."""

    def fit(self, colours: Tensor) -> Tensor:
        """Return the statistics of (M, 3) uint8 tissue pixels."""
        return self.describe(_sample(colours)).float()

    def fit_stained(self, colours: Tensor, lamp: Tensor) -> Tensor:
        """Return the statistics that (M, 3) uint8 stained pixels would have if their `lamp` were white."""
        return (self.describe_stained or self.describe)((_sample(colours) / lamp).clamp(max=1)).float()


def _sample(colours: Tensor) -> Tensor:
    if len(colours) < LEAST_PIXELS:
        raise Unfittable("too little tissue")
    return colours[:: len(colours) // MOST_PIXELS + 1].double() / 255


class SlideColours(NamedTuple):
    """What every classical method needs to know of a slide."""

    tissue: Tensor
    """(M, 3) uint8 pixels from all over its tissue."""
    glass: GlassColour | None


def measure_colours(view: View, tissue: Tissue, rng: np.random.Generator) -> SlideColours:
    colours = torch.from_numpy(tissue_colours(view, tissue, rng))
    coarse = overview(view.slide)
    return SlideColours(colours, measure_glass(view, colours, coarse, empty_space(coarse.whole, coarse.mpp)))


def statistics_for(kind: str) -> ColourStatistics:
    settings = method_kinds()[kind]
    assert issubclass(settings, ClassicalSettings)
    return pkgutil.resolve_name(settings.normaliser)


@dataclass(frozen=True)
class Normaliser(Translator):
    """A classical method with its reference. It translates once `for_slide` gives it a slide's statistics."""

    method: ColourStatistics
    reference: Tensor
    window_px = 1

    def for_slide(self, slide: SlideInfo) -> ColourMap:
        if slide.statistics is None or not self.reference.any():
            return ColourMap(1, lambda rgb: rgb, unfitted=True)
        statistics = torch.tensor(slide.statistics, device=self.reference.device)
        recolour = self.method.transfer(statistics, self.reference)
        glass, whitened = slide.glass, None
        if glass:
            whitened = glass if glass.is_outshone_by(recolour, self.reference.device) else None
            recolour = glass.sparing(recolour, whitened=whitened is not None)
        return ColourMap(1, lambda rgb: recolour(rgb.flatten(1))[..., None, None], whitened=whitened)


def load(settings: ClassicalSettings, weights: Path, destination: int, device: torch.device) -> Normaliser:
    method = statistics_for(settings.kind)
    return Normaliser(method, load_weights(Reference(method.size), weights, device).statistics)


def fit_reference(model: ModelSpec, patches: NDArray[np.uint8], stored: StoredModel) -> None:
    """Store the statistics of (N, S, S, 4) patches, whose fourth channel marks the tissue."""
    started = time.monotonic()
    method = statistics_for(model.settings.kind)
    reference = Reference(method.size)
    pixels = torch.from_numpy(patches).flatten(0, 2)
    try:
        reference.statistics.copy_(method.fit(pixels[pixels[:, 3] > 0, :3]))
    except Unfittable as reason:
        log.warning("The reference cannot be fitted: %s. Images will be left as they are.", reason)
    store_untrained(model, copy_weights(reference), stored, time.monotonic() - started)
