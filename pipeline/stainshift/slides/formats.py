"""The readers of image files: one `Pyramid` each for OpenSlide, libvips and tifffile.

Pixels are taken as stored: neither an ICC profile nor an EXIF rotation is applied.
"""

from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import openslide
import pyvips
import tifffile
from numpy.typing import NDArray
from PIL import Image

from stainshift.cohort import dicom
from stainshift.core.errors import Problem
from stainshift.slides.colours import from_ycbcr, jpeg_colours, shows_glass, unused_bits
from stainshift.slides.levels import Level, Size, downsample_by_size, downsamples
from stainshift.slides.tiff_scenes import FLUORESCENCE, Scene, level_of, size_of
from stainshift.slides.tiff_tiles import TiffTiles, is_colour_jpeg, is_raw_ycbcr, sign_of_wrong_tag

Pixels = NDArray[np.uint8]
READ_ERRORS = (openslide.OpenSlideError, pyvips.Error, OSError, RuntimeError, ValueError)
DEFAULT_PER_MM = 2.84
"""libvips gives 72 dpi or less for a file that states no resolution."""
SAMPLED_PX = 32
JPEG_2000_START, CODING_STYLE = b"\xff\x4f\xff\x51", b"\xff\x52"

# libvips caches by file name, and would go on showing a file that has been replaced.
pyvips.cache_set_max(0)


class Pyramid(Protocol):
    """An image as levels of falling size."""

    sizes: list[Size]
    downsamples: list[float]
    fixes: list[set[str]]
    """For each level, the words for `Facts.image_reading`. They enter keys, so none may ever change."""
    mpp: tuple[float, float] | None
    """The pixel size across and down, as the file states it."""
    bounds: tuple[int, int, int, int] | None
    """Left, top, width and height of the scanned part, where the file names one."""
    bounds_are_disputed: bool
    """Whether viewers disagree on using the bounds, as for a plain TIFF with missing tiles."""
    orientation: int
    bits: int
    """The depth of the stored samples, whose full range is scaled to 8 bits."""

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        """(height, width, 3) RGB in the level's own pixels. What was not scanned is white."""


def sample_of(pyramid: Pyramid, level: int, grid: int = 5) -> Pixels:
    """Return (N, 3) pixels from a grid of windows, without the white or black of what was not scanned."""
    width, height = (min(SAMPLED_PX, px) for px in pyramid.sizes[level])
    places = (np.arange(grid) + 0.5) / grid
    xs, ys = ((places * px).astype(int) for px in np.subtract(pyramid.sizes[level], (width, height)))
    windows = [np.empty((0, 3), np.uint8)]
    for y, x in product(np.unique(ys).tolist(), np.unique(xs).tolist()):
        with suppress(*READ_ERRORS):  # A corrupt tile is reported where it is needed.
            windows.append(pyramid.region(level, x, y, width, height).reshape(-1, 3))
    pixels = np.concatenate(windows)
    return pixels[(pixels.min(axis=1) < 255) & (pixels.max(axis=1) > 0)]


def used_bits(pyramid: Pyramid) -> int:
    """Return how many bits the brightest parts of the image need."""
    return pyramid.bits - unused_bits(sample_of(pyramid, len(pyramid.sizes) - 1, grid=12))


def as_rgb(pixels: NDArray[Any], bits: int = 16) -> Pixels:
    """Return grey or RGB, with or without alpha, as 8-bit RGB on white. `bits` are those in use of uint16."""
    if pixels.dtype == np.uint16:
        pixels = np.rint(pixels / ((2**bits - 1) / 255)).clip(max=255).astype(np.uint8)
    if pixels.shape[2] in (2, 4):
        colour, alpha = pixels[..., :-1], pixels[..., -1:]
        opaque = alpha.min() == 255
        pixels = colour if opaque else np.rint(255 - (255 - colour) * (alpha / 255)).astype(np.uint8)
    return np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else pixels


def _colour_fixes(page: tifffile.TiffPage) -> set[str]:
    """The fixes for a page that `TiffTiles` decodes. A marker needs none: libjpeg heeds it."""
    is_unmarked = page.photometric == 2 and sign_of_wrong_tag(page) in ("subsampling", "tables")
    return {"ycbcr"} if is_raw_ycbcr(page) or is_unmarked else set()


def _decoded_space(header: dicom.Header) -> str:
    """Return how OpenSlide mistakes the frames of a DICOM file, if their header contradicts the file's.

    It converts JPEG frames only if the file says YBR, and JPEG 2000 frames only if they say so themselves.
    """
    frame, says_ybr = header.first_frame, header.photometric.startswith("YBR")
    if frame.startswith(JPEG_2000_START):
        has_transform = any(frame.partition(CODING_STYLE)[2][6:7])
        return "YCbCr" if says_ybr and not has_transform else ""
    space = jpeg_colours(frame).space
    return space if (space == "YCbCr") != says_ybr else ""


def wrong_colour_space(name: str) -> Problem:
    return Problem(
        f"{name} is not in the colour space that it states: its RGB and YCbCr are mixed up, which gives "
        "false colours. Use the scanner's own file, or convert that again with another program."
    )


class ArrayPyramid:
    """An image in memory."""

    mpp: tuple[float, float] | None = None
    bounds: tuple[int, int, int, int] | None = None
    bounds_are_disputed, orientation, bits = False, 1, 8

    def __init__(self, pixels: Pixels) -> None:
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
            raise Problem(f"An image is an (H, W, 3) array of uint8, not {pixels.shape} of {pixels.dtype}.")
        self.pixels, self.sizes, self.downsamples = pixels, [(pixels.shape[1], pixels.shape[0])], [1.0]
        self.fixes: list[set[str]] = [set()]

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        return np.ascontiguousarray(self.pixels[y : y + height, x : x + width])


class VendorPyramid:
    """Any slide that OpenSlide opens. Plain JPEG tiles are read directly, which is three times as quick."""

    orientation = 1

    def __init__(self, path: Path) -> None:
        self.slide = openslide.OpenSlide(path)
        self.sizes = list(self.slide.level_dimensions)
        self.downsamples = [downsample_by_size(self.sizes[0], size) for size in self.sizes]
        self.fixes: list[set[str]] = [set() for _ in self.sizes]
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
        self.unconverted: set[int] = set()
        self.bits = 16 if stated.get("zeiss.Information.Image.PixelType") == "Bgr48" else 8
        vendor = stated["openslide.vendor"]
        if vendor in ("aperio", "generic-tiff"):
            self.file = tifffile.TiffFile(path)
            pages = self._pages(page.aspage() for page in self.file.pages)
            self.bits = pages[0].bitspersample
            self._decode_directly(pages, fills_empty_tiles=vendor == "aperio")
            if vendor == "generic-tiff":
                self.downsamples = downsamples([level_of(page) for page in pages])
        elif vendor == "dicom":
            headers = {h.size: h for h in map(dicom.read_header, [path, *dicom.others_of_slide(path)])}
            of_levels = [headers.get(size, dicom.Header()) for size in self.sizes]
            self.downsamples = downsamples(self._dicom_levels(of_levels))
            self._correct_colours(path, of_levels)

    def _pages(self, pages: Iterable[tifffile.TiffPage]) -> list[tifffile.TiffPage]:
        tiled = [page for page in pages if page.is_tiled]
        return [next(page for page in tiled if size_of(page) == size) for size in self.sizes]

    def _decode_directly(self, pages: list[tifffile.TiffPage], *, fills_empty_tiles: bool) -> None:
        """Set up the levels whose JPEG tiles are read without OpenSlide.

        Aperio's encoder drops tiles, which also spoils those above them in the coarser levels. OpenSlide
        draws both kinds from the next finer level, so it reads the levels that have any.
        """
        has_gaps = False
        for level, page in enumerate(pages):
            has_gaps = has_gaps or (fills_empty_tiles and not all(page.databytecounts))
            if not is_colour_jpeg(page) or page.tags.valueof("Orientation", 1) != 1:
                continue
            if has_gaps and level:
                self.fixes[level] = {"empty tiles"}
            else:
                self.tiles[size_of(page)] = TiffTiles(page)
                self.fixes[level] = _colour_fixes(page)

    def _correct_colours(self, path: Path, headers: list[dicom.Header]) -> None:
        """Note the levels that OpenSlide leaves as YCbCr. Where glass looks right, the frames mislead."""
        for level, header in enumerate(headers):
            space = _decoded_space(header)
            if space and not shows_glass(sample_of(self, level)):
                if space == "RGB":
                    raise wrong_colour_space(path.name)
                self.unconverted.add(level)
                self.fixes[level] = {"ycbcr"}

    def _dicom_levels(self, headers: list[dicom.Header]) -> list[Level]:
        levels = []
        for level, size in enumerate(self.sizes):
            width, height = (
                int(self.slide.properties.get(f"openslide.level[{level}].tile-{side}", 1))
                for side in ("width", "height")
            )
            levels.append(Level(size, (width, height), headers[level].pixel_spacing_mm))
        return levels

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        if tiles := self.tiles.get(self.sizes[level]):
            return tiles.region(x, y, width, height)
        factor = self.slide.level_downsamples[level]
        corner = round(x * factor), round(y * factor)
        pixels = np.asarray(self.slide.read_region(corner, level, (width, height)))
        if level in self.unconverted:
            pixels = np.dstack([from_ycbcr(pixels[..., :3]), pixels[..., 3]])
        return as_rgb(pixels)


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
        self.downsamples: list[float] = [1]
        self.fixes: list[set[str]] = [set()]
        per_mm = self.image.xres, self.image.yres
        self.mpp = (1000 / per_mm[0], 1000 / per_mm[1]) if min(per_mm) > DEFAULT_PER_MM else None
        self.orientation = orientation_of(self.image)
        self.bits = 16 if self.image.format == "ushort" else 8

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        fetched = pyvips.Region.new(self.image).fetch(x, y, width, height)
        depth = np.uint16 if self.image.format == "ushort" else np.uint8
        return as_rgb(np.frombuffer(fetched, depth).reshape(height, width, -1).copy())


class TiffPyramid:
    """One scene through tifffile. libvips gives false colours on the JPEG OME-TIFFs of Bio-Formats."""

    bounds: tuple[int, int, int, int] | None = None
    bounds_are_disputed = False

    def __init__(self, path: Path, scene: Scene, *fixes: str) -> None:
        if scene.page.dtype not in (np.uint8, np.uint16) or scene.page.photometric not in (1, 2, 6):
            raise Problem(f"{path.name} is neither grey nor RGB of 8 or 16 bits. Export it as RGB.")
        if is_raw_ycbcr(scene.page) and scene.page.subsampling != (1, 1):
            raise Problem(f"{path.name} holds subsampled YCbCr that is not JPEG. Export it as RGB.")
        self.tiles = [[TiffTiles(page) for page in pages] for pages in scene.levels]
        self.sizes = [size_of(pages[0]) for pages in scene.levels]
        self.downsamples = downsamples([level_of(pages[0]) for pages in scene.levels])
        self.fixes = [{*fixes, *_colour_fixes(pages[0])} for pages in scene.levels]
        self.mpp = scene.mpp
        self.orientation = 1 if scene.page.parent.is_ome else int(scene.page.tags.valueof("Orientation", 1))
        self.bits = 8 * scene.page.dtype.itemsize
        # Some cameras state their sensor's depth, and yet stretch the values over all 16 bits.
        if 8 <= scene.stated_bits < self.bits and used_bits(self) <= scene.stated_bits:
            self.bits = scene.stated_bits
            self.fixes = [{*level, f"{self.bits} bits"} for level in self.fixes]

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        planes = [tiles.region(x, y, width, height) for tiles in self.tiles[level]]
        return as_rgb(np.dstack(planes) if len(planes) > 1 else planes[0], self.bits)


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())
