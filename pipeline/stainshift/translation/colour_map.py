"""Translators that map each pixel alone."""

from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from stainshift.config.method import MethodSettings
from stainshift.formats.pyramid import Pixels
from stainshift.networks.colour import to_grey
from stainshift.translation.interface import Translator, WindowTranslator

TABLE_FROM_PX = 512
KNOWN = 256**3


def _packed(rgb: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Return one number per pixel, read as four bytes from every third, in the type that indexes quickest."""
    overlapping = np.ndarray(rgb.size // 3, "<u4", np.append(rgb, np.uint8(0)), strides=3)
    return np.bitwise_and(overlapping, KNOWN - 1, dtype=np.intp)


def _unpacked(codes: NDArray[np.uint32]) -> Pixels:
    """Return (N, 3) pixels. Copying one channel at a time is several times as quick as copying all."""
    return np.stack([codes.view(np.uint8)[channel::4] for channel in range(3)], axis=1)


class ColourMap(WindowTranslator):
    """A translator whose window is one pixel, so that it has no seams."""

    def seamless(self, size_px: int) -> Translator:
        if size_px < TABLE_FROM_PX:
            return self
        return ColourTable(1, self.apply, unfitted=self.unfitted, whitened=self.whitened)


class ColourTable(WindowTranslator):
    """Computes each colour once, since a slide has far fewer colours than pixels."""

    @cached_property
    def table(self) -> NDArray[np.uint32]:
        """By packed colour: the translated one, with a fourth byte that is set once it is known."""
        return np.zeros(256**3, "<u4")

    def look_up(self, pixels: Pixels) -> Pixels:
        """Return the translation of (..., 3) pixels."""
        codes = _packed(pixels)
        found = self.table.take(codes)
        if not found.min(initial=KNOWN):
            new = np.flatnonzero(found == 0)
            made = super().__call__(torch.from_numpy(pixels.reshape(-1, 3)[new, :, None, None]))
            self.table[codes[new]] = found[new] = _packed(made.numpy()) | KNOWN
        return _unpacked(found).reshape(pixels.shape)

    def __call__(self, images: Tensor) -> Tensor:
        if not images.is_cpu:
            return super().__call__(images)
        return torch.from_numpy(self.look_up(images.movedim(1, -1).numpy())).movedim(-1, 1)


def load_greyscale(
    settings: MethodSettings, weights: Path, destination: int, device: torch.device
) -> Translator:
    return ColourMap(1, lambda rgb: to_grey(rgb).expand(-1, 3, -1, -1))
