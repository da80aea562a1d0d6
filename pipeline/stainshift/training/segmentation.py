"""The recipe of the U-Net that learns from normalised images (second paper, section IV-C)."""

from torch import Tensor

from stainshift.training import unet
from stainshift.training.augment import turn_and_flip


class Training(unet.Training):
    def augmented(self, stored: Tensor) -> tuple[Tensor, Tensor]:
        """Changes of colour would hide the effect under test."""
        turned = turn_and_flip(stored)
        return turned[:, :3] / 255, turned[:, 3].long()
