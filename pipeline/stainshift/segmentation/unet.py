"""The papers' U-Net as a segmenter, with the input scaling of Vasiljević et al."""

import torch
from torch import Tensor

from stainshift.config.models import BaseUNetSettings
from stainshift.networks.precision import fast_convolutions
from stainshift.networks.unet import UNet
from stainshift.segmentation.interface import Output, Segmenter
from stainshift.store.models import StoredModel
from stainshift.training.weights import load_weights


def min_max(rgb: Tensor) -> Tensor:
    """Stretch each patch of (N, 3, H, W) to [0, 1]. A flat patch becomes zero."""
    low, high = rgb.amin(dim=(1, 2, 3), keepdim=True), rgb.amax(dim=(1, 2, 3), keepdim=True)
    return (rgb - low) / (high - low).clamp(min=1 / 255)


class UNetSegmenter(Segmenter):
    """It holds the mean and deviation of its training patches."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: BaseUNetSettings) -> None:
        super().__init__()
        self.settings = settings
        self.window_px, self.scored_px = settings.patch_px, settings.scored_px
        self.unet = UNet(
            outputs=settings.outputs,
            levels=settings.levels,
            width=settings.width,
            padded=settings.padded,
            batch_norm=settings.batch_norm,
        )
        self.register_buffer("mean", torch.zeros(3, 1, 1))
        self.register_buffer("deviation", torch.ones(3, 1, 1))

    def stretched(self, rgb: Tensor) -> Tensor:
        return min_max(rgb) if self.settings.stretches_input else rgb

    def standardised(self, rgb: Tensor) -> Tensor:
        return (self.stretched(rgb) - self.mean) / self.deviation

    def forward(self, rgb: Tensor) -> Tensor:
        return self.unet(self.standardised(rgb))

    def with_features(self, rgb: Tensor) -> Output:
        """Those of the bottleneck."""
        with fast_convolutions(rgb.device):
            levels = self.unet.encode(self.standardised(rgb))
            return Output(self.unet.decode(levels), levels[-1].float())


def load(settings: BaseUNetSettings, stored: StoredModel, device: torch.device) -> UNetSegmenter:
    return load_weights(UNetSegmenter(settings), stored.weights, device)
