"""CycleGAN (Zhu et al. 2017), as Vasiljević et al. (2022) train it (Appendix A.1)."""

import copy
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.methods.cyclegan import CycleSettings
from stainshift.config.models import Norm
from stainshift.core.hashing import seed_from
from stainshift.networks.gan import Discriminator, Generator, least_squares, log_loss
from stainshift.networks.norms import SlidingNorm, use_image_statistics
from stainshift.training.graphs import side_by_side
from stainshift.training.patches import batch_indices
from stainshift.training.recipe import Batch, Losses, Recipe, TrainingData, adam, descend, frozen
from stainshift.training.weights import load_weights
from stainshift.translation.interface import Translator, WindowTranslator

STAINS = (0, 1)


def _generators(settings: CycleSettings) -> nn.ModuleList:
    """Generator i translates into stain i."""
    return nn.ModuleList(
        Generator(width=settings.width, blocks=settings.blocks, norm=settings.norm) for _ in STAINS
    )


def generate(generator: nn.Module, rgb: Tensor) -> Tensor:
    return (generator(2 * rgb - 1) + 1) / 2


def windowed(generator: nn.Module, *, patch_px: int, width: int) -> Translator:
    """A `Generator` as a translator. For whole slides, its norms slide a window of the size that it knows."""
    sliding = copy.deepcopy(generator)
    for name, layer in generator.named_modules():
        if isinstance(layer, nn.GroupNorm):  # The generator halves the image where it doubles the channels.
            sliding.set_submodule(name, SlidingNorm(layer, patch_px * width // layer.num_channels))
    return WindowTranslator(patch_px, partial(generate, generator), partial(generate, sliding))


def load(settings: CycleSettings, weights: Path, destination: int, device: torch.device) -> Translator:
    generator = load_weights(_generators(settings), weights, device)[destination]
    if settings.batch_statistics == "image":
        use_image_statistics(generator)
    return windowed(generator, patch_px=settings.patch_px, width=settings.width)


class ImagePool(nn.Module):
    """Shows a discriminator earlier translations half of the time (Shrivastava et al. 2017)."""

    images: Tensor

    def __init__(self, size: int, patch_px: int) -> None:
        super().__init__()
        self.register_buffer("images", torch.zeros(size, 3, patch_px, patch_px))

    def draw(self, step: int, batch_size: int) -> Tensor:
        """For each fresh image: a slot, whether the image goes into it, and whether the old one is shown."""
        draws = []
        for seen in range(step * batch_size, (step + 1) * batch_size):
            if seen < len(self.images):
                draws.append((seen, True, False))
            elif len(self.images) and torch.rand(()) < 0.5:
                draws.append((int(torch.randint(len(self.images), ())), True, True))
            else:
                draws.append((0, False, False))
        return torch.tensor(draws)

    def forward(self, fresh: Tensor, draws: Tensor) -> Tensor:
        shown = fresh.detach().clone()
        if not len(self.images):
            return shown
        for image, draw in zip(shown.split(1), draws, strict=True):
            slot, stored, swapped = draw.split(1)
            old = self.images.index_select(0, slot)
            self.images.index_copy_(0, slot, torch.where(stored.bool(), image, old))
            image.copy_(torch.where(swapped.bool(), old, image))
        return shown


class CycleGANTraining(Recipe):
    adversarial_loss = staticmethod(least_squares)

    def __init__(self, settings: CycleSettings, data: TrainingData, seed: int, device: torch.device) -> None:
        super().__init__(data, seed, device)
        self.settings = settings
        self.epochs = settings.epochs
        self.steps_per_epoch = math.ceil(settings.patches / settings.batch_size)
        self.snapshot_epochs = settings.snapshot_epochs
        self.decay_step = settings.decay_from * self.steps
        self.generators, norm = self.new_generators(), self.discriminator_norm()
        self.discriminators = nn.ModuleList(
            Discriminator(width=settings.discriminator_width, layers=settings.discriminator_layers, norm=norm)
            for _ in STAINS
        )
        self.pools = nn.ModuleList(ImagePool(settings.pool_size, settings.patch_px) for _ in STAINS)
        self.to(device)
        self.optimisers = [
            adam(networks.parameters(), betas=(0.5, 0.999))
            for networks in (self.generators, self.discriminators)
        ]

    def new_generators(self) -> nn.ModuleList:
        return _generators(self.settings)

    def discriminator_norm(self) -> Norm:
        return self.settings.norm

    def further_losses(self, real: Sequence[Tensor], fake: Sequence[Tensor]) -> Losses:
        """Any that the generators descend on besides CycleGAN's own, with their weights applied."""
        return {}

    def learning_rate(self, step: int) -> float:
        if step < self.decay_step:
            return self.settings.learning_rate
        return self.settings.learning_rate * (self.steps - step) / (self.steps - self.decay_step)

    def loss_weights(self, step: int) -> tuple[float, float]:
        """The weights of the cycle and identity losses at this step."""
        share = 1 if step < self.decay_step else 0.5
        return share * self.settings.cycle_weight, share * self.settings.identity_weight

    def read(self, step: int) -> Batch:
        batch = {}
        for stain in STAINS:
            patches, seed = self.data.train[stain], seed_from(self.seed, stain)
            indices = batch_indices(len(patches), step=step, batch_size=self.settings.batch_size, seed=seed)
            batch[f"real {stain}"] = patches.read(indices, self.device)
        return batch

    def draw(self, step: int) -> Batch:
        draws = [cast(ImagePool, pool).draw(step, self.settings.batch_size) for pool in self.pools]
        weights = torch.tensor(self.loss_weights(step), dtype=torch.float32)
        return {"pool_draws": torch.stack(draws), "loss_weights": weights}

    def _both(self, network: nn.Module, first: Tensor, second: Tensor) -> Sequence[Tensor]:
        """The outputs for two batches. One pass is quicker, and equal unless the norm mixes images."""
        if self.discriminator_norm() == "batch":
            return network(first), network(second)
        return network(torch.cat([first, second])).chunk(2)

    def update(self, batch: Batch) -> Losses:
        """Each list has an entry per stain, which holds images that are in that stain or look like it."""
        into, discriminators = self.generators, self.discriminators
        real = [batch[f"real {stain}"] / 127.5 - 1 for stain in STAINS]

        def translate_and_keep(stain: int) -> Sequence[Tensor]:
            return self._both(into[stain], real[1 - stain], real[stain])

        fake, same = zip(*side_by_side(translate_and_keep, STAINS), strict=True)
        with frozen(discriminators):
            scores = side_by_side(lambda stain: discriminators[stain](fake[stain]), STAINS)
        back = side_by_side(lambda stain: into[stain](fake[1 - stain]), STAINS)
        adversarial = torch.stack([self.adversarial_loss(scores[stain], 1) for stain in STAINS]).sum()
        cycle = torch.stack([F.l1_loss(back[stain], real[stain]) for stain in STAINS]).sum()
        identity = torch.stack([F.l1_loss(same[stain], real[stain]) for stain in STAINS]).sum()
        cycle_weight, identity_weight = batch["loss_weights"]
        total = adversarial + cycle_weight * cycle + identity_weight * identity
        further = self.further_losses(real, fake)
        descend(self.optimisers[0], sum(further.values(), total))

        shown = [self.pools[stain](fake[stain], batch["pool_draws"][stain]) for stain in STAINS]
        scores = side_by_side(
            lambda stain: self._both(discriminators[stain], real[stain], shown[stain]), STAINS
        )
        errors = [
            self.adversarial_loss(on_real, 1) + self.adversarial_loss(on_fake, 0)
            for on_real, on_fake in scores
        ]
        discriminator_loss = torch.stack(errors).sum() / 2
        descend(self.optimisers[1], discriminator_loss)
        return {
            "adversarial": adversarial,
            "cycle": cycle,
            "identity": identity,
            "discriminator": discriminator_loss,
            **further,
        }

    def product(self) -> nn.Module:
        return self.generators


class StainGANTraining(CycleGANTraining):
    """StainGAN (Shaban et al. 2019): CycleGAN with a classification loss in place of least squares."""

    adversarial_loss = staticmethod(log_loss)
