"""A translator that reads its answer from an image which another tool has translated."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from stainshift.config.outside import ImagesSettings
from stainshift.core.errors import Problem
from stainshift.slides.slide import View, Window
from stainshift.slides.stretched import StretchedView
from stainshift.translation.interface import Place, SlideInfo, Translator


@dataclass
class GivenImages(Translator):
    view: View | StretchedView | None = None
    window_px: int = 1

    def for_slide(self, slide: SlideInfo) -> Translator:
        if slide.translated is None:
            raise Problem("This model stands for images that another tool made. It cannot translate others.")
        return GivenImages(slide.translated)

    def translate(self, images: Tensor, places: Sequence[Place]) -> Tensor:
        assert self.view is not None
        found = [self.view.read(Window(x, y, images.shape[3], images.shape[2])) for x, y in places]
        return torch.tensor(np.stack(found), device=images.device).permute(0, 3, 1, 2)


def load(settings: ImagesSettings, weights: Path, destination: int, device: torch.device) -> Translator:
    return GivenImages()
