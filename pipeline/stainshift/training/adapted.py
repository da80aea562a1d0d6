"""The recipe of the U-Nets that learn other stains from the source's labels alone."""

import torch
from torch import Tensor

from stainshift.study.settings import AdaptedSettings
from stainshift.training import unet
from stainshift.training.augment import Dice, mix_densities
from stainshift.training.recipe import TrainingData
from stainshift.training.weights import load_weights


class Training(unet.Training):
    """It goes on from a plain U-Net, with the source's patches and any translations of those."""

    settings: AdaptedSettings

    def __init__(
        self, settings: AdaptedSettings, data: TrainingData, seed: int, device: torch.device
    ) -> None:
        super().__init__(settings, data, seed, device)
        if data.start:
            load_weights(self.segmenter, data.start, device).train().requires_grad_()

    def stored(self, indices: list[int]) -> Tensor:
        """Each patch is real or of one of the other stains, all with the same chance."""
        stains = torch.randint(len(self.data.train), (len(indices),)).tolist()
        chosen = zip(stains, indices, strict=True)
        return torch.cat([self.data.train[stain].take([index], self.device) for stain, index in chosen])

    def augmented(self, stored: Tensor) -> tuple[Tensor, Tensor]:
        rgb, labels = super().augmented(stored)
        if self.settings.mixing:
            rgb = mix_densities(
                rgb, Dice(len(rgb), self.settings.mixing_probability, rgb.device), self.settings.mixing
            )
        return rgb, labels
