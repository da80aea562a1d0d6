"""What a mask's values mean, and outlines that follow its pixels' edges exactly.

Unless the study says more, a mask has one value for the objects, and zero along most of its edge.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyvips
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from stainshift.config.annotations import Classes
from stainshift.core.errors import Problem, one_line
from stainshift.core.wording import listed
from stainshift.formats.pyramid import READ_ERRORS
from stainshift.slides.annotations.mask_files import Mask, open_mask
from stainshift.slides.annotations.outline import Outline, Reading
from stainshift.slides.annotations.stray_pixels import MARGIN_PX, Codes, without_strays
from stainshift.slides.annotations.tracing import joined, traced
from stainshift.slides.slide import Slide

TILE_PX = 2048
MOST_COLOURS = 256
FLAT_PX = 5
"""A value that fills a square of this side was painted there, and is not the blur of an edge."""
JPEG_NOISE, JPEG_COLOUR_NOISE = 24, 64
"""How far JPEG moves the brightness of a flat area, and one of its channels."""
TRUE = 255
"""What a comparison gives in libvips."""
Areas = dict[int, list[BaseGeometry]]
"""The connected areas of each value, in full-resolution pixels."""


class Value(NamedTuple):
    name: str
    stated: str
    """See `Outline.stated`."""
    pixels: int


def _tiles(image: pyvips.Image, margin_px: int = 0) -> Iterator[tuple[int, int, NDArray[Any]]]:
    """Yield each tile's corner, and its pixels as (height, width, bands) with a margin on every side."""
    margins_px = 2 * margin_px
    framed = image.embed(margin_px, margin_px, image.width + margins_px, image.height + margins_px)
    for y in range(0, image.height, TILE_PX):
        for x in range(0, image.width, TILE_PX):
            width, height = min(TILE_PX, image.width - x), min(TILE_PX, image.height - y)
            tile = framed.crop(x, y, width + margins_px, height + margins_px)
            yield x, y, tile.numpy().reshape(tile.height, tile.width, tile.bands)


def _codes(tile: NDArray[Any]) -> Codes:
    """One number for each pixel's value or colour."""
    if tile.dtype.kind == "f" and (tile % 1).any():
        raise ValueError("it holds fractions; threshold it first")
    wide = tile.astype(np.int64)
    return wide[..., 0] if wide.shape[2] == 1 else wide[..., 0] << 32 | wide[..., 1] << 16 | wide[..., 2]


def _channels(code: int) -> tuple[int, int, int]:
    return code >> 32, code >> 16 & 0xFFFF, code & 0xFFFF


def _brightness(code: int) -> int:
    return max(_channels(code))


def _name(code: int, bands: int) -> str:
    """`#ff0000` for a colour, `2` for a grey value."""
    if bands == 1:
        return str(code)
    channels = _channels(code)
    return "#{:02x}{:02x}{:02x}".format(*channels) if len(set(channels)) > 1 else str(channels[2])


def _counts(image: pyvips.Image, *, flat_within: int | None = None) -> Counter[int]:
    """The number of pixels of each value but zero.

    With `flat_within`, only pixels count whose surroundings differ by at most so much.
    """
    counts: Counter[int] = Counter()
    for _, _, tile in _tiles(image):
        if tile.any():
            codes = _codes(tile)
            if flat_within is not None:
                spread = ndimage.morphological_gradient(tile, (FLAT_PX, FLAT_PX, 1))
                codes = codes[spread.max(axis=2) <= flat_within]
            values, pixels = np.unique(codes[codes != 0], return_counts=True)
            counts.update(dict(zip(values.tolist(), pixels.tolist(), strict=True)))
    return counts


def _is_blurred(mask: Mask, counts: Counter[int]) -> bool:
    """Whether compression or anti-aliasing has left a fringe of other values around the objects."""
    if mask.is_jpeg or not counts:
        return bool(counts)
    commonest, pixels = counts.most_common(1)[0]
    return _brightness(commonest) in (255, 65535) and len(counts) > 8 and pixels > counts.total() / 2


def _differ_beyond_noise(first: int, second: int) -> bool:
    difference = np.abs(np.subtract(_channels(first), _channels(second)))
    return bool(difference.mean() > JPEG_NOISE or difference.max() > JPEG_COLOUR_NOISE)


def _painted(mask: Mask) -> list[int]:
    """The values of a blurred mask before it was blurred, but for zero."""
    if not mask.is_jpeg:
        return list(_counts(mask.image, flat_within=0))
    codes = [0]
    for code, _ in _counts(mask.image, flat_within=JPEG_NOISE).most_common():
        if all(_differ_beyond_noise(code, known) for known in codes):
            codes.append(code)
    return [_without_noise(code) for code in codes[1:]]


def _without_noise(code: int) -> int:
    """The pure value that JPEG's noise came from: it turns pure red into `#fe0000`."""
    channels = np.array(_channels(code))
    channels[channels <= JPEG_NOISE] = 0
    channels[(channels >= 255 - JPEG_NOISE) & (channels < 255)] = 255
    return int(_codes(channels.reshape(1, 1, 3))[0, 0])


def _cut_merges_classes(shares: dict[str, float], classes: Classes) -> bool:
    """Whether a cut at half of the peak loses what the study tells apart. Values are shares of the peak."""
    if len(shares) <= 1:
        return any(share <= 0.5 for share in shares.values())
    if not (classes.all_values_are_objects or classes.objects_are_values):
        return True
    if len({classes.number(name) for name in shares} - {0}) > 1:
        return True
    for name, share in shares.items():
        is_object = classes.is_unnamed_object(name) or classes.named_role(name) == "foreground"
        is_background = not is_object and classes.named_role(name) in (None, "other")
        if not ((is_object and share > 0.7) or (is_background and share < 0.3)):
            return True
    return False


def _values(mask: Mask, path: Path, classes: Classes) -> tuple[Mask, dict[int, Value]]:
    """The mask, and its values other than zero by their code.

    A mask of one blurred value is cut at half of its peak.
    """
    counts = _counts(mask.image)
    bands = mask.image.bands
    if _is_blurred(mask, counts):
        peak = max(map(_brightness, counts))
        if mask.is_jpeg and peak < 128:
            raise ValueError("JPEG does not keep small label numbers")
        shares = {_name(code, bands): _brightness(code) / peak for code in _painted(mask)}
        if not _cut_merges_classes(shares, classes):
            ranked = [code for code, _ in counts.most_common()]
            bright = [code for code in ranked if _brightness(code) > peak / 2]
            name = _name(_without_noise(bright[0]), bands)
            pixels = sum(counts[code] for code in bright)
            cut = replace(mask, image=(mask.image > peak / 2).bandor())
            return cut, {TRUE: Value(name, _name(ranked[0], bands), pixels)}
        if mask.is_jpeg:
            raise Problem(
                f"{path.name} has several classes, with values near {listed(sorted(shares))}, and JPEG mixes "
                "them at the edges. Export it as PNG, and list the objects' values under `classes`."
            )
        mask = replace(mask, departures=(*mask.departures, "not cut"))
    if bands == 3 and len(counts) > MOST_COLOURS:
        raise ValueError(f"it is a picture of {len(counts)} colours")
    values = {}
    for code in sorted(counts):
        unsigned = code & 0xFFFF if code < 0 else code
        values[code] = Value(_name(code, bands), _name(unsigned, bands), counts[code])
    return mask, values


def _shapes(mask: Mask, object_classes: dict[int, int]) -> tuple[Areas, bool]:
    """Return the connected areas of each value but zero, and whether stray pixels were joined to any.

    `object_classes` has the class of each value that may have stray pixels.
    """
    pieces: Areas = defaultdict(list)
    inner, has_strays = np.s_[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX], False
    for x, y, tile in _tiles(mask.image, MARGIN_PX):
        if tile.any():
            codes = _codes(tile)
            tidied = without_strays(codes, object_classes) if object_classes else codes
            has_strays = has_strays or not np.array_equal(tidied[inner], codes[inner])
            for code, piece in traced(tidied[inner], x, y):
                pieces[code].append(affinity.scale(piece, mask.downsample, mask.downsample, origin=(0, 0)))
    return {code: list(joined(pieces[code])) for code in sorted(pieces)}, has_strays


def _object_classes(values: dict[int, Value], classes: Classes) -> dict[int, int]:
    """Return the class of each value that marks objects, by its code."""
    return {
        code: classes.number(name, stated)
        for code, (name, stated, _) in values.items()
        if classes.is_unnamed_object(name, stated) or classes.named_role(name, stated) == "foreground"
    }


class SeveralValues(Problem):
    """A mask has several values, and the study does not say which of them are the objects."""


def _require_one_value(values: list[Value], path: Path) -> None:
    if len(values) > 1:
        found = [re.sub(r"#\w+", r'"\g<0>"', f"{value.name} ({value.pixels:,} px)") for value in values]
        raise SeveralValues(
            f"{path.name} has several classes, or a number for each object: {listed(found)}. If every value "
            "but 0 is an object, add `mask_values: objects` to the study file. Otherwise list the objects' "
            "values under `classes`."
        )


def _require_background_at_edge(outlines: list[Outline], path: Path, slide: Slide) -> None:
    edge = shapely.box(0, 0, slide.width, slide.height).boundary
    objects = shapely.STRtree([outline.shape for outline in outlines if outline.label is None])
    touching = objects.geometries[objects.query(edge, predicate="intersects")]
    if shapely.length(shapely.intersection(touching, edge)).sum() > edge.length / 2:
        raise Problem(
            f"{path.name} is marked along most of its edge, so it may be inverted. If 0 marks the objects, "
            "add `classes: [0]` to the study file. If every other value does, add `mask_values: objects`."
        )


def _outlines(mask: Mask, areas: Areas, values: dict[int, Value], classes: Classes) -> list[Outline]:
    outlines = []
    for code, shapes in areas.items():
        name, stated, _ = values[code]
        if classes.is_unnamed_object(name, stated):
            outlines += [
                Outline(shape, None, stated if classes.name_mask_values else None) for shape in shapes
            ]
        else:
            outlines += [Outline(shape, name, stated) for shape in shapes]
    if classes.named_role("0") not in (None, "other"):
        zero, _ = _shapes(replace(mask, image=(mask.image == 0).bandand()), {})
        outlines += [Outline(shape, "0", "0") for shape in zero.get(TRUE, ())]
    return outlines


def _regions_under_objects(outlines: list[Outline], classes: Classes) -> list[Outline]:
    """The objects' shapes as further regions, if the mask has regions.

    A pixel has only one value, so the objects leave holes in a region, although they belong to it.
    """
    regions = [outline for outline in outlines if classes.role(outline.label, outline.stated) == "region"]
    objects = [outline for outline in outlines if classes.role(outline.label, outline.stated) == "foreground"]
    return [replace(regions[0], shape=outline.shape) for outline in objects] if regions else []


def read_mask(path: Path, slide: Slide, classes: Classes) -> Reading:
    try:
        mask, values = _values(open_mask(path, slide, classes.mask_plane), path, classes)
        unexplained = [
            value for value in values.values() if classes.is_unnamed_object(value.name, value.stated)
        ]
        if classes.all_values_are_objects:
            unexplained = []
        _require_one_value(unexplained, path)
        areas, has_strays = _shapes(mask, _object_classes(values, classes) if len(values) > 1 else {})
        outlines = _outlines(mask, areas, values, classes)
    except READ_ERRORS as error:
        raise Problem(
            f"{path.name} cannot be read as a mask image ({one_line(error)}). Give a PNG or TIFF mask."
        ) from None
    if unexplained:
        _require_background_at_edge(outlines, path, slide)
    filled = _regions_under_objects(outlines, classes)
    departures = {"objects in regions": bool(filled), "stray pixels": has_strays}
    return Reading(
        outlines + filled,
        (*mask.departures, *(name for name, applies in departures.items() if applies)),
        is_mask=True,
        mask_value=unexplained[0].name if unexplained else None,
        values=tuple(value.name for value in values.values()),
    )
