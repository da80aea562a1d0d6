"""Registering a method, and what a translator is told."""

import numpy as np
import pytest
import torch

from lab import CPU
from pictures import tissue, write_tiff
from red import PADDED, RedIsObject
from stainshift.config import registry
from stainshift.config.methods.stainnet import StainNetSettings
from stainshift.segmentation.tiling import segment_area
from stainshift.slides.slide import Slide, Window
from stainshift.slides.tissue.mask import Tissue
from stainshift.translation.interface import Translator
from stainshift.translation.whole_slide import for_blocks, translated_blocks


class Rereading(Translator):
    """Ignores the pixels that it is given, and inverts those that it finds at their place in the file."""

    window_px = 24

    def __init__(self, view=None):
        self.view = view

    def seamless(self, size_px):
        whole = Rereading(self.view)
        whole.window_px = size_px
        return whole

    def translate(self, images, places):
        found = [self.view.read(Window(x, y, *images.shape[2:])) for x, y in places]
        return 255 - torch.tensor(np.stack(found)).permute(0, 3, 1, 2)


def test_two_kinds_cannot_share_a_name():
    class Other(StainNetSettings):
        pass

    registry.model_kinds()
    with pytest.raises(ValueError, match="Two classes"):
        registry.register(Other)


def test_tiles_and_whole_slides_are_translated_at_their_places(tmp_path):
    view = Slide(write_tiff(tmp_path / "a.tif", [tissue(100, 120)]), 1).at(1)
    area = Window(10, 20, 70, 50)
    seen, _ = segment_area(view, area, [RedIsObject(PADDED)], Rereading(view))
    np.testing.assert_array_equal(seen, 255 - view.read(area))
    block, translator = Window(64, 0, 64, 64), for_blocks(Rereading(view), 64)
    (made,) = translated_blocks(view, Tissue.everywhere(view), translator, [block], CPU)
    np.testing.assert_array_equal(made, 255 - view.read(block))
