"""A segmenter of another resolution, made to take the images and translations of a study."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from stainshift.networks.tensors import resized
from stainshift.segmentation.interface import Maps, Output, Segmenter


class Rescaled(Segmenter):
    def __init__(self, inner: Segmenter, zoom: float) -> None:
        """`zoom` is the study's µm per pixel over the segmenter's."""
        super().__init__()
        self.inner, self.window_px = inner, round(inner.window_px / zoom)
        margin_px = -(-(inner.window_px - inner.scored_px) * self.window_px // (2 * inner.window_px))
        self.scored_px = self.window_px - 2 * margin_px

    @property
    def device(self) -> torch.device:
        return self.inner.device

    def _on_window(self, values: Tensor) -> Tensor:
        """Resample the inner segmenter's (N, channels, h, w) onto this one's whole window."""
        before, odd = divmod(self.inner.window_px - values.shape[-1], 2)
        whole = F.pad(values, (before, before + odd) * 2, mode="replicate")
        return F.interpolate(whole, self.window_px, mode="bilinear", antialias=True)

    def with_features(self, rgb: Tensor) -> Output:
        logits, features = self.inner.with_features(resized(rgb, self.inner.window_px))
        return Output(self._on_window(logits), features)

    @classmethod
    def maps_of_all(cls, seeds: Sequence[Self], rgb: Tensor) -> Maps:
        first = seeds[0]
        maps = first.inner.maps_of_all([seed.inner for seed in seeds], resized(rgb, first.inner.window_px))
        return maps.each(lambda values: torch.stack([first._on_window(of_seed) for of_seed in values]))

    def forward(self, rgb: Tensor) -> Tensor:
        return self.with_features(rgb).logits
