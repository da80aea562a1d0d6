"""Turning a mask image into outlines that follow its pixels' edges exactly."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
import shapely
import tifffile
from numpy.typing import NDArray
from PIL import Image
from shapely.geometry.base import BaseGeometry

from stainshift.slides.formats import READ_ERRORS, one_line, open_plain, orientation_of
from stainshift.slides.outline_formats import Outline
from stainshift.slides.slide import Slide
from stainshift.slides.tracing import joined, traced
from stainshift.study.base import Problem

TILE_PX = 2048
MOST_CLASSES = 8
MOST_COLOURS = 256
Codes = NDArray[np.int64]


def _has_palette(path: Path, image: pyvips.Image) -> bool:
    if path.suffix.lower() in (".tif", ".tiff"):
        with tifffile.TiffFile(path) as tiff:
            return tiff.pages.first.photometric == tifffile.PHOTOMETRIC.PALETTE
    if path.suffix.lower() == ".bmp":
        with Image.open(path) as bitmap:
            return bitmap.mode == "P"
    return bool(image.get_typeof("palette"))


def _palette_indices(path: Path) -> pyvips.Image:
    """The background is the first entry of the palette or, if another one in use is black, that one."""
    with Image.open(path) as indexed:
        indices, numbers = np.asarray(indexed), np.arange(256, dtype=np.uint8)
        black = np.flatnonzero(np.reshape(indexed.getpalette() or [], (-1, 3)).sum(axis=1) == 0)
        used = np.intersect1d(black, np.flatnonzero(indexed.histogram()))
        if len(used) and "transparency" not in indexed.info:
            numbers[[0, used[0]]] = used[0], 0
    return pyvips.Image.new_from_array(numbers[indices])


def _open(path: Path) -> pyvips.Image:
    image = open_plain(path)
    if _has_palette(path, image):
        return _palette_indices(path)
    if image.bands in (2, 4):
        colour, alpha = image[:-1], image[-1]
        drawn_in_black = alpha.min() < alpha.max() and (alpha > 0).ifthenelse(colour, 0).max() == 0
        return alpha if drawn_in_black else (alpha >= alpha.max() / 2).ifthenelse(colour, 0)
    if image.bands > 4:
        raise ValueError(f"it has {image.bands} channels")
    return image


def _tiles(image: pyvips.Image) -> Iterator[tuple[int, int, NDArray[Any]]]:
    """The tiles that are not all zero, as (height, width, bands)."""
    for y in range(0, image.height, TILE_PX):
        for x in range(0, image.width, TILE_PX):
            tile = image.crop(x, y, min(TILE_PX, image.width - x), min(TILE_PX, image.height - y)).numpy()
            if tile.any():
                yield x, y, np.atleast_3d(tile)


def _codes(tile: NDArray[Any]) -> Codes:
    """One number for each pixel's value or colour."""
    if tile.dtype.kind == "f" and (tile % 1).any():
        raise ValueError("it holds fractions; threshold it first")
    wide = tile.astype(np.int64)
    return wide[..., 0] if wide.shape[2] == 1 else wide[..., 0] << 32 | wide[..., 1] << 16 | wide[..., 2]


def _channels(code: int) -> tuple[int, int, int]:
    return code >> 32, code >> 16 & 0xFFFF, code & 0xFFFF


def _is_soft(counts: Counter[int], lossy: bool) -> bool:
    """Whether the values are one colour blurred by compression or anti-aliasing, not numbered objects."""
    if lossy or not counts:
        return lossy
    commonest, pixels = counts.most_common(1)[0]
    full = max(_channels(commonest)) in (255, 65535)
    return full and len(counts) > 8 and pixels > counts.total() / 2


def _name(code: int, bands: int) -> str:
    """`#ff0000` for a colour, `2` for a grey value."""
    channels = _channels(code)
    return "#{:02x}{:02x}{:02x}".format(*channels) if len(set(channels)) > 1 < bands else str(channels[2])


def _trace(image: pyvips.Image) -> list[Outline]:
    """Each object, labelled with its value."""
    counts: Counter[int] = Counter()
    for _, _, tile in _tiles(image):
        codes = _codes(tile)
        values, pixels = np.unique(codes[codes != 0], return_counts=True)
        counts.update(dict(zip(values.tolist(), pixels.tolist(), strict=True)))
    lossy = bool(image.get_typeof("vips-loader")) and image.get("vips-loader").startswith("jpeg")
    soft = _is_soft(counts, lossy)
    peak = max((max(_channels(code)) for code in counts), default=255)
    if lossy and peak < 128:
        raise ValueError("JPEG does not keep small label numbers")
    if image.bands == 3 and not soft and len(counts) > MOST_COLOURS:
        raise ValueError(f"it is a picture of {len(counts)} colours")
    commonest = max(counts, key=counts.__getitem__, default=0)

    pieces: dict[int, list[BaseGeometry]] = defaultdict(list)
    for x, y, tile in _tiles(image):
        codes = (tile.max(axis=2) > peak / 2) * commonest if soft else _codes(tile)
        for value, piece in traced(codes, x, y):
            pieces[value].append(piece)
    return [
        Outline(shape, _name(value, image.bands))
        for value in sorted(pieces)
        for shape in joined(pieces[value])
    ]


def _require_only_objects(outlines: list[Outline], path: Path, slide: Slide) -> None:
    """Refuse a mask in which not everything but the background is likely to be an object."""
    areas: dict[str, list[float]] = defaultdict(list)
    for outline in outlines:
        areas[str(outline.label)].append(outline.shape.area)
    listed = json.dumps(list(areas)[:MOST_CLASSES])
    shared = any(sum(area > max(own) / 4 for area in own) > 2 for own in areas.values())
    if len(areas) > 1 and (any("#" in name for name in areas) or (shared and len(areas) <= MOST_CLASSES)):
        raise Problem(
            f"{path.name} seems to have several classes: {listed}. Which are the objects? "
            "List those under `classes`, or save a mask of one value."
        )
    frame = shapely.box(0, 0, slide.width, slide.height)
    if len(areas) == 1 and any(
        o.shape.covers(frame.boundary) and o.shape.area < frame.area for o in outlines
    ):
        raise Problem(
            f"{path.name} has no background along its edge, so it seems inverted. Make its background black, "
            f"or confirm that this value marks the objects: `classes: {listed}`."
        )


def read_mask_outlines(path: Path, slide: Slide, *, values_are_classes: bool) -> list[Outline]:
    """Zero, black and transparent are background. Other values are objects, unless they are classes."""
    try:
        image = _open(path)
        size = image.width, image.height
        orientations = {orientation_of(image), slide.pyramid.orientation}
        # Of a picture turned on its side, the shape shows whether the mask lies as its pixels do.
        lies_alike = max(orientations) > 4 and size == (slide.width, slide.height) != size[::-1]
        if len(orientations) > 1 and not lies_alike:
            raise ambiguous_rotation(path, slide)
        if size not in ((slide.width, slide.height), slide.pyramid.sizes[0]):
            raise Problem(
                f"{path.name} is {size[0]} × {size[1]} px, but {slide.name} is "
                f"{slide.width} × {slide.height}. Export the mask at the image's full size."
            )
        if size != (slide.width, slide.height):
            image = image.crop(slide.left, slide.top, slide.width, slide.height)
        outlines = _trace(image)
    except (*READ_ERRORS, Image.DecompressionBombError) as error:
        raise Problem(
            f"{path.name} cannot be read as a mask image ({one_line(error)}). Give a PNG or TIFF mask, "
            "or outlines as .geojson, .xml, .annotations, .wkt or .csv."
        ) from None
    if values_are_classes:
        return outlines
    _require_only_objects(outlines, path, slide)
    return [Outline(outline.shape, None) for outline in outlines]


def ambiguous_rotation(path: Path, slide: Slide) -> Problem:
    return Problem(
        f"{slide.name} and {path.name} differ in their EXIF rotation, so it is unclear which way up the "
        "annotation was drawn. Save both upright, without that tag."
    )
