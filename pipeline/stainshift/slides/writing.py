"""Writing a slide as a tiled pyramid, and outlines as QuPath's GeoJSON."""

import json
import struct
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import IO, Any, NamedTuple

import imagecodecs
import numpy as np
import shapely
import simplejpeg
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


class Compression(NamedTuple):
    """How a pyramid's tiles are stored."""

    jpeg_quality: int | None = None
    """Without it, they are lossless."""
    deflate_level: int = 1
    """On scanned tissue, higher levels take a third longer and save nothing."""

    def encode(self, tile: Pixels) -> bytes:
        if self.jpeg_quality:
            return simplejpeg.encode_jpeg(tile, self.jpeg_quality, colorsubsampling="444", fastdct=False)
        differences = np.empty_like(tile)  # TIFF's horizontal predictor.
        differences[:, 0] = tile[:, 0]
        np.subtract(tile[:, 1:], tile[:, :-1], out=differences[:, 1:])
        return bytes(imagecodecs.deflate_encode(differences.tobytes(), self.deflate_level))

    @property
    def tags(self) -> dict[str, Any]:
        if self.jpeg_quality:
            return {"photometric": "ycbcr", "compression": "jpeg", "subsampling": (1, 1)}
        return {"photometric": "rgb", "compression": "zlib", "predictor": True}


LOSSLESS = Compression()


def _encoded_and_halved(
    tile: Pixels, *, tile_px: int, stored_px: int, compression: Compression
) -> tuple[bytes, bytes]:
    """Return a tile as it is stored, and its pixels at half the size."""
    if tile.shape[:2] != (tile_px, tile_px):
        tile = np.pad(tile, ((0, tile_px - tile.shape[0]), (0, tile_px - tile.shape[1]), (0, 0)), "edge")
    stored = compression.encode(np.ascontiguousarray(tile[:stored_px, :stored_px]))
    return stored, Image.fromarray(tile).reduce(2).tobytes()


def _noting_halves(tiles: Iterable[tuple[bytes, bytes]], scratch: IO[bytes]) -> Iterator[bytes]:
    for stored, halved in tiles:
        scratch.write(halved)
        yield stored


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
    mpp: float | None,
    ome: bool = True,
    compression: Compression = LOSSLESS,
    icc_profile: bytes | None = None,
    spread: Callable[..., Iterable[Any]] = map,
) -> None:
    """Write an OME-TIFF from square tiles, row by row. Each level waits on the disk, not in memory.

    OpenSlide looks for the reduced levels among the pages. Bio-Formats, with which QuPath opens the file,
    looks for them among the SubIFDs of an OME-TIFF. So each level is stored once, and listed in both ways.
    Without `ome`, it is a plain TIFF with a page for each level. `spread` is a `map` that may use threads.
    """
    levels = max(1, (max(width, height) // SMALLEST_LEVEL_PX).bit_length())
    pixel_size = {"PhysicalSizeX": mpp, "PhysicalSizeY": mpp} if mpp else {}
    # A random UUID would give the same pixels other bytes on every run.
    described = {"axes": "YXS", **pixel_size, "UUID": str(uuid.UUID(int=0))}
    with replacing(path) as unfinished:
        with tifffile.TiffWriter(unfinished, bigtiff=True, ome=ome) as tiff:
            for level in range(levels):
                scratch = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115
                # libvips refuses tiles that are far larger than their level, which then is a single tile.
                stored_px = min(tile_px, -(-max(width, height) // SMALLEST_TILE_PX) * SMALLEST_TILE_PX)
                encode = partial(
                    _encoded_and_halved, tile_px=tile_px, stored_px=stored_px, compression=compression
                )
                tiff.write(
                    _noting_halves(spread(encode, tiles), scratch),
                    shape=(height, width, 3),
                    dtype=np.uint8,
                    tile=(stored_px, stored_px),
                    subifds=levels - 1 if ome and not level else None,
                    subfiletype=int(level > 0),
                    resolution=(1e4 / mpp / 2**level,) * 2 if mpp else None,
                    resolutionunit="centimeter" if mpp else None,
                    iccprofile=None if level else icc_profile,
                    software=MAKER,
                    metadata=described if ome and not level else None,
                    **compression.tags,
                )
                tiles = _joined(scratch, tile_px, -(-height // tile_px), -(-width // tile_px))
                width, height = -(-width // 2), -(-height // 2)
            scratch.close()
        if ome:
            _list_levels_as_pages(unfinished)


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
