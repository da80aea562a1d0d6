"""A segmenter of another resolution, made to take the images and translations of a study."""

import torch
from torch import Tensor
from torch.nn import functional as F

from stainshift.networks.tensors import resized
from stainshift.segmentation.interface import Output, Segmenter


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

    def with_features(self, rgb: Tensor) -> Output:
        logits, features = self.inner.with_features(resized(rgb, self.inner.window_px))
        before, odd = divmod(self.inner.window_px - logits.shape[-1], 2)
        whole = F.pad(logits, (before, before + odd) * 2, mode="replicate")
        return Output(F.interpolate(whole, self.window_px, mode="bilinear", antialias=True), features)

    def forward(self, rgb: Tensor) -> Tensor:
        return self.with_features(rgb).logits
