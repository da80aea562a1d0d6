"""Synthetic slides of any size, written quickly by repeating encoded tiles."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import imagecodecs
import numpy as np
import shapely
import tifffile
from PIL import Image
from scipy import ndimage

TILE_PX = 512
GLASS_SHARE = 0.1
"""Of the width, at the left."""


def _grain(seed: int) -> Image.Image:
    noise = np.random.default_rng(seed).standard_normal((TILE_PX, TILE_PX))
    grain = ndimage.gaussian_filter(noise, 12, mode="wrap")
    tissue = np.clip((1 + 0.15 * grain / grain.std())[..., None] * (190, 120, 170), 0, 255)
    return Image.fromarray(tissue.astype(np.uint8))


def _tiles(picture: Image.Image, width: int, height: int) -> Iterator[bytes]:
    """Yield, row by row, the encoded tiles of a level that repeats the picture."""
    pixels, glass = (
        np.asarray(picture),
        imagecodecs.jpeg8_encode(np.full((TILE_PX, TILE_PX, 3), 242, np.uint8)),
    )

    @cache
    def encoded(x: int, y: int) -> bytes:
        rows, columns = ((start + np.arange(TILE_PX)) % picture.width for start in (y, x))
        return imagecodecs.jpeg8_encode(pixels[np.ix_(rows, columns)], level=70)

    for y in range(0, height, TILE_PX):
        for x in range(0, width, TILE_PX):
            yield (
                glass if x + TILE_PX < GLASS_SHARE * width else encoded(x % picture.width, y % picture.width)
            )


def write_slide(
    path: Path, width: int, height: int, *, mpp: float, seed: int, picture: Image.Image | None = None
) -> None:
    """Write a JPEG pyramid with downsamples 1, 4 and 16, as Aperio's. `picture` must be square."""
    picture = picture or _grain(seed)
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for factor in (1, 4, 16):
            tiff.write(
                _tiles(picture.reduce(factor), width // factor, height // factor),
                shape=(height // factor, width // factor, 3),
                dtype="uint8",
                tile=(TILE_PX, TILE_PX),
                compression="jpeg",
                photometric="rgb",
                subfiletype=int(factor > 1),
                resolution=(1e4 / mpp / factor,) * 2,
                resolutionunit="centimeter",
                metadata=None,
            )


def write_outlines(path: Path, width: int, height: int, *, count: int, radius_px: float) -> None:
    """Circles of 128 points, at random on the tissue."""
    low, high = (GLASS_SHARE * width + radius_px, radius_px), (width - radius_px, height - radius_px)
    centres = shapely.points(np.random.default_rng(0).uniform(low, high, (count, 2)))
    outlines = shapely.buffer(centres, radius_px, quad_segs=32)
    path.write_text(json.dumps([{"type": "Feature", "geometry": o.__geo_interface__} for o in outlines]))
