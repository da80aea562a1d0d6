"""A segmenter that is a small head on a frozen, pretrained encoder."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from threading import Lock
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.segmenters.pretrained import PretrainedSettings
from stainshift.networks.compiling import compiled_part
from stainshift.networks.encoder import ZERO_LEVEL, Encoder, from_bytes, load_encoder, padded_to
from stainshift.segmentation.interface import Output, Segmenter
from stainshift.store.models import StoredModel
from stainshift.training.weights import load_weights

_LOADING = Lock()
"""An archive's images share one segmenter between threads, and `transformers` loads in only one at a time."""


class Head(nn.Sequential):
    """It takes (N, features, rows, columns), and gives logits for each pixel of those tokens."""

    def __init__(self, settings: PretrainedSettings) -> None:
        super().__init__(
            nn.Conv2d(settings.frozen_encoder.features, settings.width, 1),
            nn.GELU(),
            nn.Conv2d(settings.width, settings.width, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(settings.width, settings.outputs, 3, padding=1),
        )
        self.token_px = settings.frozen_encoder.token_px

    @compiled_part
    def forward(self, features: Tensor) -> Tensor:
        return F.interpolate(super().forward(features), scale_factor=self.token_px, mode="bilinear")


class PretrainedSegmenter(Segmenter):
    """It also takes windows that are smaller by whole tokens, so that a small image need not be padded."""

    def __init__(self, settings: PretrainedSettings, head: Head, make_encoder: Callable[[], Encoder]) -> None:
        super().__init__()
        self.settings, self.head, self._make_encoder = settings, head, cache(make_encoder)
        self.window_px, self.scored_px = settings.window_px, settings.scored_px
        self.mpp, self.token_px = settings.mpp, settings.frozen_encoder.token_px

    def _encode(self, rgb: Tensor) -> Tensor:
        """The encoder is loaded when it is first used, which for all seeds but the first is never."""
        with _LOADING:
            encoder = self._make_encoder()
        return encoder(rgb)

    def _logits(self, features: Tensor) -> Tensor:
        """Missing tokens are filled in as they were in training."""
        height, width = (side * self.settings.frozen_encoder.token_px for side in features.shape[-2:])
        whole = padded_to(features, self.settings.window_tokens, ZERO_LEVEL)
        return self.head(from_bytes(whole))[..., :height, :width]

    def forward(self, rgb: Tensor) -> Tensor:
        return self._logits(self._encode(rgb))

    @classmethod
    def logits_of_all(cls, seeds: Sequence[Self], rgb: Tensor) -> Tensor:
        features = seeds[0]._encode(rgb)
        return torch.stack([seed._logits(features) for seed in seeds])

    @classmethod
    def mean_output(cls, seeds: Sequence[Self], rgb: Tensor) -> Output:
        features = seeds[0]._encode(rgb)
        logits = torch.stack([seed._logits(features) for seed in seeds]).mean(dim=0)
        return Output(logits, from_bytes(features[:, -seeds[0].settings.frozen_encoder.width :]))

    def with_features(self, rgb: Tensor) -> Output:
        """Return the logits, and the features of the encoder's last block."""
        return self.mean_output([self], rgb)


def load(settings: PretrainedSettings, stored: StoredModel, device: torch.device) -> PretrainedSegmenter:
    head = load_weights(Head(settings), stored.weights, device)
    return PretrainedSegmenter(
        settings, head, partial(load_encoder, stored.encoder_folder, settings.frozen_encoder, device)
    )
