"""The PixelCNN++ recipe (Vasiljević et al. 2022, Appendix A.3). Several GPUs can share its batches."""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn

from stainshift.config.models import PixelCNNSettings
from stainshift.networks.logistic_mixture import bits_per_dimension
from stainshift.networks.pixelcnn import PixelCNN
from stainshift.training import distributed
from stainshift.training.patches import Patches, batch_indices
from stainshift.training.recipe import Batch, Losses, Recipe, TrainingData, adam


@torch.no_grad()
def _move_towards(averages: list[Any], weights: list[Any], share: Tensor) -> None:
    """Move the averages by a share of their distance to the weights, in three kernels.

    torch's own average takes the share as a number, which a graph would freeze.
    """
    steps = torch._foreach_sub(weights, averages)
    torch._foreach_mul_(steps, share)
    torch._foreach_add_(averages, steps)


class PixelCNNTraining(Recipe):
    def __init__(
        self, settings: PixelCNNSettings, data: TrainingData, seed: int, device: torch.device
    ) -> None:
        super().__init__(data, seed, device)
        self.settings = settings
        self.tiles = Patches(data.train[0].arrays, settings.tile_px)
        self.epochs = settings.epochs
        self.steps_per_epoch = math.ceil(len(self.tiles) / settings.batch_size)
        self.network = PixelCNN(settings).to(device)
        self.network.calibrate(self.tiles.take(self._indices(0), device) / 127.5 - 1)
        distributed.copy_from_leader(self.network.parameters())  # Two GPUs need not round alike.
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        self.optimisers = [adam(self.network.parameters(), betas=(0.95, 0.9995))]

    def _indices(self, step: int) -> list[int]:
        return batch_indices(len(self.tiles), step=step, batch_size=self.settings.batch_size, seed=self.seed)

    def learning_rate(self, step: int) -> float:
        decays = step if self.settings.decay_per == "step" else step // self.steps_per_epoch
        return self.settings.learning_rate * self.settings.decay**decays

    def read(self, step: int) -> Batch:
        return {"tiles": self.tiles.read(distributed.own_share(self._indices(step)), self.device)}

    def draw(self, step: int) -> Batch:
        """The step's share in the running average.

        The average warms up; otherwise a short run would store a nearly untrained network.
        """
        decay = min(self.settings.average_decay, (1 + step) / (10 + step))
        return {"average_share": torch.tensor(1 - decay)}

    def update(self, batch: Batch) -> Losses:
        pixels = batch["tiles"] / 127.5 - 1
        weights = list(self.network.parameters())
        bits = bits_per_dimension(self.network(pixels), pixels)
        # The processes average their gradients. This scale gives the batch's mean, even for unequal shares.
        loss = bits.sum() * distributed.size() / self.settings.batch_size
        self.optimisers[0].zero_grad()
        loss.backward()
        distributed.average_gradients(weights)
        self.optimisers[0].step()
        _move_towards(list(self.average.parameters()), weights, batch["average_share"])
        return {"bits_per_dim": loss}

    def validation_loss(self, patches: Patches) -> float:
        tiles = Patches(patches.arrays, self.settings.tile_px)
        own = distributed.own_share(range(len(tiles)))
        bits = torch.zeros((), dtype=torch.float64, device=self.device)
        for stored in tiles.batches(self.settings.batch_size, self.device, own):
            pixels = stored / 127.5 - 1
            bits += bits_per_dimension(self.average(pixels), pixels).sum()
        return float(distributed.total(bits)) / len(tiles)

    def product(self) -> nn.Module:
        return self.average
