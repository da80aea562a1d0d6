"""Opening one image and its annotation to learn their facts, or what is wrong with them."""

import base64
import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from stainshift.cohort.near_copies import SKETCH_CELLS
from stainshift.cohort.samples import Facts
from stainshift.config.annotations import Classes
from stainshift.config.patches import COARSER_NOTED, COARSER_REFUSED, TissueSettings
from stainshift.core.errors import Problem
from stainshift.formats.pyramid import FLUORESCENCE
from stainshift.slides.annotations.facts import with_annotation
from stainshift.slides.slide import Slide, View, Window
from stainshift.slides.tissue.empty_space import has_empty_space
from stainshift.slides.tissue.glass import plain_glass
from stainshift.slides.tissue.mask import find_tissue, overview
from stainshift.slides.tissue.overview_filters import by_strips, grain_of

LEAST_GLASS = 0.02
MAX_VERIFIED_PX = 500_000_000
VERIFIED_TILE_PX = 4096
MAX_HASHED_PX = 2048**2
HASHED_GRID, HASHED_WINDOW_PX = 12, 32


def inspect(
    image: Path,
    annotation: Path | None,
    *,
    slide_mpp: float | None,
    mpp: float,
    tissue: TissueSettings,
    classes: Classes,
    scene: int | None = None,
) -> Facts:
    slide = Slide(image, slide_mpp, scene)
    notes = _resolution_notes(slide, mpp)
    view = overview(slide)
    require_brightfield(view)
    _read_every_tile(slide, mpp, already_read=view.level)
    found = find_tissue(view, tissue)
    if not found.mask.any():
        notes.append(f"{slide.name} shows no tissue.")
    full = slide.at(slide.mpp)
    finest = full if slide.width * slide.height <= MAX_HASHED_PX else view
    red, green, blue = view.whole.mean(axis=(0, 1)).round(2).tolist()
    facts = Facts(
        width=slide.width,
        height=slide.height,
        mpp=slide.mpp,
        mean_rgb=(red, green, blue),
        tissue_fraction=float(found.mask.mean()),
        pixels=_pixels_hash(full, finest),
        sketch=_sketch(finest),
        image_reading=", ".join(sorted(view.fixes | slide.at(mpp).fixes | found.fixes)),
        has_empty_space=has_empty_space(view.whole, view.mpp),
        notes=tuple(notes),
    )
    return with_annotation(facts, annotation, slide, found.with_lumens(), classes) if annotation else facts


def _pixels_hash(full: View, finest: View) -> str:
    """A hash of the full-resolution pixels: all of a small image's, and a grid of windows on a large one.

    `finest` is the finest view that may be read whole. It stands in if the windows show nothing, or meet a
    corrupt tile that the study may never read.
    """
    pixels = finest.whole
    if finest is not full:
        places = (np.arange(HASHED_GRID) + 0.5) / HASHED_GRID
        grid = [
            Window.around(x * full.width, y * full.height, HASHED_WINDOW_PX) for y in places for x in places
        ]
        with suppress(Problem):
            windows = np.stack([full.read(window) for window in grid])
            if np.ptp(windows, axis=(1, 2)).any():
                pixels = windows
    return hashlib.sha256(f"{full.width} {full.height}".encode() + pixels.tobytes()).hexdigest()[:32]


def _sketch(view: View) -> str:
    """The image's mean brightness on a small grid, in base 64.

    The filter is smooth, because a cell's sharp edge would fall on other pixels in a resized copy.
    """
    grey = Image.fromarray(view.whole).convert("L")
    return base64.b64encode(grey.resize((SKETCH_CELLS,) * 2, Image.Resampling.BILINEAR).tobytes()).decode()


def require_brightfield(view: View) -> None:
    """Refuse an image that is mostly black and has no glass, as fluorescence is.

    A scanner may fill what it skips with black, but then there is bright or at least even glass too.
    """
    rgb = view.whole
    mostly_black = (rgb.max(axis=2) < 30).mean() > 0.5
    if not mostly_black or (rgb.min(axis=2) > 150).mean() >= LEAST_GLASS:
        return
    dim_glass = plain_glass(rgb, by_strips(grain_of, rgb)) & (rgb.min(axis=2) > 80)
    if dim_glass.mean() < LEAST_GLASS / 2:
        raise Problem(f"{view.slide.name} is mostly black. {FLUORESCENCE}")


def _resolution_notes(slide: Slide, mpp: float) -> list[str]:
    coarser = f"{slide.name} has {slide.mpp:g} µm per pixel, much coarser than the study's mpp of {mpp:g}."
    if slide.mpp > COARSER_REFUSED * mpp:
        raise Problem(f"{coarser} Raise mpp, or correct the image's pixel size in an mpp column.")
    if slide.mpp > COARSER_NOTED * mpp:
        return [f"{coarser} It is enlarged and will look blurred."]
    stated = slide.pyramid.mpp
    if stated and stated[0] < 20 and not 0.9 < stated[0] / slide.mpp < 1.1:
        return [f"{slide.name} states {stated[0]:.4g} µm per pixel; the sheet's {slide.mpp:g} is used."]
    return []


def _read_every_tile(slide: Slide, mpp: float, *, already_read: int) -> None:
    """Meet a corrupt tile now, not after days of training. Very large levels would take too long."""
    level = slide.at(mpp).level
    view = slide.at(slide.mpp * slide.downsample(level))
    if level != already_read and view.width * view.height <= MAX_VERIFIED_PX:
        for y in range(0, view.height, VERIFIED_TILE_PX):
            for x in range(0, view.width, VERIFIED_TILE_PX):
                size = min(VERIFIED_TILE_PX, view.width - x), min(VERIFIED_TILE_PX, view.height - y)
                view.read(Window(x, y, *size))
