"""Opening an image file with the library that reads it correctly.

Pixels are taken as stored: neither an ICC profile nor an EXIF rotation is applied.
"""

from pathlib import Path
from typing import Any, Protocol

import numpy as np
import openslide
import pyvips
import tifffile
from defusedxml import ElementTree
from numpy.typing import NDArray
from PIL import Image

from stainshift.slides.tiff_tiles import TiffTiles, is_colour_jpeg
from stainshift.study.base import Problem

Pixels = NDArray[np.uint8]
Size = tuple[int, int]
READ_ERRORS = (openslide.OpenSlideError, pyvips.Error, OSError, RuntimeError, ValueError)
MICROMETRES = {"nm": 1e-3, "µm": 1, "um": 1, "mm": 1e3, "cm": 1e4, "m": 1e6}
DEFAULT_PER_MM = 2.84
"""libvips gives 72 dpi or less for a file that states no resolution."""
FLUORESCENCE = "It looks like fluorescence. Only brightfield images can be used."

# libvips caches by file name, and would go on showing a file that has been replaced.
pyvips.cache_set_max(0)


class Pyramid(Protocol):
    """An image as levels of falling size."""

    sizes: list[Size]
    mpp: tuple[float, float] | None
    """Across and down, as the file states them."""
    bounds: tuple[int, int, int, int] | None
    """Left, top, width and height of the scanned part, where the file names one."""
    bounds_are_disputed: bool
    """Whether viewers disagree on using them, as for a plain TIFF with missing tiles."""
    orientation: int

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        """(height, width, 3) RGB in the level's own pixels. What was not scanned is white."""


def as_rgb(pixels: NDArray[Any]) -> Pixels:
    """Grey or RGB of 8 or 16 bits, with or without alpha, as 8-bit RGB on white."""
    if pixels.dtype == np.uint16:
        pixels = np.rint(pixels / 257).astype(np.uint8)
    if pixels.shape[2] in (2, 4):
        colour, alpha = pixels[..., :-1], pixels[..., -1:]
        opaque = alpha.min() == 255
        pixels = colour if opaque else np.rint(255 - (255 - colour) * (alpha / 255)).astype(np.uint8)
    return np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else pixels


class VendorPyramid:
    """Whatever OpenSlide opens. Plain JPEG tiles are read directly, which is three times as quick."""

    orientation = 1

    def __init__(self, path: Path) -> None:
        self.slide = openslide.OpenSlide(path)
        self.sizes = list(self.slide.level_dimensions)
        stated = self.slide.properties
        x, y = (stated.get(f"openslide.mpp-{axis}") for axis in "xy")
        self.mpp = (float(x), float(y)) if x and y else None
        self.bounds: tuple[int, int, int, int] | None = None
        self.bounds_are_disputed = stated["openslide.vendor"] == "generic-tiff"  # New in OpenSlide 4.0.1.
        if "openslide.bounds-x" in stated:
            left, top, width, height = (
                stated[f"openslide.bounds-{n}"] for n in ("x", "y", "width", "height")
            )
            self.bounds = int(left), int(top), int(width), int(height)
        self.tiles: dict[Size, TiffTiles] = {}
        if stated["openslide.vendor"] in ("aperio", "generic-tiff"):
            self.file = tifffile.TiffFile(path)
            for page in (page.aspage() for page in self.file.pages):
                if page.is_tiled and is_colour_jpeg(page) and page.tags.valueof("Orientation", 1) == 1:
                    self.tiles.setdefault((page.imagewidth, page.imagelength), TiffTiles(page))

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        if tiles := self.tiles.get(self.sizes[level]):
            return tiles.region(x, y, width, height)
        factor = self.slide.level_downsamples[level]
        corner = round(x * factor), round(y * factor)
        return as_rgb(np.asarray(self.slide.read_region(corner, level, (width, height))))


def open_plain(path: Path) -> pyvips.Image:
    if path.suffix.lower() == ".bmp":  # libvips has no reader of its own for these.
        with Image.open(path) as bitmap:
            return pyvips.Image.new_from_array(np.asarray(bitmap.convert("RGB")), interpretation="srgb")
    # libjpeg only warns of corrupt data, whereas libtiff also warns of harmless tags.
    strictness = "warning" if path.suffix.lower() in (".jpg", ".jpeg") else "error"
    return pyvips.Image.new_from_file(str(path), fail_on=strictness)


def orientation_of(image: pyvips.Image) -> int:
    return int(image.get("orientation")) if image.get_typeof("orientation") else 1


class PlainPyramid:
    """PNG, JPEG, BMP and untiled TIFF, through libvips."""

    bounds: tuple[int, int, int, int] | None = None
    bounds_are_disputed = False

    def __init__(self, path: Path) -> None:
        self.image = open_plain(path)
        if self.image.interpretation == "cmyk" or self.image.format not in ("uchar", "ushort"):
            kind = "CMYK" if self.image.interpretation == "cmyk" else self.image.format
            raise Problem(f"{path.name} holds {kind} pixels. Export it as 8-bit or 16-bit RGB.")
        if self.image.bands > 4:
            raise Problem(f"{path.name} has {self.image.bands} channels. {FLUORESCENCE}")
        self.sizes = [(self.image.width, self.image.height)]
        per_mm = self.image.xres, self.image.yres
        self.mpp = (1000 / per_mm[0], 1000 / per_mm[1]) if min(per_mm) > DEFAULT_PER_MM else None
        self.orientation = orientation_of(self.image)

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        fetched = pyvips.Region.new(self.image).fetch(x, y, width, height)
        depth = np.uint16 if self.image.format == "ushort" else np.uint8
        return as_rgb(np.frombuffer(fetched, depth).reshape(height, width, -1).copy())


class OmePyramid:
    """OME-TIFF through tifffile: libvips gives false colours on those that Bio-Formats writes as JPEG."""

    bounds: tuple[int, int, int, int] | None = None
    bounds_are_disputed = False
    orientation = 1

    def __init__(self, path: Path) -> None:
        self.file = tifffile.TiffFile(path)
        images = self.file.series
        index = max(range(len(images)), key=lambda i: images[i].size)
        pages = [level.keyframe for level in images[index].levels]
        first, self.tiles = pages[0], [TiffTiles(page) for page in pages]
        if first.dtype not in (np.uint8, np.uint16) or first.photometric not in (1, 2, 6):
            raise Problem(f"{path.name} is neither grey nor RGB of 8 or 16 bits. Export it as RGB.")
        self.sizes = [(page.imagewidth, page.imagelength) for page in pages]
        stated = ElementTree.fromstring(self.file.ome_metadata).findall(".//{*}Pixels")[index].attrib
        x, y = (
            float(stated.get(f"PhysicalSize{axis}", 0))
            * MICROMETRES.get(stated.get(f"PhysicalSize{axis}Unit", "µm"), 0)
            for axis in "XY"
        )
        self.mpp = (x, y) if x and y else None

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        return as_rgb(self.tiles[level].region(x, y, width, height))


def _require_one_plane(path: Path, tiff: tifffile.TiffFile) -> None:
    """Other readers would take the first plane for the whole image."""
    image = max(tiff.series, key=lambda series: series.size)
    if channels := image.sizes.get("channel"):
        raise Problem(
            f"{path.name} has {channels} separate channels. {FLUORESCENCE} If it is one, export it as RGB."
        )
    if set(image.axes) - set("YXS"):
        raise Problem(f"{path.name} is a stack ({image.axes}). Export one plane of it.")


def _inspect_tiff(path: Path) -> bool:
    """Whether this is an OME-TIFF. A TIFF that ends before its data does, or is a stack, is refused."""
    truncated = Problem(f"{path.name} is truncated: it ends before its data does. Copy it again.")
    with path.open("rb") as file:
        if file.read(4) not in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            return False
    try:
        with tifffile.TiffFile(path) as tiff:
            pages = list(tiff.pages)
            ends = [
                max(map(sum, zip(p.dataoffsets, p.databytecounts, strict=False)), default=0) for p in pages
            ]
            tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
            broken_chain = any(tiff.filehandle.read(tiff.tiff.offsetsize)) and not tiff.is_ndpi
            if not pages or broken_chain or max(ends) > tiff.filehandle.size:
                raise truncated
            if tiff.is_ome or tiff.is_imagej or tiff.is_qpi or tiff.is_shaped:
                _require_one_plane(path, tiff)
            return bool(tiff.is_ome)
    except (tifffile.TiffFileError, IndexError):
        raise truncated from None


def open_pyramid(path: Path) -> Pyramid:
    if path.suffix.lower() == ".mrxs" and not (path.with_suffix("") / "Slidedat.ini").is_file():
        raise Problem(f"{path.name} lacks its data folder '{path.stem}'. Copy that folder beside it.")
    try:
        if _inspect_tiff(path):
            return OmePyramid(path)
        return VendorPyramid(path) if openslide.OpenSlide.detect_format(path) else PlainPyramid(path)
    except (*READ_ERRORS, Image.DecompressionBombError) as error:
        raise Problem(
            f"{path.name} is truncated, corrupt or not an image in a known format ({one_line(error)}). "
            "Copy it again, or convert it to OME-TIFF."
        ) from None


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())
