"""Bringing two scans of the same tissue into register.

Matched keypoints of the overviews give a first map, which blocks matched at ever finer resolutions refine.
A map is a 3 × 3 matrix from (x, y, 1) on one slide to the other, in micrometres from their top left corners.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.feature import SIFT, match_descriptors
from skimage.filters import window as taper
from skimage.measure import ransac
from skimage.registration import phase_cross_correlation
from skimage.transform import AffineTransform, SimilarityTransform

from stainshift.formats.pyramid import Pixels
from stainshift.slides.slide import View, Window
from stainshift.slides.tissue.mask import Tissue

Field = NDArray[np.float64]
OVERVIEW_PX = 384
BLOCK_PX = 48
BLOCKS = 49
LEAST_MATCHES = 8
LEAST_CORRELATION = 0.5
SPLINE_REACH = 8
MOST_LOCAL_SHIFT = 0.1
"""The most by which a patch may be shifted on its own, as a share of its side."""


class Unregistered(Exception):
    """Says why two images cannot be brought into register."""


def _grey(rgb: Pixels) -> Field:
    return rgb.mean(axis=2) / 255


def _agreeing(points: Field, matches: Field, tolerance_px: float, kind: type) -> tuple[Field, float]:
    """The map that most matches agree on, and their root-mean-square distance from it."""
    if len(points) >= LEAST_MATCHES:
        found, inliers = ransac((points, matches), kind, 3, tolerance_px, max_trials=300, rng=0)
        if found and inliers.sum() >= LEAST_MATCHES:
            return found.params, float(np.sqrt(np.mean(found.residuals(points, matches)[inliers] ** 2)))
    raise Unregistered("too few matching features")


def _in_micrometres(matrix: Field, mpp: float) -> Field:
    return np.diag([mpp, mpp, 1]) @ matrix @ np.diag([1 / mpp, 1 / mpp, 1])


def _keypoints(view: View) -> tuple[Field, Pixels]:
    grey = _grey(view.whole)
    is_small = max(view.width, view.height) < OVERVIEW_PX / 1.5
    sift = SIFT(upsampling=2 if is_small else 1)
    try:
        sift.detect_and_extract((grey - grey.mean()) / (6 * grey.std() + 1e-3))
    except RuntimeError:
        raise Unregistered(f"{view.slide.name} has no features") from None
    assert sift.positions is not None and sift.descriptors is not None
    return sift.positions[:, ::-1] + 0.5, sift.descriptors


def _first_map(fixed: View, moving: View) -> Field:
    points, described = _keypoints(fixed)
    others, other_described = _keypoints(moving)
    pairs = match_descriptors(described, other_described, max_ratio=0.8)
    matrix, _ = _agreeing(points[pairs[:, 0]], others[pairs[:, 1]], 2, SimilarityTransform)
    return _in_micrometres(matrix, fixed.mpp)


def _mapped(matrix: Field, points: Field, mpp: float) -> Field:
    """Where the map takes (..., 2) points, which are given and returned in pixels of size `mpp`."""
    return points @ matrix[:2, :2].T + matrix[:2, 2] / mpp


def _correlation(first: Pixels, second: Pixels) -> float:
    """The correlation of the fine detail, so that a shared edge of the tissue does not pass for a match."""
    a, b = (
        ndimage.gaussian_filter(grey, 1) - ndimage.gaussian_filter(grey, 4)
        for grey in map(_grey, (first, second))
    )
    return float((a * b).sum() / (np.sqrt((a * a).sum() * (b * b).sum()) + 1e-9))


def _offset(first: Pixels, second: Pixels) -> Field:
    """Where the first's content lies in the second, relative to its own place, as (x, y)."""
    a, b = ((grey - grey.mean()) * taper("hann", grey.shape) for grey in map(_grey, (first, second)))
    if not (a.any() and b.any()):
        return np.zeros(2)
    return phase_cross_correlation(b, a, upsample_factor=20, normalization=None)[0][::-1]


@dataclass(frozen=True)
class Overlay:
    """The moving image, seen through the fixed one's pixels. Both views have the same resolution."""

    fixed: View
    moving: View
    matrix: Field

    def covers(self, window: Window) -> bool:
        corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * window.width + (window.x, window.y)
        there = _mapped(self.matrix, corners, self.fixed.mpp)
        return bool(
            (there >= -0.5).all() and (there <= (self.moving.width + 0.5, self.moving.height + 0.5)).all()
        )

    def read(self, window: Window, offset: Field | float = 0) -> Pixels:
        centres = np.moveaxis(np.indices((window.height, window.width))[::-1], 0, 2) + 0.5
        there = _mapped(self.matrix, centres + np.array([window.x, window.y]) + offset, self.fixed.mpp) - 0.5
        first = np.floor(there.min(axis=(0, 1))).astype(int) - SPLINE_REACH
        size = np.ceil(there.max(axis=(0, 1))).astype(int) + SPLINE_REACH - first
        pixels = self.moving.read(Window(*first.tolist(), *size.tolist())).astype(float)
        where = np.moveaxis(there - first, 2, 0)[::-1]
        channels = [ndimage.map_coordinates(pixels[..., channel], where, order=3) for channel in range(3)]
        return np.rint(np.dstack(channels)).clip(0, 255).astype(np.uint8)

    def windows(self, tissue: Tissue, size_px: int, step_px: int, most: int) -> list[Window]:
        """Up to `most` windows of a grid, centred on the overlap, that lie in both images and on tissue.

        A window counts as on tissue if half of it is.
        """
        fixed, moving = self.fixed, self.moving
        frame = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (moving.width, moving.height)
        here = np.sort(_mapped(np.linalg.inv(self.matrix).astype(float), frame, fixed.mpp), axis=0)
        low, high = np.maximum(here[1], 0), np.minimum(here[2], (fixed.width, fixed.height))
        room = np.floor(high + 0.5) - np.ceil(low - 0.5) - size_px
        xs, ys = (
            range(int(start + spare % step_px // 2), int(start + spare) + 1, step_px)
            for start, spare in zip(np.ceil(low - 0.5), room, strict=True)
        )
        grid = [Window(x, y, size_px, size_px) for y in ys for x in xs]
        shuffled = (grid[index] for index in np.random.default_rng(0).permutation(len(grid)))
        usable = (w for w in shuffled if self.covers(w) and tissue.within(fixed, w).mean() >= 0.5)
        return list(islice(usable, most))

    def matched(self, window: Window) -> tuple[Field, Pixels, float]:
        """The local offset that aligns a window best, the moving image there, and how well it correlates."""
        own = self.fixed.read(window)
        offset = np.zeros(2)
        for _ in range(2):  # The taper makes a single estimate fall short.
            offset = offset + _offset(own, self.read(window, offset))
        other = self.read(window, offset)
        return offset, other, _correlation(own, other)

    def refined(self, tissue: Tissue) -> tuple["Overlay", float]:
        """The overlay after matching blocks of the tissue, and those blocks' residual in pixels."""
        points, matches = [], []
        tissue_px = tissue.mask.sum() * (tissue.mpp / self.fixed.mpp) ** 2
        step_px = max(BLOCK_PX // 4, int(np.sqrt(tissue_px / (4 * BLOCKS))))
        for block in self.windows(tissue, BLOCK_PX, step_px, BLOCKS):
            offset, _, correlation = self.matched(block)
            if correlation >= LEAST_CORRELATION:
                points.append(np.array([block.x, block.y]) + BLOCK_PX / 2)
                matches.append(_mapped(self.matrix, points[-1] + offset, self.fixed.mpp))
        matrix, residual_px = _agreeing(np.array(points), np.array(matches), 3, AffineTransform)
        return Overlay(self.fixed, self.moving, _in_micrometres(matrix, self.fixed.mpp)), residual_px

    def patch(self, window: Window) -> tuple[Pixels, float] | None:
        """Both images, (S, S, 6), aligned once more since scanners stitch unevenly, and their correlation."""
        offset, other, correlation = self.matched(window)
        if correlation < LEAST_CORRELATION or np.abs(offset).max() > MOST_LOCAL_SHIFT * window.width:
            return None
        return np.dstack([self.fixed.read(window), other]), correlation


def register(fixed: View, moving: View, tissue: Tissue) -> tuple[Overlay, float]:
    """The overlay of two views of one resolution, and its residual in pixels. `tissue` is the fixed one's."""
    mpp = fixed.mpp * max(1, max(fixed.width, fixed.height, moving.width, moving.height) / OVERVIEW_PX)
    matrix = _first_map(fixed.slide.at(mpp), moving.slide.at(mpp))
    while (mpp := mpp / 3) > fixed.mpp:
        matrix = Overlay(fixed.slide.at(mpp), moving.slide.at(mpp), matrix).refined(tissue)[0].matrix
    return Overlay(fixed, moving, matrix).refined(tissue)
