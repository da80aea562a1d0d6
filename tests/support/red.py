"""A stand-in for a U-Net, for testing what is done with its predictions."""

import torch

from stainshift.config.models import UNetSettings
from stainshift.networks.tensors import centre
from stainshift.segmentation.interface import Segmenter

UNPADDED = UNetSettings(patch_px=44, levels=2)
PADDED = UNetSettings(patch_px=32, levels=2, padded=True)


class RedIsObject(Segmenter):
    """Has a U-Net's window but no network, and an answer that is known for every pixel."""

    device = torch.device("cpu")

    def __init__(self, settings, threshold=0.5):
        super().__init__()
        self.window_px, self.scored_px, self.output_px = (
            settings.patch_px,
            settings.scored_px,
            settings.output_px,
        )
        self.threshold = threshold

    def forward(self, rgb):
        red = centre(rgb[:, 0], self.output_px, self.output_px)
        return torch.stack([torch.full_like(red, self.threshold), red], dim=1)
