"""RestainNet (Zhao et al., section III): it learns to re-stain its own stain from lightness and two dyes.

The dyes come from a fixed H&E matrix. The network runs on any stain, but was designed for H&E.
"""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.networks.colour import from_unit_lab, to_dyes, to_unit_lab
from stainshift.networks.gan import Discriminator
from stainshift.networks.unet import UNet
from stainshift.study.settings import RestainNetSettings
from stainshift.training.patches import Patches, batch_indices
from stainshift.training.recipe import Recipe, TrainingData, adam, descend
from stainshift.training.weights import load_weights
from stainshift.translation.interface import Translator


def unit_dyes(rgb: Tensor) -> Tensor:
    """H and E, (N, 2, H, W). An optical density from 0 to 2 becomes -1 to 1."""
    return to_dyes(rgb)[:, :2] - 1


class Restainer(nn.Module):
    """(N, 3, H, W) RGB in [0, 1], of which it sees only L, H and E, to Lab in [-1, 1]."""

    def __init__(self, settings: RestainNetSettings) -> None:
        super().__init__()
        self.unet = UNet(
            outputs=3, levels=settings.levels, width=settings.width, padded=True, batch_norm=False
        )

    def forward(self, rgb: Tensor) -> Tensor:
        return self.unet(torch.cat([to_unit_lab(rgb)[:, :1], unit_dyes(rgb)], dim=1)).tanh()

    def translate(self, rgb: Tensor) -> Tensor:
        """The input's own lightness with the network's a and b (section III-A)."""
        return from_unit_lab(torch.cat([to_unit_lab(rgb)[:, :1], self(rgb)[:, 1:]], dim=1))


def load(settings: RestainNetSettings, weights: Path, destination: int, device: torch.device) -> Translator:
    return Translator(settings.patch_px, load_weights(Restainer(settings), weights, device).translate)


def _log_loss(logits: Tensor, wanted: float) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, wanted))


class Training(Recipe):
    def __init__(
        self, settings: RestainNetSettings, data: TrainingData, seed: int, device: torch.device
    ) -> None:
        super().__init__(data, seed, device)
        self.settings = settings
        self.epochs = settings.epochs
        self.steps_per_epoch = math.ceil(settings.patches / settings.batch_size)
        self.restainer = Restainer(settings)
        self.discriminator = Discriminator(
            width=settings.discriminator_width, layers=settings.discriminator_layers, norm="instance"
        )
        self.to(device)
        self.optimisers = [
            adam(network.parameters(), betas=(0.5, 0.999)) for network in (self.restainer, self.discriminator)
        ]

    def learning_rate(self, step: int) -> float:
        decays = step // (self.steps_per_epoch * self.settings.decay_epochs)
        return self.settings.learning_rate * self.settings.decay**decays

    def _reconstruction(self, rgb: Tensor, restained: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Equations 4 and 5, as means over pixels and sums over channels, and their weighted sum."""
        lab = 3 * F.l1_loss(restained, to_unit_lab(rgb))
        staining = 2 * F.l1_loss(unit_dyes(from_unit_lab(restained)), unit_dyes(rgb))
        weighted = self.settings.lab_weight * lab + self.settings.staining_weight * staining
        return weighted, {"lab": lab, "staining": staining}

    def step(self, step: int) -> dict[str, Tensor]:
        patches, judge = self.data.train[0], self.discriminator
        indices = batch_indices(len(patches), step=step, batch_size=self.settings.batch_size, seed=self.seed)
        rgb = patches.take(indices, self.device) / 255
        restained = self.restainer(rgb)
        weighted, losses = self._reconstruction(rgb, restained)
        adversarial = _log_loss(judge(restained.contiguous()), 1)
        descend(self.optimisers[0], weighted + self.settings.adversarial_weight * adversarial)

        real, fake = to_unit_lab(rgb).contiguous(), restained.detach().contiguous()
        judged = (_log_loss(judge(real), 1) + _log_loss(judge(fake), 0)) / 2
        descend(self.optimisers[1], judged)
        return {**losses, "adversarial": adversarial, "discriminator": judged}

    def validation_loss(self, patches: Patches) -> float:
        """Without the adversarial term, whose judge changes from epoch to epoch."""
        batches = (stored / 255 for stored in patches.batches(self.settings.batch_size, self.device))
        total = sum(len(rgb) * float(self._reconstruction(rgb, self.restainer(rgb))[0]) for rgb in batches)
        return total / len(patches)

    def product(self) -> nn.Module:
        return self.restainer
