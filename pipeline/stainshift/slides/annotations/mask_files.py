"""Opening a mask image: one plane of values in which the background is zero, laid over the slide."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyvips
import tifffile
from PIL import Image

from stainshift.core.errors import Problem
from stainshift.core.wording import listed
from stainshift.formats.plain import open_plain, orientation_of
from stainshift.slides.annotations.outline_formats import unknown_format
from stainshift.slides.slide import Slide

COLOUR_MODELS = tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR


@dataclass(frozen=True)
class Mask:
    image: pyvips.Image
    """One band of values, or three of colours. It starts at the corner of the slide's scanned part."""
    downsample: int
    is_jpeg: bool
    departures: tuple[str, ...]
    """See `Reading.departures`."""


def ambiguous_rotation(path: Path, slide: Slide) -> Problem:
    return Problem(
        f"{slide.name} and {path.name} differ in their EXIF rotation, so it is unclear which way up the "
        "annotation was drawn. Save both upright, without that tag."
    )


def _palette_indices(path: Path, page: int) -> pyvips.Image:
    """A palette image's indices, with the background as 0.

    The background is the first entry of the palette or, if another one in use is black, that one.
    """
    with Image.open(path) as indexed:
        indexed.seek(page)
        indices, numbers = np.asarray(indexed), np.arange(256, dtype=np.uint8)
        black = np.flatnonzero(np.reshape(indexed.getpalette() or [], (-1, 3)).sum(axis=1) == 0)
        used = np.intersect1d(black, np.flatnonzero(indexed.histogram()))
        if len(used) and "transparency" not in indexed.info:
            numbers[[0, used[0]]] = used[0], 0
    return pyvips.Image.new_from_array(numbers[indices])


def _without_alpha(image: pyvips.Image) -> pyvips.Image:
    if image.bands > 4:
        raise ValueError(f"it has {image.bands} channels")
    if image.bands not in (2, 4):
        return image
    colour, alpha = image[:-1], image[-1]
    drawn_in_black = alpha.min() < alpha.max() and (alpha > 0).ifthenelse(colour, 0).max() == 0
    return alpha if drawn_in_black else (alpha >= alpha.max() / 2).ifthenelse(colour, 0)


def _plane_index(planes: list[pyvips.Image], plane: int | None, path: Path) -> int:
    """The index of the plane with the objects."""
    if len(planes) == 1:
        return 0
    if plane is not None and plane <= len(planes):
        return plane - 1
    found = [
        f"{number} ({(image != 0).avg() / 255:.1%} marked)" for number, image in enumerate(planes, start=1)
    ]
    raise Problem(
        f"{path.name} has several planes: {listed(found)}. Which holds the objects? "
        "Give its number as `mask_plane` in the study file."
    )


def _tiff_values(path: Path, plane: int | None) -> tuple[pyvips.Image, list[str]]:
    """The plane with the objects, and the departures of this reading.

    A TIFF may have a plane for each class, as its pages or as the channels of one page.
    """
    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages.first
        pages = [n for n, page in enumerate(tiff.pages) if page.shape == first.shape]
        holds_an_array = tiff.is_shaped or tiff.is_imagej or first.software.startswith("tifffile")
    images = [pyvips.Image.tiffload(str(path), page=page, fail_on="error") for page in pages]
    index = _plane_index(images, plane, path)
    image = images[index]
    departures = [f"page {index + 1}"] if index else []

    if first.photometric == tifffile.PHOTOMETRIC.PALETTE:
        return _palette_indices(path, pages[index]), departures
    # NumPy's booleans and ImageJ's masks are tagged as white at zero, and libvips then inverts them.
    inverted = first.photometric == tifffile.PHOTOMETRIC.MINISWHITE and image.format in ("uchar", "ushort")
    if inverted and holds_an_array:
        image = image.invert()
        departures.append("as stored")
    is_picture = first.photometric in COLOUR_MODELS or any(first.extrasamples)
    if image.bands > 1 and (first.axes == "SYX" or not is_picture):
        last_is_blank = image[-1].min() == image[-1].max()
        looks_like_a_picture = image.bands == 3 or (image.bands in (2, 4) and last_is_blank)
        asks_for_a_channel = plane is not None and (plane, image.bands) != (1, 2)
        if asks_for_a_channel or not looks_like_a_picture:
            index = _plane_index(image.bandsplit(), plane, path)
            return image[index], [*departures, f"channel {index + 1}"]
    return _without_alpha(image), departures


def _has_palette(path: Path, image: pyvips.Image) -> bool:
    if path.suffix.lower() == ".bmp":
        with Image.open(path) as bitmap:
            return bitmap.mode == "P"
    return bool(image.get_typeof("palette"))


def _downsample(size: tuple[int, int], full: tuple[int, int]) -> int | None:
    """The whole factor by which a mask is smaller, however its sides were rounded."""
    factor = max(1, round(max(full) / max(size)))
    fits = all(abs(side - whole / factor) < 1 for side, whole in zip(size, full, strict=True))
    return factor if fits else None


def _laid_over(image: pyvips.Image, path: Path, slide: Slide) -> tuple[pyvips.Image, int]:
    """The part of the mask that covers the scanned part, and its downsample."""
    size = image.width, image.height
    scanned = slide.width, slide.height
    canvas = slide.pyramid.sizes[0]
    if factor := _downsample(size, scanned):
        left = top = 0
    elif factor := _downsample(size, canvas):
        left, top = round(slide.left / factor), round(slide.top / factor)
    else:
        raise Problem(
            f"{path.name} is {size[0]} × {size[1]} px, but {slide.name} is {slide.width} × {slide.height}. "
            "Export the mask at the image's full size, or with a whole downsample such as 2, 3 or 8."
        )
    width, height = -(-slide.width // factor), -(-slide.height // factor)
    return image.embed(-left, -top, width, height, extend="copy"), factor


def open_mask(path: Path, slide: Slide, plane: int | None) -> Mask:
    try:
        image = open_plain(path)
    except pyvips.Error:
        if path.suffix.lower() in Image.registered_extensions():
            raise
        raise unknown_format(path, f"its ending is '{path.suffix}'") from None
    orientations = {orientation_of(image), slide.pyramid.orientation}
    size = image.width, image.height
    # Of a picture turned on its side, the shape shows whether the mask lies as its pixels do.
    lies_alike = max(orientations) > 4 and size == (slide.width, slide.height) and image.width != image.height
    if len(orientations) > 1 and not lies_alike:
        raise ambiguous_rotation(path, slide)
    loader = image.get("vips-loader") if image.get_typeof("vips-loader") else ""
    departures: list[str] = []
    if loader.startswith("tiff"):
        values, departures = _tiff_values(path, plane)
    else:
        values = _palette_indices(path, 0) if _has_palette(path, image) else _without_alpha(image)
    return Mask(*_laid_over(values, path, slide), loader.startswith("jpeg"), tuple(departures))
