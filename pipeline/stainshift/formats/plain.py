"""PNG, JPEG, BMP and untiled TIFF, through libvips."""

from pathlib import Path

import numpy as np
import pyvips
from PIL import Image

from stainshift.core.errors import Problem
from stainshift.formats.pyramid import FLUORESCENCE, Pixels, Pyramid, as_rgb

DEFAULT_PER_MM = 2.84
"""libvips gives 72 dpi or less for a file that states no resolution."""

# libvips caches by file name, and would go on showing a file that has been replaced.
pyvips.cache_set_max(0)


def open_plain(path: Path) -> pyvips.Image:
    if path.suffix.lower() == ".bmp":  # libvips has no reader of its own for these.
        with Image.open(path) as bitmap:
            return pyvips.Image.new_from_array(np.asarray(bitmap.convert("RGB")), interpretation="srgb")
    # libjpeg only warns of corrupt data, whereas libtiff also warns of harmless tags.
    strictness = "warning" if path.suffix.lower() in (".jpg", ".jpeg") else "error"
    return pyvips.Image.new_from_file(str(path), fail_on=strictness)


def orientation_of(image: pyvips.Image) -> int:
    return int(image.get("orientation")) if image.get_typeof("orientation") else 1


class PlainPyramid(Pyramid):
    def __init__(self, path: Path) -> None:
        self.image = open_plain(path)
        if self.image.interpretation == "cmyk" or self.image.format not in ("uchar", "ushort"):
            kind = "CMYK" if self.image.interpretation == "cmyk" else self.image.format
            raise Problem(f"{path.name} holds {kind} pixels. Export it as 8-bit or 16-bit RGB.")
        if self.image.bands > 4:
            raise Problem(f"{path.name} has {self.image.bands} channels. {FLUORESCENCE}")
        super().__init__([(self.image.width, self.image.height)])
        per_mm = self.image.xres, self.image.yres
        self.mpp = (1000 / per_mm[0], 1000 / per_mm[1]) if min(per_mm) > DEFAULT_PER_MM else None
        self.orientation = orientation_of(self.image)
        self.bits = 16 if self.image.format == "ushort" else 8

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        fetched = pyvips.Region.new(self.image).fetch(x, y, width, height)
        depth = np.uint16 if self.image.format == "ushort" else np.uint8
        return as_rgb(np.frombuffer(fetched, depth).reshape(height, width, -1).copy())
