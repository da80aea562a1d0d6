"""A stand-in for a U-Net, for testing what is done with its predictions."""

import torch

from stainshift.networks.unet import centre
from stainshift.study.settings import UNetSettings

UNPADDED = UNetSettings(patch_px=44, levels=2)
PADDED = UNetSettings(patch_px=32, levels=2, padded=True)


class RedIsObject:
    """Stands in for a U-Net, with an answer that is known for every pixel."""

    mean = torch.zeros(1)

    def __init__(self, settings, threshold=0.5):
        self.settings, self.threshold = settings, threshold

    def __call__(self, rgb):
        red = centre(rgb[:, 0], self.settings.output_px, self.settings.output_px)
        return torch.stack([torch.full_like(red, self.threshold), red], dim=1)
