"""Training the head of a pretrained segmenter, on windows that its encoder has already seen."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.segmenters.pretrained import PretrainedSettings
from stainshift.core.labels import IGNORED
from stainshift.networks.encoder import ZERO_LEVEL, from_bytes, padded_to
from stainshift.segmentation.loss import cross_entropy
from stainshift.segmentation.pretrained import Head
from stainshift.training.augment import draw_feature_dropout
from stainshift.training.patches import batch_indices
from stainshift.training.recipe import Batch, Losses, Recipe, TrainingData, adam, descend


def encoded_window(features: Tensor, labels: Tensor, window_tokens: int) -> Tensor:
    """Return a window as it is stored: each token's features, and then its pixels' labels.

    `features` is (F, rows, columns), and `labels` is (H, W) for the same area. Both are uint8.
    """
    by_token = F.pixel_unshuffle(labels[None], labels.shape[0] // features.shape[1])
    parts = padded_to(features, window_tokens, ZERO_LEVEL), padded_to(by_token, window_tokens, IGNORED)
    return torch.cat(parts).permute(1, 2, 0)


class HeadTraining(Recipe):
    def __init__(
        self, settings: PretrainedSettings, data: TrainingData, seed: int, device: torch.device
    ) -> None:
        super().__init__(data, seed, device)
        self.settings, self.epochs, self.steps_per_epoch = settings, settings.epochs, settings.steps_per_epoch
        self.head = Head(settings).to(device)
        self.optimisers = [adam(self.head.parameters())]

    def learning_rate(self, step: int) -> float:
        return self.settings.learning_rate * self.cosine_share(step)

    def read(self, step: int) -> Batch:
        windows = self.data.train[0]
        indices = batch_indices(len(windows), step=step, batch_size=self.settings.batch_size, seed=self.seed)
        return {"stored": windows.read(indices, self.device)}

    def draw(self, step: int) -> Batch:
        settings = self.settings
        return draw_feature_dropout(settings.batch_size, settings.frozen_encoder.features, settings.dropout)

    def update(self, batch: Batch) -> Losses:
        facts, stored = self.settings.frozen_encoder, batch["stored"]
        logits = self.head(from_bytes(stored[:, : facts.features]) * batch["feature_weights"])
        labels = F.pixel_shuffle(stored[:, facts.features :], facts.token_px)[:, 0].long()
        total, pixels = cross_entropy(logits, labels)
        loss = total / pixels.clamp(min=1)
        descend(self.optimisers[0], loss)
        return {"cross_entropy": loss}

    def product(self) -> nn.Module:
        return self.head
