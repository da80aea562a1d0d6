"""A CycleGAN that learns only a correction to its input (de Bel et al. 2021), and keeps fine structure."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.methods.residual import ResidualSettings
from stainshift.config.models import Norm
from stainshift.core.hashing import seed_from
from stainshift.networks.gan import ResidualGenerator
from stainshift.training.overlap import stacked
from stainshift.training.patches import batch_indices
from stainshift.training.recipe import Batch, Losses
from stainshift.training.weights import load_weights
from stainshift.translation.interface import Translator, WindowTranslator
from stainshift.translation.methods.cyclegan import STAINS, CycleGANTraining, generate

DETAIL_PX = 9
LEAST_DETAIL = 0.02
"""A deviation in [-1, 1] below which a patch is glass, whose noise is not magnified."""


def _generators(settings: ResidualSettings) -> nn.ModuleList:
    return nn.ModuleList(ResidualGenerator(width=settings.width, blocks=settings.blocks) for _ in STAINS)


def load(settings: ResidualSettings, weights: Path, destination: int, device: torch.device) -> Translator:
    generator = load_weights(_generators(settings), weights, device)[destination]
    return WindowTranslator(
        settings.patch_px, lambda rgb: rgb.lerp(generate(generator, rgb), settings.strength)
    )


def detail(images: Tensor) -> Tensor:
    """The brightness minus its local mean, scaled to a deviation of about one in each image."""
    grey = images.mean(dim=1, keepdim=True)
    fine = grey - F.avg_pool2d(grey, DETAIL_PX, 1, DETAIL_PX // 2, count_include_pad=False)
    return fine / (fine.square().mean(dim=(2, 3), keepdim=True) + LEAST_DETAIL**2).sqrt()


class ResidualTraining(CycleGANTraining):
    settings: ResidualSettings

    def new_generators(self) -> nn.ModuleList:
        return _generators(self.settings)

    def discriminator_norm(self) -> Norm:
        return self.settings.discriminator_norm

    def _fresh_view(self, stored: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        side_px = self.settings.patch_px
        top, left = rng.integers(len(stored) - side_px + 1, size=2)
        crop = np.rot90(stored[top : top + side_px, left : left + side_px], int(rng.integers(4)))
        return crop[::-1] if rng.random() < 0.5 else crop

    def read(self, step: int) -> Batch:
        batch = {}
        for stain in STAINS:
            patches, seed = self.data.train[stain], seed_from(self.seed, stain)
            indices = batch_indices(len(patches), step=step, batch_size=self.settings.batch_size, seed=seed)
            rng = np.random.default_rng(seed_from(seed, "crops", step))
            crops = [self._fresh_view(patches.item(index), rng) for index in indices]
            batch[f"real {stain}"] = stacked(crops, self.device)
        return batch

    def further_losses(self, real: Sequence[Tensor], fake: Sequence[Tensor]) -> Losses:
        lost = [F.l1_loss(detail(fake[stain]), detail(real[1 - stain])) for stain in STAINS]
        return {"detail": self.settings.detail_weight * torch.stack(lost).sum()}
