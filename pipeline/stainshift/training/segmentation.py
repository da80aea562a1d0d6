"""The recipe of the U-Net that learns from normalised images (second paper, section IV-C)."""

from torch import Tensor

from stainshift.training import unet
from stainshift.training.augment import draw_orientations, turn_and_flip
from stainshift.training.recipe import Batch


class Training(unet.Training):
    def draw(self, step: int) -> Batch:
        """Changes of colour would hide the effect under test."""
        return draw_orientations(self.settings.batch_size)

    def augmented(self, batch: Batch) -> tuple[Tensor, Tensor]:
        turned = turn_and_flip(batch["stored"], batch)
        return turned[:, :3] / 255, turned[:, 3].long()
