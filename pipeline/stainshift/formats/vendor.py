"""The scanners' own formats, through OpenSlide."""

from pathlib import Path

import numpy as np
import openslide
from numpy.typing import NDArray

from stainshift.formats.pyramid import Pixels, Pyramid, as_rgb


class VendorPyramid(Pyramid):
    def __init__(self, path: Path) -> None:
        self.slide = openslide.OpenSlide(path)
        super().__init__(list(self.slide.level_dimensions))
        stated = self.slide.properties
        x, y = (stated.get(f"openslide.mpp-{axis}") for axis in "xy")
        self.mpp = (float(x), float(y)) if x and y else None
        if "openslide.bounds-x" in stated:
            left, top, width, height = (
                stated[f"openslide.bounds-{n}"] for n in ("x", "y", "width", "height")
            )
            self.bounds = int(left), int(top), int(width), int(height)
        self.bits = 16 if stated.get("zeiss.Information.Image.PixelType") == "Bgr48" else 8

    def rgba(self, level: int, x: int, y: int, width: int, height: int) -> NDArray[np.uint8]:
        factor = self.slide.level_downsamples[level]
        corner = round(x * factor), round(y * factor)
        return np.asarray(self.slide.read_region(corner, level, (width, height)))

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        return as_rgb(self.rgba(level, x, y, width, height))
