"""The segmentation U-Net's recipe (Vasiljević et al., Appendix A.2)."""

import math

import torch
from torch import Tensor, nn

from stainshift.config.models import AugmentedSettings, BaseUNetSettings
from stainshift.networks.tensors import centre
from stainshift.segmentation.loss import cross_entropy
from stainshift.segmentation.unet import UNetSegmenter
from stainshift.training.augment import (
    RandomDraws,
    augment,
    draw_augmentations,
    draw_orientations,
    turn_and_flip,
)
from stainshift.training.patches import Patches, batch_indices
from stainshift.training.recipe import Batch, Losses, Recipe, TrainingData, adam, descend


class UNetTraining(Recipe):
    def __init__(
        self, settings: BaseUNetSettings, data: TrainingData, seed: int, device: torch.device
    ) -> None:
        super().__init__(data, seed, device)
        self.settings = settings
        self.epochs = settings.epochs
        self.steps_per_epoch = settings.steps_per_epoch or math.ceil(len(data.train[0]) / settings.batch_size)
        self.segmenter = UNetSegmenter(settings).to(device)
        if settings.even_start:
            self.segmenter.unet.deal_out_filters()
        self._measure_training_set()
        self.optimisers = [adam(self.segmenter.parameters())]

    def _measure_training_set(self) -> None:
        patches, patch_px = self.data.train[0], self.settings.patch_px
        moments = torch.zeros(2, 3, dtype=torch.float64, device=self.device)
        for stored in patches.batches(self.settings.batch_size, self.device):
            rgb = self.segmenter.stretched(centre(stored[:, :3], patch_px, patch_px) / 255)
            moments += torch.stack([rgb, rgb**2]).mean(dim=(3, 4)).sum(dim=1)
        mean, square = (moments / len(patches))[..., None, None]
        self.segmenter.mean.copy_(mean)
        self.segmenter.deviation.copy_((square - mean**2).clamp(min=1e-6).sqrt())

    def learning_rate(self, step: int) -> float:
        share = self.cosine_share(step) if self.settings.cosine_decay else 1
        return self.settings.learning_rate * share

    def _cross_entropy(self, rgb: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The loss summed over the labelled pixels, and their number."""
        logits = self.segmenter(rgb)
        return cross_entropy(logits, centre(labels, *logits.shape[-2:]))

    def indices(self, step: int) -> list[int]:
        count, batch_size = len(self.data.train[0]), self.settings.batch_size
        return batch_indices(count, step=step, batch_size=batch_size, seed=self.seed)

    def read(self, step: int) -> Batch:
        return {"stored": self.data.train[0].read(self.indices(step), self.device)}

    def draw(self, step: int) -> Batch:
        settings = self.settings
        assert isinstance(settings, AugmentedSettings)
        random = RandomDraws(settings.batch_size, settings.augment_probability)
        return draw_augmentations(random, self.device, patch_px=settings.patch_px, shift_px=settings.shift_px)

    def augmented(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """RGB in [0, 1], and labels."""
        return augment(batch["stored"], batch)

    def update(self, batch: Batch) -> Losses:
        total, pixels = self._cross_entropy(*self.augmented(batch))
        loss = total / pixels.clamp(min=1)
        descend(self.optimisers[0], loss)
        return {"cross_entropy": loss}

    def validation_loss(self, patches: Patches) -> float:
        batches = patches.batches(self.settings.batch_size, self.device)
        parts = [self._cross_entropy(stored[:, :3] / 255, stored[:, 3].long()) for stored in batches]
        return sum(float(total) for total, _ in parts) / max(1, sum(int(pixels) for _, pixels in parts))

    def product(self) -> nn.Module:
        return self.segmenter


class NormalisedTraining(UNetTraining):
    """For the U-Net that learns from normalised images (Zhao et al., section IV-C)."""

    def draw(self, step: int) -> Batch:
        """Changes of colour would hide the effect under test."""
        return draw_orientations(self.settings.batch_size)

    def augmented(self, batch: Batch) -> tuple[Tensor, Tensor]:
        turned = turn_and_flip(batch["stored"], batch)
        return turned[:, :3] / 255, turned[:, 3].long()
