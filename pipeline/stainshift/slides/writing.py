"""Writing a slide as a tiled pyramid, and outlines as QuPath's GeoJSON."""

import json
import struct
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import IO, Any

import numpy as np
import shapely
import tifffile
from PIL import Image
from shapely.geometry.base import BaseGeometry

from stainshift.core.files import replacing, write_text
from stainshift.formats.pyramid import Pixels

SMALLEST_LEVEL_PX = 128
SMALLEST_TILE_PX = 256
MAKER = "stainshift"
CLASS_COLOURS = (
    (0, 158, 115),
    (230, 159, 0),
    (86, 180, 233),
    (240, 228, 66),
    (213, 94, 0),
    (204, 121, 167),
    (0, 114, 178),
)
"""Those of Okabe and Ito, which colour-blind readers can tell apart."""


def _halving(tiles: Iterable[Pixels], scratch: IO[bytes], tile_px: int) -> Iterator[Pixels]:
    """Pass the tiles on, and note each at half its size."""
    for tile in tiles:
        filled = np.pad(tile, ((0, tile_px - tile.shape[0]), (0, tile_px - tile.shape[1]), (0, 0)), "edge")
        scratch.write(Image.fromarray(filled).reduce(2).tobytes())
        yield filled


def _cropped(tiles: Iterable[Pixels], size_px: int) -> Iterator[Pixels]:
    return (tile[:size_px, :size_px] for tile in tiles)


def _joined(scratch: IO[bytes], tile_px: int, down: int, across: int) -> Iterator[Pixels]:
    """The next level's tiles, each from four of those that were noted."""
    half = tile_px // 2

    def quarter(row: int, column: int) -> Pixels:
        scratch.seek((min(row, down - 1) * across + min(column, across - 1)) * half * half * 3)
        return np.frombuffer(scratch.read(half * half * 3), np.uint8).reshape(half, half, 3)

    with scratch:
        for row, column in product(range(0, down, 2), range(0, across, 2)):
            yield np.vstack([np.hstack([quarter(r, column), quarter(r, column + 1)]) for r in (row, row + 1)])


def _list_levels_as_pages(path: Path) -> None:
    """Let the first page's SubIFDs, which are chained to each other, also follow it as pages."""
    with tifffile.TiffFile(path, mode="r+") as tiff:
        if levels := tiff.pages.first.subifds:
            tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
            tiff.filehandle.write(struct.pack(tiff.tiff.offsetformat, levels[0]))


def write_pyramid(
    path: Path,
    tiles: Iterable[Pixels],
    *,
    tile_px: int,
    width: int,
    height: int,
    mpp: float,
    ome: bool = True,
) -> None:
    """Write a lossless OME-TIFF from square tiles, row by row. Each level waits on the disk, not in memory.

    OpenSlide looks for the reduced levels among the pages. Bio-Formats, with which QuPath opens the file,
    looks for them among the SubIFDs of an OME-TIFF. So each level is stored once, and listed in both ways.
    Without `ome`, it is a plain TIFF with a page for each level.
    """
    levels = max(1, (max(width, height) // SMALLEST_LEVEL_PX).bit_length())
    # A random UUID would give the same pixels other bytes on every run.
    described = {"axes": "YXS", "PhysicalSizeX": mpp, "PhysicalSizeY": mpp, "UUID": str(uuid.UUID(int=0))}
    with replacing(path) as partial:
        with tifffile.TiffWriter(partial, bigtiff=True, ome=ome) as tiff:
            for level in range(levels):
                scratch = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115
                # libvips refuses tiles that are far larger than their level, which then is a single tile.
                stored_px = min(tile_px, -(-max(width, height) // SMALLEST_TILE_PX) * SMALLEST_TILE_PX)
                tiff.write(
                    _cropped(_halving(tiles, scratch, tile_px), stored_px),
                    shape=(height, width, 3),
                    dtype=np.uint8,
                    tile=(stored_px, stored_px),
                    photometric="rgb",
                    compression="zlib",
                    predictor=True,
                    subifds=levels - 1 if ome and not level else None,
                    subfiletype=int(level > 0),
                    resolution=(1e4 / mpp / 2**level,) * 2,
                    resolutionunit="centimeter",
                    software=MAKER,
                    metadata=described if ome and not level else None,
                    maxworkers=1,
                )
                tiles = _joined(scratch, tile_px, -(-height // tile_px), -(-width // tile_px))
                width, height = -(-width // 2), -(-height // 2)
            scratch.close()
        if ome:
            _list_levels_as_pages(partial)


def feature(
    shape: BaseGeometry, label: str, colour: Sequence[int] = (), measurements: dict[str, float] | None = None
) -> dict[str, Any]:
    """Coordinates are full-resolution pixels, from the corner of the slide's scanned part.

    QuPath refuses a class that has a name and no colour.
    """
    classification = {"name": label} | ({"color": [*colour]} if colour else {})
    properties: dict[str, Any] = {"objectType": "annotation", "classification": classification}
    properties |= {"measurements": measurements} if measurements else {}
    geometry = shapely.geometry.mapping(shapely.orient_polygons(shape))
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def write_features(path: Path, features: Iterable[dict[str, Any]], **members: Any) -> None:
    """One feature at a time, since its coordinates take far more memory than its text."""
    start = json.dumps({"maker": MAKER, "type": "FeatureCollection", **members}).removesuffix("}")
    write_text(path, f'{start}, "features": [{", ".join(map(json.dumps, features))}]}}')
