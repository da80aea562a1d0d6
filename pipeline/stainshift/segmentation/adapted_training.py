"""The recipe of the U-Nets that learn other stains from the source's labels alone."""

import torch
from torch import Tensor

from stainshift.config.models import AdaptedSettings
from stainshift.segmentation.unet_training import UNetTraining
from stainshift.training.augment import RandomDraws, draw_mixing, mix_densities
from stainshift.training.overlap import stacked
from stainshift.training.recipe import Batch, TrainingData
from stainshift.training.weights import load_weights


class AdaptedTraining(UNetTraining):
    """It goes on from a plain U-Net, with the source's patches and any translations of those."""

    settings: AdaptedSettings

    def __init__(
        self, settings: AdaptedSettings, data: TrainingData, seed: int, device: torch.device
    ) -> None:
        super().__init__(settings, data, seed, device)
        if data.start:
            load_weights(self.segmenter, data.start, device).train().requires_grad_()

    def _stains(self, generator: torch.Generator | None) -> list[int]:
        """Each patch is real or of one of the other stains, all with the same chance."""
        return torch.randint(len(self.data.train), (self.settings.batch_size,), generator=generator).tolist()

    def read(self, step: int) -> Batch:
        """The stains are the step's first draw, which a generator with the step's seed foresees."""
        stains = self._stains(torch.Generator().manual_seed(self.seed_of(step)))
        chosen = zip(stains, self.indices(step), strict=True)
        return {"stored": stacked([self.data.train[stain].item(at) for stain, at in chosen], self.device)}

    def draw(self, step: int) -> Batch:
        settings = self.settings
        self._stains(None)
        drawn = super().draw(step)
        if settings.mixing:
            drawn |= draw_mixing(
                RandomDraws(settings.batch_size, settings.mixing_probability), settings.mixing
            )
        return drawn

    def augmented(self, batch: Batch) -> tuple[Tensor, Tensor]:
        rgb, labels = super().augmented(batch)
        return mix_densities(rgb, batch) if self.settings.mixing else rgb, labels
