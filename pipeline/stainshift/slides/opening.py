"""Opening an image file with the reader that gets its pixels right, or saying why none does."""

from pathlib import Path

import openslide
import tifffile
from PIL import Image

from stainshift.cohort.foreign_formats import BY_QUPATH, foreign_format, not_a_file
from stainshift.core.errors import Problem
from stainshift.slides.colours import has_false_colours
from stainshift.slides.formats import (
    READ_ERRORS,
    PlainPyramid,
    Pyramid,
    TiffPyramid,
    VendorPyramid,
    one_line,
    sample_of,
    used_bits,
    wrong_colour_space,
)
from stainshift.slides.tiff_scenes import scenes_of, select_scene
from stainshift.slides.tiff_tiles import STORED_AS_GIVEN, is_raw_ycbcr, sign_of_wrong_tag

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
USUAL_COMPRESSIONS = {"NONE", "LZW", "JPEG", "PACKBITS", "DEFLATE", "ADOBE_DEFLATE"}
PLAIN_ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".btf", ".qptiff")


def _end_of_data(page: tifffile.TiffPage | tifffile.TiffFrame) -> int:
    pieces = zip(page.dataoffsets, page.databytecounts, strict=False)
    return max((offset + length for offset, length in pieces), default=0)


def _whole_tiff(path: Path) -> tifffile.TiffFile:
    """The open TIFF, unless it ends before its data does, which other readers would not notice."""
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


def _open_tiff(path: Path, tiff: tifffile.TiffFile, number: int | None) -> Pyramid:
    """Open one scene of a TIFF that is no scanner's own format."""
    scenes = scenes_of(tiff)
    scene = select_scene(path.name, scenes, number)
    other_scene = f"scene {number or 1}"
    if tiff.is_ome:  # Keys leave the largest scene unnamed, and of other TIFFs the first page.
        is_largest = scene is max(scenes, key=lambda own: own.area_px)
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
        pyramid = _open_by_library(path)
        if tifffile.COMPRESSION(scene.page.compression).name not in USUAL_COMPRESSIONS:
            pyramid.region(0, 0, 0, 1, 1)
    except READ_ERRORS:  # tifffile has more codecs.
        pyramid = TiffPyramid(path, scene)
        pyramid.region(0, 0, 0, 1, 1)
    if scene.page.resolutionunit == tifffile.RESUNIT.NONE:  # libvips would take millimetres.
        pyramid.mpp = scene.mpp
    if not isinstance(pyramid, TiffPyramid):
        tiff.close()
    return pyramid


def _open_by_library(path: Path) -> Pyramid:
    return VendorPyramid(path) if openslide.OpenSlide.detect_format(path) else PlainPyramid(path)


def _require_known_format(path: Path) -> None:
    if path.is_dir():
        raise not_a_file(path)
    if problem := foreign_format(path):
        raise problem
    if path.suffix.lower() == ".mrxs" and not (path.with_suffix("") / "Slidedat.ini").is_file():
        raise Problem(f"{path.name} lacks its data folder '{path.stem}'. Copy that folder beside it.")


def _unreadable(path: Path, error: Exception) -> Problem:
    """The problem to show for a file that failed to open.

    Every kind of the plain formats is read, so only there does a failure prove that the file is damaged.
    """
    vendor = openslide.OpenSlide.detect_format(path)
    cause = one_line(error)
    way_out = f"{BY_QUPATH} If those cannot open it either, copy it again."
    if vendor and vendor != "generic-tiff":
        kind = {"zeiss": "CZI", "dicom": "DICOM"}.get(vendor, f"{vendor.title()} slide")
        return Problem(f"{path.name} is a kind of {kind} that is not supported ({cause}). {way_out}")
    if path.suffix.lower() in PLAIN_ENDINGS:
        return Problem(
            f"{path.name} is truncated, corrupt or not the image that its name says ({cause}). "
            "Copy it again, or convert it to OME-TIFF."
        )
    return Problem(f"{path.name} is in no format that stainshift reads ({cause}). {way_out}")


def _require_full_range(name: str, pyramid: Pyramid) -> None:
    """Refuse deep samples that stay in the lower half of their range. They may be dim, or have fewer bits."""
    if pyramid.bits > 8 and (used := used_bits(pyramid)) < pyramid.bits:
        raise Problem(
            f"{name} uses at most {used} of its {pyramid.bits} bits, so it is unclear which value is white. "
            "Export it with 8 bits, or as OME-TIFF with the camera's depth as SignificantBits. If it is "
            "fluorescence, it cannot be used."
        )


def _require_true_colours(name: str, pyramid: Pyramid) -> None:
    """Converters copy the first level's tiles and compress the others anew, so either may be at fault."""
    if any(has_false_colours(sample_of(pyramid, level)) for level in {0, len(pyramid.sizes) - 1}):
        raise wrong_colour_space(name)


def open_pyramid(path: Path, scene: int | None = None) -> Pyramid:
    """Open an image file. `scene` counts from 1, and is needed for a TIFF that holds several."""
    _require_known_format(path)
    try:
        with path.open("rb") as file:
            is_tiff = file.read(4) in TIFF_STARTS
        vendor = openslide.OpenSlide.detect_format(path)
        tiff = _whole_tiff(path) if is_tiff else None
        is_plain_tiff = tiff is not None and (tiff.is_ome or vendor in (None, "generic-tiff"))
        may_be_mistagged = vendor in ("dicom", "aperio")
        if tiff is not None and is_plain_tiff:
            may_be_mistagged = tiff.pages.first.compression not in STORED_AS_GIVEN
            pyramid = _open_tiff(path, tiff, scene)
        else:
            if tiff is not None:
                tiff.close()
            if scene not in (None, 1):
                raise Problem(
                    f"{path.name} has no scene {scene}: it is read as one image. Remove the number."
                )
            pyramid = _open_by_library(path)
    except (*READ_ERRORS, Image.DecompressionBombError) as error:
        raise _unreadable(path, error) from None
    _require_full_range(path.name, pyramid)
    if may_be_mistagged:
        _require_true_colours(path.name, pyramid)
    return pyramid
