"""Turning a mask image into outlines that follow its pixels' edges exactly."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
import shapely
from numpy.typing import NDArray
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from shapely.geometry.base import BaseGeometry

from stainshift.slides.formats import READ_ERRORS, one_line, open_plain, orientation_of
from stainshift.slides.outline_formats import Outline
from stainshift.slides.slide import Slide
from stainshift.study.base import Problem

TILE_PX = 2048
Codes = NDArray[np.int64]


def _open(path: Path) -> pyvips.Image:
    image = open_plain(path)
    if image.get_typeof("palette") and path.suffix.lower() in (".png", ".gif"):
        with Image.open(path) as indexed:
            indices = np.asarray(indexed)
            black = np.flatnonzero(np.reshape(indexed.getpalette() or [], (-1, 3)).sum(axis=1) == 0)
        # The background is the first entry of the palette, unless another one in use is black.
        is_black = np.isin(indices, black)
        background = is_black if is_black.any() and "transparency" not in indexed.info else indices == 0
        return pyvips.Image.new_from_array(np.where(background, 0, indices.astype(np.uint16) + 256))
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


def _runs(codes: Codes, x: int, y: int) -> Iterator[tuple[int, BaseGeometry]]:
    """For each value but zero, the union of its horizontal runs of pixels."""
    rows, edges = np.nonzero(np.diff(codes, axis=1, prepend=0, append=0))
    values = np.pad(codes, ((0, 0), (0, 1)))[rows, edges]
    for value in np.unique(values[values != 0]):
        run = np.flatnonzero(values == value)
        boxes = shapely.box(edges[run] + x, rows[run] + y, edges[run + 1] + x, rows[run] + y + 1)
        yield int(value), shapely.union_all(boxes)


def _objects(pieces: list[BaseGeometry]) -> Iterator[BaseGeometry]:
    """Pieces that touch, if only at a corner, are one object."""
    parts = shapely.get_parts(pieces)
    first, second = shapely.STRtree(parts).query(parts, predicate="intersects")
    count, group = connected_components(coo_array((np.ones(len(first)), (first, second))), directed=False)
    for index in range(count):
        yield shapely.union_all(parts[group == index]).simplify(0)


def _is_soft(counts: Counter[int], lossy: bool) -> bool:
    """Whether the values are one colour blurred by compression or anti-aliasing, not numbered objects."""
    if lossy or not counts:
        return lossy
    commonest, pixels = counts.most_common(1)[0]
    full = max(_channels(commonest)) in (255, 65535)
    return full and len(counts) > 8 and pixels > counts.total() / 2


def _trace(image: pyvips.Image) -> list[Outline]:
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

    pieces: dict[int, list[BaseGeometry]] = defaultdict(list)
    for x, y, tile in _tiles(image):
        codes = (tile.max(axis=2) > peak / 2).astype(np.int64) if soft else _codes(tile)
        for value, piece in _runs(codes, x, y):
            pieces[value].append(piece)
    coloured = image.bands == 3 and len(pieces) > 1 and any(len(set(_channels(c))) > 1 for c in pieces)
    return [
        Outline(shape, "#{:02x}{:02x}{:02x}".format(*_channels(value)) if coloured else None)
        for value in sorted(pieces)
        for shape in _objects(pieces[value])
    ]


def read_mask_outlines(path: Path, slide: Slide) -> list[Outline]:
    """Zero, black and transparent are background. Grey values number objects; colours name classes."""
    try:
        image = _open(path)
        size = image.width, image.height
        if size not in ((slide.width, slide.height), slide.pyramid.sizes[0]):
            raise Problem(
                f"{path.name} is {size[0]} × {size[1]} px, but {slide.name} is "
                f"{slide.width} × {slide.height}. Export the mask at the image's full size."
            )
        turned_on_its_side = max(slide.pyramid.orientation, orientation_of(image)) > 4 and size[0] != size[1]
        if orientation_of(image) != slide.pyramid.orientation and not turned_on_its_side:
            raise ambiguous_rotation(path, slide)
        if size != (slide.width, slide.height):
            image = image.crop(slide.left, slide.top, slide.width, slide.height)
        return _trace(image)
    except (*READ_ERRORS, Image.DecompressionBombError) as error:
        raise Problem(
            f"{path.name} cannot be read as a mask image ({one_line(error)}). Give a PNG or TIFF mask, "
            "or outlines as .geojson, .xml, .annotations, .wkt or .csv."
        ) from None


def ambiguous_rotation(path: Path, slide: Slide) -> Problem:
    return Problem(
        f"{slide.name} and {path.name} differ in their EXIF rotation, so it is unclear which way up the "
        "annotation was drawn. Save both upright, without that tag."
    )
