"""Synthetic slides of any size, written quickly by repeating one encoded tile."""

import json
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


def write_slide(path: Path, width: int, height: int, *, mpp: float, seed: int) -> None:
    """A JPEG pyramid with downsamples 1, 4 and 16, as Aperio's."""
    noise = np.random.default_rng(seed).standard_normal((TILE_PX, TILE_PX))
    grain = ndimage.gaussian_filter(noise, 12, mode="wrap")
    tissue = np.clip((1 + 0.15 * grain / grain.std())[..., None] * (190, 120, 170), 0, 255).astype(np.uint8)
    glass = imagecodecs.jpeg8_encode(np.full_like(tissue, 242))
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for factor in (1, 4, 16):
            small = np.asarray(Image.fromarray(tissue).reduce(factor))
            tile = imagecodecs.jpeg8_encode(np.tile(small, (factor, factor, 1)), level=70)
            rows, columns = range(0, height // factor, TILE_PX), range(0, width // factor, TILE_PX)
            tiff.write(
                (
                    glass if (x + TILE_PX) * factor < GLASS_SHARE * width else tile
                    for _ in rows
                    for x in columns
                ),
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
