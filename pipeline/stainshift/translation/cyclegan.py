"""CycleGAN (Zhu et al. 2017), as the first paper trains it (Appendix A.1)."""

import copy
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.networks.gan import Discriminator, Generator, least_squares
from stainshift.networks.norms import SlidingNorm, use_image_statistics
from stainshift.study.base import seed_from
from stainshift.study.method_settings import CycleSettings
from stainshift.training.patches import batch_indices
from stainshift.training.recipe import Recipe, TrainingData, adam, descend
from stainshift.training.weights import load_weights
from stainshift.translation.interface import Translator

STAINS = (0, 1)


def _generators(settings: CycleSettings) -> nn.ModuleList:
    """Generator i translates into stain i."""
    return nn.ModuleList(
        Generator(width=settings.width, blocks=settings.blocks, norm=settings.norm) for _ in STAINS
    )


def _generate(generator: nn.Module, rgb: Tensor) -> Tensor:
    return (generator(2 * rgb - 1) + 1) / 2


def load(settings: CycleSettings, weights: Path, destination: int, device: torch.device) -> Translator:
    generator = load_weights(_generators(settings), weights, device)[destination]
    if settings.batch_statistics == "image":
        use_image_statistics(generator)
    sliding = copy.deepcopy(generator)
    for name, layer in generator.named_modules():
        if isinstance(layer, nn.GroupNorm):  # The generator halves the image where it doubles the channels.
            window_px = settings.patch_px * settings.width // layer.num_channels
            sliding.set_submodule(name, SlidingNorm(layer, window_px))
    return Translator(settings.patch_px, partial(_generate, generator), partial(_generate, sliding))


class ImagePool(nn.Module):
    """Shows a discriminator earlier translations half of the time (Shrivastava et al. 2017)."""

    images: Tensor

    def __init__(self, size: int, patch_px: int) -> None:
        super().__init__()
        self.register_buffer("images", torch.zeros(size, 3, patch_px, patch_px))

    def forward(self, fresh: Tensor, step: int) -> Tensor:
        shown = fresh.detach().clone()
        for index, image in enumerate(fresh.detach()):
            seen = step * len(fresh) + index
            if seen < len(self.images):
                self.images[seen] = image
            elif len(self.images) and torch.rand(()) < 0.5:
                slot = int(torch.randint(len(self.images), ()))
                shown[index] = self.images[slot]
                self.images[slot] = image
        return shown


class Training(Recipe):
    judging = staticmethod(least_squares)

    def __init__(self, settings: CycleSettings, data: TrainingData, seed: int, device: torch.device) -> None:
        super().__init__(data, seed, device)
        self.settings = settings
        self.epochs = settings.epochs
        self.steps_per_epoch = math.ceil(settings.patches / settings.batch_size)
        self.snapshot_epochs = settings.snapshot_epochs
        self.decay_step = settings.decay_from * self.steps
        self.generators = _generators(settings)
        self.discriminators = nn.ModuleList(
            Discriminator(
                width=settings.discriminator_width, layers=settings.discriminator_layers, norm=settings.norm
            )
            for _ in STAINS
        )
        self.pools = nn.ModuleList(ImagePool(settings.pool_size, settings.patch_px) for _ in STAINS)
        self.to(device)
        self.optimisers = [
            adam(networks.parameters(), betas=(0.5, 0.999))
            for networks in (self.generators, self.discriminators)
        ]

    def learning_rate(self, step: int) -> float:
        if step < self.decay_step:
            return self.settings.learning_rate
        return self.settings.learning_rate * (self.steps - step) / (self.steps - self.decay_step)

    def loss_weights(self, step: int) -> tuple[float, float]:
        """Of the cycle and identity losses."""
        share = 1 if step < self.decay_step else 0.5
        return share * self.settings.cycle_weight, share * self.settings.identity_weight

    def _real(self, stain: int, step: int) -> Tensor:
        patches, seed = self.data.train[stain], seed_from(self.seed, stain)
        indices = batch_indices(len(patches), step=step, batch_size=self.settings.batch_size, seed=seed)
        return patches.take(indices, self.device) / 127.5 - 1

    def _both(self, network: nn.Module, first: Tensor, second: Tensor) -> Sequence[Tensor]:
        """One pass over two batches is quicker than two, and the same unless the norm mixes images."""
        if self.settings.norm == "batch":
            return network(first), network(second)
        return network(torch.cat([first, second])).chunk(2)

    def step(self, step: int) -> dict[str, Tensor]:
        into, judges = self.generators, self.discriminators
        real = [self._real(stain, step) for stain in STAINS]
        fake, same = zip(*(self._both(into[s], real[1 - s], real[s]) for s in STAINS), strict=True)
        adversarial = torch.stack([self.judging(judges[s](fake[s]), 1) for s in STAINS]).sum()
        cycle = torch.stack([F.l1_loss(into[s](fake[1 - s]), real[s]) for s in STAINS]).sum()
        identity = torch.stack([F.l1_loss(same[s], real[s]) for s in STAINS]).sum()
        cycle_weight, identity_weight = self.loss_weights(step)
        descend(self.optimisers[0], adversarial + cycle_weight * cycle + identity_weight * identity)

        verdicts = [self._both(judges[s], real[s], self.pools[s](fake[s], step)) for s in STAINS]
        errors = [self.judging(on_real, 1) + self.judging(on_fake, 0) for on_real, on_fake in verdicts]
        judged = torch.stack(errors).sum() / 2
        descend(self.optimisers[1], judged)
        return {"adversarial": adversarial, "cycle": cycle, "identity": identity, "discriminator": judged}

    def product(self) -> nn.Module:
        return self.generators
