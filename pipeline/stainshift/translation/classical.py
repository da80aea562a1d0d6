"""What the classical normalisers share.

Each describes tissue by a few statistics, and maps an image's to those of a reference, pixel by pixel. Its
stored model is the reference's statistics. What cannot be fitted is left as it is, and reported.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from stainshift.study.method_settings import ClassicalSettings
from stainshift.training.recipe import Batch, Losses, Recipe, TrainingData
from stainshift.training.weights import load_weights
from stainshift.translation.colour_map import ColourMap
from stainshift.translation.interface import Normaliser, Translator

LEAST_PIXELS = 200
MOST_PIXELS = 100_000
log = logging.getLogger(__name__)


class Unfittable(Exception):
    """Says why some colours cannot be described."""


class Reference(nn.Module):
    statistics: Tensor
    """All zero if it could not be fitted."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("statistics", torch.zeros(size))


@dataclass(frozen=True)
class Classical:
    size: int
    describe: Callable[[Tensor], Tensor]
    """(M, 3) float64 RGB in [0, 1] to so many statistics."""
    transfer: Callable[[Tensor, Tensor], Callable[[Tensor], Tensor]]
    """From an image's statistics and the reference's, the map of its colours: (M, 3) RGB to the same."""

    def fit(self, colours: Tensor) -> Tensor:
        """The statistics of (M, 3) uint8 tissue pixels."""
        if len(colours) < LEAST_PIXELS:
            raise Unfittable("too little tissue")
        return self.describe(colours[:: len(colours) // MOST_PIXELS + 1].double() / 255).float()

    def translator(self, own: Tensor, reference: Tensor) -> Translator:
        recolour = self.transfer(own, reference)
        return ColourMap(1, lambda rgb: recolour(rgb.flatten(1))[..., None, None])

    def load(
        self, settings: ClassicalSettings, weights: Path, destination: int, device: torch.device
    ) -> Normaliser:
        reference = load_weights(Reference(self.size), weights, device).statistics

        def for_slide(statistics: list[float] | None) -> Translator:
            if statistics is None or not reference.any():
                return ColourMap(1, lambda rgb: rgb, unfitted=True)
            return self.translator(torch.tensor(statistics, device=device), reference)

        return for_slide


class Fitting(Recipe):
    """A training of one step, on patches that carry their tissue mask."""

    method: Classical
    epochs = steps_per_epoch = 1

    def __init__(
        self, settings: ClassicalSettings, data: TrainingData, seed: int, device: torch.device
    ) -> None:
        super().__init__(data, seed, device)
        self.reference = Reference(self.method.size).to(device)
        self.optimisers = []

    def learning_rate(self, step: int) -> float:
        return 0

    def read(self, step: int) -> Batch:
        patches = self.data.train[0]
        pixels = patches.take(range(len(patches)), torch.device("cpu")).movedim(1, -1).flatten(0, 2)
        try:
            return {"statistics": self.method.fit(pixels[pixels[:, 3] > 0, :3])}
        except Unfittable as reason:
            log.warning("The reference cannot be fitted: %s. Images will be left as they are.", reason)
            return {"statistics": torch.zeros(self.method.size)}

    def update(self, batch: Batch) -> Losses:
        self.reference.statistics.copy_(batch["statistics"])
        return {"unfitted": (~self.reference.statistics.any()).float()}

    def product(self) -> nn.Module:
        return self.reference
