"""Training a tuned segmenter, on patches that are turned, scaled and recoloured out of stored windows."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.segmenters.tuned import TunedSettings
from stainshift.core.labels import BACKGROUND, IGNORED, PERHAPS, UNIT_WEIGHT
from stainshift.networks.encoder import encoder_or_stand_in
from stainshift.segmentation.loss import pixel_losses
from stainshift.segmentation.tuned import TunedSegmenter
from stainshift.training.any_lab import as_in_any_lab, draw_any_lab
from stainshift.training.augment import draw_feature_dropout
from stainshift.training.patches import batch_indices
from stainshift.training.recipe import Batch, Losses, Recipe, TrainingData, adam, descend

ENCODER_RATE_SHARE = 0.1
EARLIER_BLOCK_SHARE = 0.8
"""Each block learns at this share of the next one's rate, since earlier features are more general."""
WARM_UP_SHARE = 0.05
COARSE_WEIGHT, CORE_WEIGHT = 0.5, 0.5
SMOOTHING_PX = 100
"""Keeps a ratio sound in a batch with hardly any object."""


def _dice_loss(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """One minus the soft Dice of the classes of objects. Pixels of uncertain class do not count."""
    classes = torch.arange(1, logits.shape[1], device=logits.device)[:, None, None]
    found, wanted = logits.softmax(dim=1)[:, 1:], labels[:, None] == classes
    weights = (weights * (labels < PERHAPS))[:, None]
    common, both = ((values * weights).sum(dim=(0, 2, 3)) for values in (found * wanted, found + wanted))
    return 1 - ((2 * common + SMOOTHING_PX) / (both + SMOOTHING_PX)).mean()


def _losses(maps: Tensor, labels: Tensor, is_core: Tensor, weights: Tensor) -> Losses:
    """Whether a pixel is core is learnt within objects alone, so that it says nothing of their class."""
    logits, core = maps[:, :-1], maps[:, -1]
    on_objects = weights * ((labels != BACKGROUND) & (labels < PERHAPS))
    core_losses = F.binary_cross_entropy_with_logits(core, is_core, reduction="none")
    return {
        "cross_entropy": (pixel_losses(logits, labels) * weights).sum()
        / (labels != IGNORED).sum().clamp(min=1),
        "dice": _dice_loss(logits, labels, weights),
        "core": CORE_WEIGHT * (core_losses * on_objects).sum() / (on_objects.sum() + SMOOTHING_PX),
    }


class TunedTraining(Recipe):
    def __init__(self, settings: TunedSettings, data: TrainingData, seed: int, device: torch.device) -> None:
        super().__init__(data, seed, device)
        self.settings, self.epochs, self.steps_per_epoch = settings, settings.epochs, settings.steps_per_epoch
        encoder = encoder_or_stand_in(data.encoder, settings.frozen_encoder, device)
        self.segmenter = TunedSegmenter(settings, encoder).to(device).train()
        groups = [{"params": list(self.segmenter.decoder.parameters())}] + [
            {"params": list(block.parameters()), "rate_share": ENCODER_RATE_SHARE * EARLIER_BLOCK_SHARE**back}
            for back, block in enumerate(self.segmenter.blocks[::-1])
        ]
        self.optimisers = [adam(groups)]

    def learning_rate(self, step: int) -> float:
        warmed = min(1, (step + 1) / (WARM_UP_SHARE * self.steps))
        return self.settings.learning_rate * warmed * self.cosine_share(step)

    def read(self, step: int) -> Batch:
        windows = self.data.train[0]
        indices = batch_indices(len(windows), step=step, batch_size=self.settings.batch_size, seed=self.seed)
        return {"stored": windows.read(indices, self.device)}

    def draw(self, step: int) -> Batch:
        patches, features = self.settings.batch_size, self.settings.frozen_encoder.features
        return draw_feature_dropout(patches, features, self.settings.dropout) | draw_any_lab(patches)

    def update(self, batch: Batch) -> Losses:
        rgb, targets = as_in_any_lab(batch["stored"], batch, self.settings.input_px)
        labels, is_core, weights = targets[:, 0].long(), targets[:, 1], targets[:, 2] / UNIT_WEIGHT
        seen = self.segmenter.see(rgb, batch["feature_weights"])
        fine, coarse = (_losses(maps, labels, is_core, weights) for maps in (seen.fine, seen.coarse))
        losses = {name: fine[name] + COARSE_WEIGHT * coarse[name] for name in fine}
        descend(self.optimisers[0], torch.stack(list(losses.values())).sum())
        self.segmenter.familiarity.learn(seen.general.detach())
        return losses

    def product(self) -> nn.Module:
        return self.segmenter
