"""The network and recipe of the example method. Only its jobs import this, and with it torch."""

from pathlib import Path

import torch
from colouriser import ColouriserSettings
from torch import nn

from stainshift.training.patches import batch_indices
from stainshift.training.recipe import Batch, Losses, Recipe, TrainingData, adam, descend
from stainshift.training.weights import load_weights
from stainshift.translation.interface import Translator, WindowTranslator


class Colouriser(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(nn.Conv2d(1, 16, 5, padding=2), nn.ReLU(), nn.Conv2d(16, 3, 1))

    def forward(self, rgb: torch.Tensor) -> torch.Tensor:
        grey = rgb.mean(dim=1, keepdim=True)
        return grey + super().forward(grey)


class Training(Recipe):
    def __init__(
        self, settings: ColouriserSettings, data: TrainingData, seed: int, device: torch.device
    ) -> None:
        super().__init__(data, seed, device)
        self.epochs, self.steps_per_epoch = 1, settings.steps
        self.network = Colouriser().to(device)
        self.optimisers = [adam(self.network.parameters())]

    def learning_rate(self, step: int) -> float:
        return 3e-3 * self.cosine_share(step)

    def read(self, step: int) -> Batch:
        indices = batch_indices(len(self.data.train[0]), step=step, batch_size=8, seed=self.seed)
        return {"real": self.data.train[0].read(indices, self.device)}

    def update(self, batch: Batch) -> Losses:
        real = batch["real"] / 255
        loss = (self.network(real) - real).abs().mean()
        descend(self.optimisers[0], loss)
        return {"colour": loss}

    def product(self) -> nn.Module:
        return self.network


def load(settings: ColouriserSettings, weights: Path, destination: int, device: torch.device) -> Translator:
    return WindowTranslator(settings.patch_px, load_weights(Colouriser(), weights, device))
