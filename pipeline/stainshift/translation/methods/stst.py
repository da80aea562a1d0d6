"""Stain-to-stain translation (Salehi and Chalechale 2020): pix2pix learns to colour one stain's greys."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.methods.colouring import STSTSettings
from stainshift.networks.colour import to_grey
from stainshift.networks.unet import UNet
from stainshift.training.recipe import TrainingData
from stainshift.training.weights import load_weights
from stainshift.translation.interface import Translator, WindowTranslator
from stainshift.translation.methods.colouring import Colouring


def _grey(rgb: Tensor) -> Tensor:
    return 2 * to_grey(rgb) - 1


class Colourer(nn.Module):
    """(N, 3, H, W) RGB in [0, 1], of which it sees only the grey, to RGB in [-1, 1]."""

    def __init__(self, settings: STSTSettings) -> None:
        super().__init__()
        self.unet = UNet(
            outputs=3, levels=settings.levels, width=settings.width, padded=True, batch_norm=False
        )

    def forward(self, rgb: Tensor) -> Tensor:
        return self.unet(_grey(rgb).expand_as(rgb)).tanh()


def load(settings: STSTSettings, weights: Path, destination: int, device: torch.device) -> Translator:
    colourer = load_weights(Colourer(settings), weights, device)
    return WindowTranslator(settings.patch_px, lambda rgb: (colourer(rgb) + 1) / 2)


class STSTTraining(Colouring):
    def __init__(self, settings: STSTSettings, data: TrainingData, seed: int, device: torch.device) -> None:
        network = Colourer(settings)
        super().__init__(
            settings, data, seed, device, network=network, discriminator_channels=4, adversarial_weight=1
        )
        self.settings = settings

    def reconstruction(self, rgb: Tensor, made: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        colour = F.l1_loss(made, 2 * rgb - 1)
        return self.settings.colour_weight * colour, {"colour": colour}

    def discriminator_inputs(self, rgb: Tensor, made: Tensor) -> tuple[Tensor, Tensor]:
        """The discriminator is conditional: it sees the grey beside the colours."""
        grey = _grey(rgb)
        return torch.cat([grey, 2 * rgb - 1], dim=1), torch.cat([grey, made], dim=1)
