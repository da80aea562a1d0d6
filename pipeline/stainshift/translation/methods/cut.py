"""Contrastive unpaired translation (Park et al. 2020).

In place of a cycle, the features at each place of a translation must be nearer to those at the same place of
its input than to those at any other (PatchNCE, their equations 2 and 3).
"""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.methods.cut import CUTSettings
from stainshift.core.hashing import seed_from
from stainshift.networks.gan import Discriminator, Generator, least_squares
from stainshift.training.patches import batch_indices
from stainshift.training.recipe import Batch, Losses, Recipe, TrainingData, adam, descend, frozen
from stainshift.training.weights import load_weights
from stainshift.translation.interface import Translator
from stainshift.translation.methods.cyclegan import windowed


def _generator(settings: CUTSettings) -> Generator:
    return Generator(width=settings.width, blocks=settings.blocks, norm="instance")


def load(settings: CUTSettings, weights: Path, destination: int, device: torch.device) -> Translator:
    generator = load_weights(_generator(settings), weights, device)
    return windowed(generator, patch_px=settings.patch_px, width=settings.width)


def contrastive_loss(queries: Tensor, keys: Tensor, temperature: float) -> Tensor:
    """Both are (N, positions, channels). Each query has to pick the key of its own position in its image."""
    similarities = F.normalize(queries, dim=2) @ F.normalize(keys, dim=2).mT / temperature
    return -similarities.log_softmax(dim=2).diagonal(dim1=1, dim2=2).mean()


class CUTTraining(Recipe):
    def __init__(self, settings: CUTSettings, data: TrainingData, seed: int, device: torch.device) -> None:
        super().__init__(data, seed, device)
        self.settings, self.epochs, self.snapshot_epochs = settings, settings.epochs, settings.snapshot_epochs
        self.steps_per_epoch = math.ceil(settings.patches / settings.batch_size)
        self.generator = _generator(settings)
        self.discriminator = Discriminator(
            width=settings.discriminator_width, layers=settings.discriminator_layers, norm="instance"
        )
        with torch.no_grad():
            layers = self.generator.features(torch.zeros(1, 3, settings.patch_px, settings.patch_px))
        self.areas, width = [layer[0, 0].numel() for layer in layers], settings.projection_width
        self.projections = nn.ModuleList(
            nn.Sequential(nn.Linear(layer.shape[1], width), nn.ReLU(), nn.Linear(width, width))
            for layer in layers
        )
        self.to(device)
        self.optimisers = [
            adam([*self.generator.parameters(), *self.projections.parameters()], betas=(0.5, 0.999)),
            adam(self.discriminator.parameters(), betas=(0.5, 0.999)),
        ]

    def learning_rate(self, step: int) -> float:
        decay_steps = max(1, (1 - self.settings.decay_from) * self.steps)
        return self.settings.learning_rate * min(1, (self.steps - step) / decay_steps)

    def read(self, step: int) -> Batch:
        batch = {}
        for name, patches in zip(("wanted", "given"), self.data.train, strict=True):
            seed = seed_from(self.seed, name)
            indices = batch_indices(len(patches), step=step, batch_size=self.settings.batch_size, seed=seed)
            batch[name] = patches.read(indices, self.device)
        return batch

    def draw(self, step: int) -> Batch:
        count = self.settings.positions
        return {f"positions {layer}": torch.randperm(area)[:count] for layer, area in enumerate(self.areas)}

    def _projected(self, images: Tensor, batch: Batch) -> list[Tensor]:
        """For each layer, (N, positions, projection_width)."""
        projected = []
        for layer, features in enumerate(self.generator.features(images)):
            chosen = features.flatten(2).index_select(2, batch[f"positions {layer}"])
            projected.append(self.projections[layer](chosen.mT))
        return projected

    def update(self, batch: Batch) -> Losses:
        """Images of the destination stain go through the generator too, as a learnt identity loss."""
        given, wanted = (batch[name] / 127.5 - 1 for name in ("given", "wanted"))
        inputs = torch.cat([given, wanted])
        outputs = self.generator(inputs)
        fake = outputs[: len(given)]
        with frozen(self.discriminator):
            adversarial = least_squares(self.discriminator(fake), 1)
        with torch.no_grad():
            keys = self._projected(inputs, batch)
        pairs = zip(self._projected(outputs, batch), keys, strict=True)
        contrastive = torch.stack(
            [contrastive_loss(*pair, self.settings.temperature) for pair in pairs]
        ).mean()
        descend(self.optimisers[0], adversarial + self.settings.contrastive_weight * contrastive)

        on_real, on_fake = self.discriminator(torch.cat([wanted, fake.detach()])).chunk(2)
        discriminator_loss = (least_squares(on_real, 1) + least_squares(on_fake, 0)) / 2
        descend(self.optimisers[1], discriminator_loss)
        return {"adversarial": adversarial, "contrastive": contrastive, "discriminator": discriminator_loss}

    def product(self) -> nn.Module:
        return self.generator
