"""What every reader gives: an image as levels of falling size, in 8-bit RGB.

Pixels are taken as stored: neither an ICC profile nor an EXIF rotation is applied.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import openslide
import pyvips
from numpy.typing import NDArray
from PIL.Image import DecompressionBombError

from stainshift.core.errors import Problem
from stainshift.formats.levels import Size, downsample_by_size

Pixels = NDArray[np.uint8]
READ_ERRORS = (
    openslide.OpenSlideError,
    pyvips.Error,
    DecompressionBombError,
    OSError,
    RuntimeError,
    ValueError,
)
FLUORESCENCE = "It looks like fluorescence. Only brightfield images can be used."


class Pyramid(ABC):
    mpp: tuple[float, float] | None = None
    """The pixel size across and down, as the file states it."""
    bounds: tuple[int, int, int, int] | None = None
    """Left, top, width and height of the scanned part, where the file names one."""
    bounds_are_disputed = False
    """Whether viewers disagree on using the bounds, as for a plain TIFF with missing tiles."""
    orientation = 1
    bits = 8
    """The depth of the stored samples, whose full range is scaled to 8 bits."""

    def __init__(self, sizes: list[Size]) -> None:
        self.sizes = sizes
        self.downsamples = [downsample_by_size(sizes[0], size) for size in sizes]
        self.fixes: list[set[str]] = [set() for _ in sizes]
        """For each level, the words for `Facts.image_reading`. They enter keys, so none may ever change."""

    @abstractmethod
    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        """Return (height, width, 3) RGB in the level's own pixels. What was not scanned is white."""


class ArrayPyramid(Pyramid):
    """An image in memory."""

    def __init__(self, pixels: Pixels) -> None:
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
            raise Problem(f"An image is an (H, W, 3) array of uint8, not {pixels.shape} of {pixels.dtype}.")
        super().__init__([(pixels.shape[1], pixels.shape[0])])
        self.pixels = pixels

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        return np.ascontiguousarray(self.pixels[y : y + height, x : x + width])


def as_rgb(pixels: NDArray[Any], bits: int = 16) -> Pixels:
    """Return grey or RGB, with or without alpha, as 8-bit RGB on white. `bits` are those in use of uint16."""
    if pixels.dtype == np.uint16:
        pixels = np.rint(pixels / ((2**bits - 1) / 255)).clip(max=255).astype(np.uint8)
    if pixels.shape[2] in (2, 4):
        colour, alpha = pixels[..., :-1], pixels[..., -1:]
        opaque = alpha.min() == 255
        pixels = colour if opaque else np.rint(255 - (255 - colour) * (alpha / 255)).astype(np.uint8)
    return np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else pixels
