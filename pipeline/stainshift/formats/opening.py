"""Opening an image file with the reader that gets its pixels right, or saying why none does."""

from pathlib import Path

import openslide

from stainshift.core.errors import Problem, one_line
from stainshift.formats.colours import has_false_colours, sample_of, used_bits, wrong_colour_space
from stainshift.formats.dicom import DicomPyramid
from stainshift.formats.files import BY_QUPATH, PLAIN_ENDINGS, require_known_format
from stainshift.formats.plain import PlainPyramid
from stainshift.formats.pyramid import READ_ERRORS, Pyramid
from stainshift.formats.tiff import TiledPyramid, open_scene, whole_tiff
from stainshift.formats.tiff_tiles import STORED_AS_GIVEN
from stainshift.formats.vendor import VendorPyramid


def _in_true_colours(path: Path, pyramid: Pyramid) -> Pyramid:
    """Refuse false colours. Converters copy the first level and compress the others, so both are tried."""
    if any(has_false_colours(sample_of(pyramid, level)) for level in {0, len(pyramid.sizes) - 1}):
        raise wrong_colour_space(path.name)
    return pyramid


def _by_format(path: Path, vendor: str | None, scene: int | None) -> Pyramid:
    """Open a file with its format's reader. `vendor` is OpenSlide's name for the format, if it knows it."""
    tiff = whole_tiff(path)
    if tiff is not None and (tiff.is_ome or vendor in (None, "generic-tiff")):
        has_image_codec = tiff.pages.first.compression not in STORED_AS_GIVEN
        pyramid = open_scene(path, tiff, scene, openslide_reads=vendor is not None)
        return _in_true_colours(path, pyramid) if has_image_codec else pyramid
    if scene not in (None, 1):
        raise Problem(f"{path.name} has no scene {scene}: it is read as one image. Remove the number.")
    if tiff is not None:
        if vendor == "aperio":
            return _in_true_colours(path, TiledPyramid(path, tiff))
        tiff.close()
    if vendor == "dicom":
        return _in_true_colours(path, DicomPyramid(path))
    return VendorPyramid(path) if vendor else PlainPyramid(path)


def _unreadable(path: Path, vendor: str | None, error: Exception) -> Problem:
    """Return the problem to show for a file that failed to open.

    Every kind of the plain formats is read, so only there does a failure prove that the file is damaged.
    """
    cause = one_line(error)
    way_out = f"{BY_QUPATH} If those cannot open it either, copy it again."
    if vendor and vendor != "generic-tiff":
        kind = {"zeiss": "CZI", "dicom": "DICOM"}.get(vendor, f"{vendor.title()} slide")
        return Problem(f"{path.name} is a kind of {kind} that is not supported ({cause}). {way_out}")
    if path.suffix.lower() in (*PLAIN_ENDINGS, ".qptiff"):
        return Problem(
            f"{path.name} is truncated, corrupt or not the image that its name says ({cause}). "
            "Copy it again, or convert it to OME-TIFF."
        )
    return Problem(f"{path.name} is in no format that stainshift reads ({cause}). {way_out}")


def open_pyramid(path: Path, scene: int | None = None) -> Pyramid:
    """Open an image file. `scene` counts from 1, and is needed for a TIFF that holds several."""
    require_known_format(path)
    vendor = openslide.OpenSlide.detect_format(path)
    try:
        pyramid = _by_format(path, vendor, scene)
    except READ_ERRORS as error:
        raise _unreadable(path, vendor, error) from None
    if pyramid.bits > 8 and (used := used_bits(pyramid)) < pyramid.bits:  # It may be dim, or have fewer bits.
        raise Problem(
            f"{path.name} uses at most {used} of its {pyramid.bits} bits, so it is unclear which value is "
            "white. Export it with 8 bits, or as OME-TIFF with the camera's depth as SignificantBits. If it "
            "is fluorescence, it cannot be used."
        )
    return pyramid
