"""RestainNet (Zhao et al., section III): it learns to re-stain its own stain from lightness and two dyes.

The dyes come from a fixed H&E matrix. The network runs on any stain, but was designed for H&E.
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.methods.colouring import RestainNetSettings
from stainshift.networks.colour import from_unit_lab, to_dyes, to_unit_lab
from stainshift.networks.unet import UNet
from stainshift.training.recipe import TrainingData
from stainshift.training.weights import load_weights
from stainshift.translation.interface import Translator, WindowTranslator
from stainshift.translation.methods.colouring import Colouring


def unit_dyes(rgb: Tensor, factor: float = 1) -> Tensor:
    """H and E, (N, 2, H, W). An optical density from 0 to 2 becomes -1 to 1."""
    return factor * to_dyes(rgb)[:, :2] - 1


class Restainer(nn.Module):
    """(N, 3, H, W) RGB in [0, 1], of which it sees only L, H and E, to Lab in [-1, 1]."""

    def __init__(self, settings: RestainNetSettings) -> None:
        super().__init__()
        self.dye_factor = settings.dye_factor
        self.unet = UNet(
            outputs=3, levels=settings.levels, width=settings.width, padded=True, batch_norm=False
        )

    def forward(self, rgb: Tensor) -> Tensor:
        return self.unet(torch.cat([to_unit_lab(rgb)[:, :1], unit_dyes(rgb, self.dye_factor)], dim=1)).tanh()

    def translate(self, rgb: Tensor) -> Tensor:
        """The input's own lightness with the network's a and b (section III-A)."""
        return from_unit_lab(torch.cat([to_unit_lab(rgb)[:, :1], self(rgb)[:, 1:]], dim=1))


def load(settings: RestainNetSettings, weights: Path, destination: int, device: torch.device) -> Translator:
    return WindowTranslator(settings.patch_px, load_weights(Restainer(settings), weights, device).translate)


class RestainNetTraining(Colouring):
    def __init__(
        self, settings: RestainNetSettings, data: TrainingData, seed: int, device: torch.device
    ) -> None:
        network = Restainer(settings.model_copy(update={"dye_factor": 1}))
        super().__init__(
            settings,
            data,
            seed,
            device,
            network=network,
            discriminator_channels=3,
            adversarial_weight=settings.adversarial_weight,
        )
        self.settings = settings

    def reconstruction(self, rgb: Tensor, made: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Equations 4 and 5, as means over pixels and sums over channels."""
        lab = 3 * F.l1_loss(made, to_unit_lab(rgb))
        staining = 2 * F.l1_loss(unit_dyes(from_unit_lab(made)), unit_dyes(rgb))
        weighted = self.settings.lab_weight * lab + self.settings.staining_weight * staining
        return weighted, {"lab": lab, "staining": staining}

    def discriminator_inputs(self, rgb: Tensor, made: Tensor) -> tuple[Tensor, Tensor]:
        return to_unit_lab(rgb), made
