"""Small images, which are written again in the format, depth and orientation that they came in."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
import tifffile
from numpy.typing import NDArray
from PIL import Image

from stainshift.core.errors import Problem, one_line
from stainshift.core.files import write_bytes
from stainshift.formats.plain import DEFAULT_PER_MM, PlainPyramid, open_plain
from stainshift.formats.pyramid import READ_ERRORS
from stainshift.formats.tiff import TiffPyramid
from stainshift.formats.vendor import VendorPyramid
from stainshift.slides.slide import Slide

MOST_PX = 50_000_000
"""The largest cameras' pictures have fewer. A larger image is a slide, whatever its format."""
JPEG, TIFF = (".jpg", ".jpeg"), (".tif", ".tiff", ".btf", ".tf2", ".tf8")
PICTURE_FORMATS = JPEG, (".png",), (".bmp",), (".webp",)
JPEG_QUALITY = 95
LOSSLESS: dict[str, dict[str, Any]] = {".webp": {"lossless": True}, ".tif": {"compression": "deflate"}}
STRIP_PX = 2**18
MOST_PROFILE_BYTES = 2**18
"""A scanner's profile may take megabytes, many times as much as a patch."""
OUTDATED_FIELDS = "icc-profile-data", "jpeg-thumbnail-data", "image-description", "palette", "bits-per-sample"
"""These describe the earlier colours, or how those were stored."""
Samples = NDArray[Any]
"""Of 8 or 16 bits."""


def picture_endings(path: Path) -> tuple[str, ...]:
    """Return the endings of the image's format, or none if it is a slide or a TIFF, which may be either."""
    endings = next((endings for endings in PICTURE_FORMATS if path.suffix.lower() in endings), ())
    try:
        if not endings or endings == (".bmp",):
            return endings
        header = open_plain(path)
    except READ_ERRORS:  # It is reported when it is opened.
        return endings
    return endings if header.width * header.height <= MOST_PX else ()


def is_small(slide: Slide) -> bool:
    """Return whether this is a PNG, JPEG, BMP, WebP or plain untiled TIFF of at most `MOST_PX` pixels."""
    is_bitmap = slide.name.lower().endswith(".bmp")
    return isinstance(slide.pyramid, PlainPyramid) and (is_bitmap or slide.width * slide.height <= MOST_PX)


def icc_profile_of(slide: Slide) -> bytes | None:
    match slide.pyramid:
        case PlainPyramid(image=image) if image.get_typeof("icc-profile-data"):
            return image.get("icc-profile-data")
        case VendorPyramid(slide=opened) if opened.color_profile:
            return opened.color_profile.tobytes()
        case TiffPyramid(tiles=tiles):
            page: tifffile.TiffPage = tiles[0][0].page
            return page.iccprofile
    return None


def _recoloured(image: pyvips.Image, recolour: Callable[[Samples], Samples]) -> pyvips.Image:
    """Return the image with other colours, and with its alpha and metadata."""
    samples, rows = np.array(image.numpy()), max(1, STRIP_PX // image.width)
    for top in range(0, image.height, rows):
        samples[top : top + rows, :, :3] = recolour(samples[top : top + rows, :, :3])
    made = image.insert(pyvips.Image.new_from_array(samples), 0, 0).copy()
    for field in OUTDATED_FIELDS:
        made.remove(field)
    return made


def _as_bitmap(image: pyvips.Image, like: Path) -> bytes:
    """Return a BMP file, which libvips cannot write."""
    content = io.BytesIO()
    with Image.open(like) as original:
        dpi = (25.4 * image.xres,) * 2 if image.xres > 1 else original.info["dpi"]
        Image.fromarray(image.numpy()).save(content, "BMP", dpi=dpi)
    return content.getvalue()


def write_recoloured(
    path: Path,
    slide: Slide,
    recolour: Callable[[Samples], Samples],
    *,
    mpp: float | None,
    jpeg_quality: int | None,
    icc_profile: bytes | None,
) -> None:
    """Write a small RGB image with other colours, in the format of `path`. Only JPEG loses any.

    `recolour` maps (H, W, 3) samples of 8 or 16 bits to the same. `mpp` replaces the stated resolution.
    """
    assert isinstance(slide.pyramid, PlainPyramid) and slide.path
    ending = ".tif" if path.suffix.lower() in TIFF else path.suffix.lower()
    options = LOSSLESS.get(ending, {})
    if ending in JPEG:
        options = {"Q": jpeg_quality or JPEG_QUALITY, "subsample_mode": "off"}
    try:
        made = _recoloured(slide.pyramid.image, recolour)
        if mpp:
            made = made.copy(xres=1000 / mpp, yres=1000 / mpp)
            made.set_type(pyvips.GValue.gstr_type, "resolution-unit", "cm")  # JPEG's dpi end at 0.39 µm.
        elif not slide.pyramid.mpp and made.xres > DEFAULT_PER_MM:  # libvips takes no unit for millimetres.
            made = made.copy(xres=1, yres=1)
        if icc_profile and len(icc_profile) <= MOST_PROFILE_BYTES:
            made.set_type(pyvips.GValue.blob_type, "icc-profile-data", icc_profile)
        content = (
            _as_bitmap(made, slide.path) if ending == ".bmp" else made.write_to_buffer(ending, **options)
        )
    except pyvips.Error as error:
        raise Problem(
            f"{slide.name} cannot be written again ({one_line(error)}). Convert it to TIFF."
        ) from None
    write_bytes(path, content)
