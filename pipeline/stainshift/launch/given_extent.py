"""Finding out how an image that another tool has translated lies on its original."""

import math
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from stainshift.core.errors import Problem
from stainshift.scoring.quality_checks import CHECKS, structure_kept
from stainshift.slides.slide import PLAUSIBLE_MPP, Slide, View, Window
from stainshift.slides.stretched import StretchedView, view_of

COMPARED_PX, COMPARED_ACROSS = 96, 12
ALIGNED_PX, ALIGNED_WINDOWS = 48, 24
LARGEST_MULTIPLE_PX = 256
"""Networks need sides that are multiples of a power of two, up to this one."""
MOST_ROUNDING_PX = 0.5
"""Sides that are further than this from the original's shape are each resampled by their own factor."""
LEAST_CUT_PX = 1.5
"""A smaller crop or padding cannot be told from resizing, and moves no pixel by more than that."""
LEAST_MATCH, CLEARLY_BETTER = 0.3, 0.02
"""Correlations of the two images' edges."""


def _grid(view: View, side_px: int) -> list[Window]:
    side_px = min(side_px, view.width, view.height)
    columns, rows = (
        np.linspace(0, size - side_px, min(COMPARED_ACROSS, 2 * size // side_px - 1)).astype(int).tolist()
        for size in (view.width, view.height)
    )
    return [Window(x, y, side_px, side_px) for y in rows for x in columns]


def resembles(original: View, translated: View | StretchedView) -> bool:
    """Return whether it keeps the structure of patches on a grid, as the quality checks measure that."""
    windows = _grid(original, COMPARED_PX)
    before, after = (np.stack([view.read(window) for window in windows]) for view in (original, translated))
    has_structure = not math.isnan(structure_kept(before, before))
    return structure_kept(before, after) >= CHECKS["loses the structure"].limit or not has_structure


def _edges(view: View | StretchedView, window: Window) -> NDArray[np.float32]:
    """Return how strongly the colour changes at each pixel, which depends little on the stain."""
    rgb = view.read(window).astype(np.float32)
    edges = np.linalg.norm(ndimage.gaussian_gradient_magnitude(rgb, 1, axes=(0, 1)), axis=2)
    return edges - edges.mean()


def _match(first: list[NDArray[np.float32]], second: list[NDArray[np.float32]]) -> float:
    scale = float(np.linalg.norm(first) * np.linalg.norm(second))
    return float(np.vdot(first, second)) / scale if scale else 0


def _is_cropped_or_padded(original: Slide, file: Path, likely_mpps: list[float]) -> bool:
    """Return whether its edges match the original's better if it was cut than if it was resized."""
    sizes = np.array([(slide := Slide(file, 1)).width, slide.height])
    extent_um = np.array([original.width, original.height]) * original.mpp
    mpp, row_mpp = extent_um / sizes
    cuts = {cut_mpp: sizes - extent_um / cut_mpp for cut_mpp in (*likely_mpps, mpp, row_mpp)}
    cuts = {cut_mpp: added_px for cut_mpp, added_px in cuts.items() if abs(added_px).max() >= LEAST_CUT_PX}
    if not cuts:
        return False
    view = original.at(max(original.mpp, min(mpp, row_mpp)))
    real = {
        window: _edges(view, window) for window in _grid(view, min(ALIGNED_PX, 1 + int(sizes.min()) // 2))
    }
    richest = sorted(real, key=lambda window: -real[window].std())[:ALIGNED_WINDOWS]
    whole = StretchedView(Slide(file, mpp), row_mpp, view.mpp)
    resized = {window: _edges(whole, window) for window in richest}
    for (cut_mpp, added_px), share_before in product(cuts.items(), (0, 0.5, 1)):
        left, top = added_px * share_before
        cut = StretchedView(Slide(file, cut_mpp), cut_mpp, view.mpp, (left, top))
        first_x, first_y = -np.array([left, top]) * cut_mpp / view.mpp
        windows = [
            window
            for window in richest
            if first_x <= window.x + window.width / 4 <= cut.width - window.width / 2
            and first_y <= window.y + window.height / 4 <= cut.height - window.height / 2
        ]
        before = [real[window] for window in windows]
        to_beat = max(LEAST_MATCH, _match(before, [resized[window] for window in windows]) + CLEARLY_BETTER)
        if _match(before, [_edges(cut, window) for window in windows]) > to_beat:
            return True
    return False


def _stated_mpp(file: Path) -> float | None:
    """Return the pixel size that a file states across. Resizing may have made that of its rows another."""
    stated = Slide(file, 1).pyramid.mpp
    if stated and PLAUSIBLE_MPP[0] <= stated[0] <= PLAUSIBLE_MPP[1]:
        return round(sum(stated) / 2, 6) if math.isclose(*stated, rel_tol=0.01) else stated[0]
    return None


def _may_be_rounded(slide: Slide, original: Slide, stated_mpp: float | None) -> bool:
    """Return whether its sides could be the original's at some resolution, rounded to a multiple."""
    multiple_px = math.gcd(slide.width, slide.height, LARGEST_MULTIPLE_PX)
    sides = (slide.width, original.width), (slide.height, original.height)
    least_zoom = max((side - multiple_px) / whole for side, whole in sides)
    most_zoom = min((side + multiple_px) / whole for side, whole in sides)
    return least_zoom < original.mpp / stated_mpp < most_zoom if stated_mpp else least_zoom < most_zoom


def pixel_sizes(file: Path, original: Slide, study_mpp: float) -> tuple[float, float | None]:
    """Return the µm per pixel at which a translation covers its original, and its rows' if those differ."""
    slide = Slide(file, 1)

    def covers(mpp: float) -> bool:
        """A pixel may be lost to rounding."""
        sides = (slide.width, original.width), (slide.height, original.height)
        return all(abs(side - whole * original.mpp / mpp) < 1 for side, whole in sides)

    for mpp in (original.mpp, study_mpp):
        if covers(mpp):
            return mpp, None
    stated = _stated_mpp(file)
    if stated and covers(stated):
        return stated, None
    by_size = original.mpp * (original.width + original.height) / (slide.width + slide.height)
    keeps_shape = covers(by_size) and math.isclose(stated or by_size, by_size, rel_tol=0.005)
    possible = keeps_shape or _may_be_rounded(slide, original, stated)
    if possible and not _is_cropped_or_padded(original, file, [original.mpp, study_mpp]):
        sizes = original.mpp * original.width / slide.width, original.mpp * original.height / slide.height
        off_px = abs(original.width * original.mpp / by_size - slide.width)
        is_stretched = not keeps_shape or off_px > MOST_ROUNDING_PX
        if is_stretched and resembles(original.at(study_mpp), view_of(file, *sizes, study_mpp)):
            return sizes
        if keeps_shape:
            return by_size, None
    size = f"{slide.width:,} × {slide.height:,} px" + (f" of {stated:g} µm" if stated else "")
    raise Problem(
        f"{file.name} has {size}, which is not the extent of its original's {original.width:,} × "
        f"{original.height:,} px of {original.mpp:g} µm, and does not show the whole of it resized. "
        "Translate the whole image, without cropping or padding."
    )
