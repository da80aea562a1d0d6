"""StainNet (Kang et al. 2021): three 1 × 1 convolutions learn to give each pixel a CycleGAN's colour."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.methods.stainnet import StainNetSettings
from stainshift.networks.compiling import compiled_part
from stainshift.training.patches import batch_indices
from stainshift.training.recipe import Batch, Losses, Recipe, TrainingData, adam, descend
from stainshift.training.weights import load_weights
from stainshift.translation.colour_map import ColourMap
from stainshift.translation.interface import Translator


class StainNet(nn.Sequential):
    """(N, 3, H, W) in [0, 1] to the same. A 1 × 1 convolution is a linear layer over the channels."""

    def __init__(self, width: int) -> None:
        super().__init__(
            nn.Linear(3, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 3)
        )

    @compiled_part
    def forward(self, rgb: Tensor) -> Tensor:
        return (super().forward(2 * rgb.movedim(1, -1) - 1).movedim(-1, 1) + 1) / 2


def load(settings: StainNetSettings, weights: Path, destination: int, device: torch.device) -> Translator:
    return ColourMap(1, load_weights(StainNet(settings.width), weights, device))


class StainNetTraining(Recipe):
    def __init__(
        self, settings: StainNetSettings, data: TrainingData, seed: int, device: torch.device
    ) -> None:
        super().__init__(data, seed, device)
        self.settings, self.epochs = settings, settings.epochs
        self.steps_per_epoch = math.ceil(settings.patches / settings.batch_size)
        self.network = StainNet(settings.width).to(device)
        self.optimisers = [adam(self.network.parameters())]

    def learning_rate(self, step: int) -> float:
        return self.settings.learning_rate * self.cosine_share(step)

    def read(self, step: int) -> Batch:
        indices = batch_indices(
            len(self.data.train[0]), step=step, batch_size=self.settings.batch_size, seed=self.seed
        )
        real, taught = (patches.read(indices, self.device) for patches in self.data.train)
        return {"real": real, "taught": taught}

    def update(self, batch: Batch) -> Losses:
        loss = F.l1_loss(self.network(batch["real"] / 255), batch["taught"] / 255)
        descend(self.optimisers[0], loss)
        return {"colour": loss}

    def product(self) -> nn.Module:
        return self.network
