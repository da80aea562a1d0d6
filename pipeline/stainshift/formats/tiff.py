"""TIFF and its kinds. OpenSlide and libvips read those that they get right, and tifffile the rest."""

from pathlib import Path

import numpy as np
import tifffile

from stainshift.core.errors import Problem
from stainshift.formats.colours import used_bits
from stainshift.formats.levels import downsamples
from stainshift.formats.plain import PlainPyramid
from stainshift.formats.pyramid import READ_ERRORS, Pixels, Pyramid, as_rgb
from stainshift.formats.tiff_scenes import Scene, level_of, scenes_of, select_scene, size_of
from stainshift.formats.tiff_tiles import TiffTiles, is_colour_jpeg, is_raw_ycbcr, sign_of_wrong_tag
from stainshift.formats.vendor import VendorPyramid

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
USUAL_COMPRESSIONS = {"NONE", "LZW", "JPEG", "PACKBITS", "DEFLATE", "ADOBE_DEFLATE"}


def _end_of_data(page: tifffile.TiffPage | tifffile.TiffFrame) -> int:
    pieces = zip(page.dataoffsets, page.databytecounts, strict=False)
    return max((offset + length for offset, length in pieces), default=0)


def whole_tiff(path: Path) -> tifffile.TiffFile | None:
    """Open the file if it is a TIFF. Refuse one that ends before its data, which other readers would miss."""
    with path.open("rb") as file:
        if file.read(4) not in TIFF_STARTS:
            return None
    truncated = Problem(f"{path.name} is truncated: it ends before its data does. Copy it again.")
    try:
        tiff = tifffile.TiffFile(path)
        pages = list(tiff.pages)
        ends = [_end_of_data(page) for page in pages]
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        broken_chain = any(tiff.filehandle.read(tiff.tiff.offsetsize)) and not tiff.is_ndpi
    except (tifffile.TiffFileError, IndexError):
        raise truncated from None
    if not pages or broken_chain or max(ends) > tiff.filehandle.size:
        tiff.close()
        raise truncated
    return tiff


class TiledPyramid(VendorPyramid):
    """Aperio's or a plain tiled TIFF. JPEG tiles are read without OpenSlide, which is three times as quick.

    Aperio's encoder drops tiles, which also spoils those above them in the coarser levels. OpenSlide draws
    both kinds from the next finer level, so it reads the levels that have any.
    """

    def __init__(self, path: Path, tiff: tifffile.TiffFile) -> None:
        super().__init__(path)
        tiled = [page for page in (page.aspage() for page in tiff.pages) if page.is_tiled]
        pages = [next(page for page in tiled if size_of(page) == size) for size in self.sizes]
        self.bits = pages[0].bitspersample
        is_aperio = self.slide.properties["openslide.vendor"] == "aperio"
        if not is_aperio:
            self.downsamples = downsamples([level_of(page) for page in pages])
            self.bounds_are_disputed = True  # OpenSlide gives them only since 4.0.1.
        self.tiles: dict[int, TiffTiles] = {}
        has_gaps = False
        for level, page in enumerate(pages):
            has_gaps = has_gaps or (is_aperio and not all(page.databytecounts))
            if not is_colour_jpeg(page) or page.tags.valueof("Orientation", 1) != 1:
                continue
            if has_gaps and level:
                self.fixes[level] = {"empty tiles"}
            else:
                self.tiles[level] = TiffTiles(page)
                self.fixes[level] = self.tiles[level].fixes

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        if tiles := self.tiles.get(level):
            return tiles.region(x, y, width, height)
        return super().region(level, x, y, width, height)


class TiffPyramid(Pyramid):
    """One scene through tifffile. libvips gives false colours on the JPEG OME-TIFFs of Bio-Formats."""

    def __init__(self, path: Path, scene: Scene, *fixes: str) -> None:
        if scene.page.dtype not in (np.uint8, np.uint16) or scene.page.photometric not in (1, 2, 6):
            raise Problem(f"{path.name} is neither grey nor RGB of 8 or 16 bits. Export it as RGB.")
        if is_raw_ycbcr(scene.page) and scene.page.subsampling != (1, 1):
            raise Problem(f"{path.name} holds subsampled YCbCr that is not JPEG. Export it as RGB.")
        super().__init__([size_of(pages[0]) for pages in scene.levels])
        self.tiles = [[TiffTiles(page) for page in pages] for pages in scene.levels]
        self.downsamples = downsamples([level_of(pages[0]) for pages in scene.levels])
        self.fixes = [{*fixes, *planes[0].fixes} for planes in self.tiles]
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


def open_scene(path: Path, tiff: tifffile.TiffFile, number: int | None, *, openslide_reads: bool) -> Pyramid:
    """Open one scene of a TIFF that is no scanner's own format."""
    scenes = scenes_of(tiff)
    scene = select_scene(path.name, scenes, number)
    other_scene = f"scene {number or 1}"
    if tiff.is_ome:  # Keys leave the largest scene unnamed, and of other TIFFs the first page.
        is_largest = scene is max(scenes, key=lambda other: other.area_px)
        return TiffPyramid(path, scene) if is_largest else TiffPyramid(path, scene, other_scene)
    if len(scene.levels[0]) > 1:
        return TiffPyramid(path, scene, "channels")
    # OpenSlide and libvips start at the first page, and OpenSlide takes every scene's levels for its own.
    others_have_levels = any(len(other.levels) > 1 for other in scenes if other is not scene)
    if scene.page.offset != tiff.pages.first.offset or others_have_levels:
        return TiffPyramid(path, scene, other_scene)
    unconverted = is_raw_ycbcr(scene.page) and scene.page.subsampling == (1, 1)
    if not scene.page.is_tiled and (unconverted or sign_of_wrong_tag(scene.page)):  # libvips misreads both.
        return TiffPyramid(path, scene, "ycbcr")
    if 8 <= scene.stated_bits < 16 and scene.page.dtype == "uint16":
        return TiffPyramid(path, scene)
    try:
        pyramid: Pyramid = TiledPyramid(path, tiff) if openslide_reads else PlainPyramid(path)
        if tifffile.COMPRESSION(scene.page.compression).name not in USUAL_COMPRESSIONS:
            pyramid.region(0, 0, 0, 1, 1)
    except READ_ERRORS:  # tifffile has more codecs.
        pyramid = TiffPyramid(path, scene)
        pyramid.region(0, 0, 0, 1, 1)
    if scene.page.resolutionunit == tifffile.RESUNIT.NONE:  # libvips would take millimetres.
        pyramid.mpp = scene.mpp
    if isinstance(pyramid, PlainPyramid):
        tiff.close()
    return pyramid
