"""The network and recipe of the example segmenter. Only its jobs import this, and with it torch."""

import torch
from small_cnn import SmallCNNSettings
from torch import nn

from stainshift.segmentation.interface import Segmenter
from stainshift.segmentation.loss import cross_entropy
from stainshift.store.models import StoredModel
from stainshift.training.patches import batch_indices
from stainshift.training.recipe import Batch, Losses, Recipe, TrainingData, adam, descend
from stainshift.training.weights import load_weights


class SmallCNN(Segmenter):
    def __init__(self, settings: SmallCNNSettings) -> None:
        super().__init__()
        self.window_px, self.scored_px = settings.window_px, settings.scored_px
        self.layers = nn.Sequential(
            nn.Conv2d(3, settings.width, 5, padding="same"),
            nn.ReLU(),
            nn.Conv2d(settings.width, settings.width, 5, padding="same", dilation=4),
            nn.ReLU(),
            nn.Conv2d(settings.width, settings.outputs, 1),
        )

    def forward(self, rgb: torch.Tensor) -> torch.Tensor:
        return self.layers(4 * (rgb - 0.7))


class Training(Recipe):
    def __init__(
        self, settings: SmallCNNSettings, data: TrainingData, seed: int, device: torch.device
    ) -> None:
        super().__init__(data, seed, device)
        self.epochs, self.steps_per_epoch = 1, settings.steps
        self.network = SmallCNN(settings).to(device)
        self.optimisers = [adam(self.network.parameters())]

    def learning_rate(self, step: int) -> float:
        return 1e-2 * self.cosine_share(step)

    def read(self, step: int) -> Batch:
        indices = batch_indices(len(self.data.train[0]), step=step, batch_size=4, seed=self.seed)
        return {"patches": self.data.train[0].read(indices, self.device)}

    def update(self, batch: Batch) -> Losses:
        rgb, labels = batch["patches"][:, :3] / 255, batch["patches"][:, 3].long()
        total, pixels = cross_entropy(self.network(rgb), labels)
        loss = total / pixels.clamp(min=1)
        descend(self.optimisers[0], loss)
        return {"cross_entropy": loss}

    def product(self) -> nn.Module:
        return self.network


def load(settings: SmallCNNSettings, stored: StoredModel, device: torch.device) -> Segmenter:
    return load_weights(SmallCNN(settings), stored.weights, device)
