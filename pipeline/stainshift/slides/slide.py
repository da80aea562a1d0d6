"""A slide, read at any resolution on a grid that starts at its top left corner."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stainshift.core.errors import Problem, one_line
from stainshift.formats.levels import downsample_by_size
from stainshift.formats.opening import open_pyramid
from stainshift.formats.pyramid import READ_ERRORS, ArrayPyramid, Pixels
from stainshift.slides.resampling import reach_px, resampled

PLAUSIBLE_MPP = (0.05, 20)
MAX_SIDE_PX = 1_000_000
MAX_UNBACKED_PX, MAX_PX_PER_BYTE = 2_000_000_000, 1000
MAX_READ_PX = 2048**2


class NoPixelSize(Problem):
    def __init__(self, fault: str) -> None:
        super().__init__(f"{fault} Add an mpp column.")
        self.fault = fault


@dataclass(frozen=True)
class Window:
    """A rectangle in the pixels of a `View`. It may reach beyond the image."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def around(cls, x: float, y: float, size_px: int) -> "Window":
        return cls(math.floor(x - size_px / 2 + 0.5), math.floor(y - size_px / 2 + 0.5), size_px, size_px)

    def widened(self, size_px: int) -> "Window":
        """The larger square from which a central crop gives this one."""
        margin = (size_px - self.width) // 2
        return Window(self.x - margin, self.y - margin, size_px, size_px)

    def mirrored(self, width: int, height: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The image's columns and rows that the window shows, if the image is mirrored at its edges."""

        def fold(start: int, length: int, size: int) -> NDArray[np.int64]:
            lap = np.arange(start, start + length) % (2 * size)
            return np.minimum(lap, 2 * size - 1 - lap)

        return fold(self.x, self.width, width), fold(self.y, self.height, height)


class Slide:
    """The scanned part of an image file, which is also what QuPath shows of it."""

    def __init__(self, image: Path | Pixels, mpp: float | None = None, scene: int | None = None) -> None:
        self.path = image if isinstance(image, Path) else None
        self.name = self.path.name if self.path else "The array"
        self.pyramid = open_pyramid(image, scene) if isinstance(image, Path) else ArrayPyramid(image)
        self.left, self.top, self.width, self.height = self.pyramid.bounds or (0, 0, *self.pyramid.sizes[0])
        if max(self.width, self.height) > MAX_SIDE_PX:
            raise Problem(f"{self.name} has a side of over {MAX_SIDE_PX:,} pixels. Export a part of it.")
        if self.path:
            self._require_overview(self.path)
        self.mpp = mpp or self._stated_mpp()

    def _require_overview(self, path: Path) -> None:
        """Refuse a small file that claims an image that would take hours to read. Tiles may share data."""
        coarsest = max(filter(math.isfinite, self.pyramid.downsamples))
        pixels = self.width * self.height / coarsest**2
        if pixels > max(MAX_UNBACKED_PX, MAX_PX_PER_BYTE * path.stat().st_size):
            raise Problem(
                f"{self.name} claims {self.width:,} × {self.height:,} pixels, but has next to no data and no "
                "small level. Export the scanned part as a pyramid."
            )

    def _stated_mpp(self) -> float:
        if self.pyramid.mpp is None:
            raise NoPixelSize(f"{self.name} has no pixel size.")
        across, down = self.pyramid.mpp
        if not PLAUSIBLE_MPP[0] <= across <= PLAUSIBLE_MPP[1]:
            raise NoPixelSize(
                f"{self.name} has no pixel size that a microscope could have: it states {across:.4g} µm."
            )
        if not math.isclose(across, down, rel_tol=0.01):
            raise Problem(
                f"{self.name} has non-square pixels ({across:.4g} × {down:.4g} µm). Resample it, "
                "or, if the file is mistaken, override it with an mpp column or --mpp."
            )
        return round((across + down) / 2, 6)

    def downsample(self, level: int) -> float:
        return self.pyramid.downsamples[level]

    def at(self, mpp: float) -> "View":
        return View(self, mpp)


class View:
    """A slide at one resolution. Pixel (x, y) covers the slide from `scale` × (x, y) on."""

    def __init__(self, slide: Slide, mpp: float) -> None:
        self.slide = slide
        self.mpp = mpp
        self.scale = mpp / slide.mpp
        self.width, self.height = (max(1, int(px / self.scale + 1e-6)) for px in (slide.width, slide.height))
        self.level = self._level_among(slide.pyramid.downsamples)

    def _level_among(self, downsamples: list[float]) -> int:
        # Scanners state 0.2527 µm for 0.25, so a level that is 2% too coarse still serves.
        return max((n for n, own in enumerate(downsamples) if own <= self.scale * 1.02), default=0)

    @property
    def fixes(self) -> set[str]:
        """The words for `Facts.image_reading` that apply to this view's pixels."""
        pyramid = self.slide.pyramid
        by_size = [downsample_by_size(pyramid.sizes[0], size) for size in pyramid.sizes]
        same = (
            self._level_among(by_size) == self.level
            and by_size[self.level] == pyramid.downsamples[self.level]
        )
        return pyramid.fixes[self.level] | (set() if same else {"padded levels"})

    def blocks(self, size_px: int) -> list[Window]:
        """Squares that cover the view, row by row."""
        rows, columns = range(0, self.height, size_px), range(0, self.width, size_px)
        return [Window(x, y, size_px, size_px) for y in rows for x in columns]

    def centres(self, window: Window) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Where the centres of the window's columns and rows lie, in full-resolution pixels."""
        columns, rows = window.mirrored(self.width, self.height)
        return (columns + 0.5) * self.scale, (rows + 0.5) * self.scale

    def read(self, window: Window) -> Pixels:
        """(height, width, 3) RGB, mirrored beyond the slide's edges."""
        columns, rows = window.mirrored(self.width, self.height)
        if max(self.width * self.height, self.slide.width * self.slide.height // 4) <= MAX_READ_PX:
            strip = self.whole[:, columns.min() : columns.max() + 1]
            return strip[rows].take(columns - columns.min(), axis=1)
        x, y = int(columns.min()), int(rows.min())
        width, height = int(columns.max()) - x + 1, int(rows.max()) - y + 1
        inside = self._resample(x, y, width, height)
        if Window(x, y, width, height) == window:
            return inside
        return inside[np.ix_(rows - y, columns - x)]

    @cached_property
    def whole(self) -> Pixels:
        return self._resample(0, 0, self.width, self.height)

    def _resample(self, x: int, y: int, width: int, height: int) -> Pixels:
        slide = self.slide
        downsample = slide.downsample(self.level)
        step = self.scale / downsample
        if width * height * step**2 > MAX_READ_PX and max(width, height) > 1:
            if width > height:
                halves = [(x, y, width // 2, height), (x + width // 2, y, width - width // 2, height)]
            else:
                halves = [(x, y, width, height // 2), (x, y + height // 2, width, height - height // 2)]
            return np.concatenate([self._resample(*half) for half in halves], axis=int(width > height))

        size = np.array(slide.pyramid.sizes[self.level])
        start = np.array([x, y]) * step + np.array([slide.left, slide.top]) / downsample
        end = np.minimum(start + np.array([width, height]) * step, size)
        start = np.minimum(start, end - 1e-3)
        reach = 0 if step == 1 and not (start % 1).any() else reach_px(step)
        first = np.maximum(np.floor(start - reach), 0).astype(int)
        last = np.minimum(np.ceil(end + reach), size).astype(int)
        try:
            pixels = slide.pyramid.region(self.level, *first.tolist(), *(last - first).tolist())
        except READ_ERRORS as error:
            (x_from, y_from), (x_to, y_to) = (
                np.rint(corner * downsample - (slide.left, slide.top)).clip(0).astype(int)
                for corner in (first, last)
            )
            raise Problem(
                f"{slide.name} is truncated or has a corrupt tile within x={x_from} to {x_to}, "
                f"y={y_from} to {y_to} ({one_line(error)}). Copy or scan it again."
            ) from None
        if not reach and pixels.shape[:2] == (height, width):
            return pixels
        (left, top), (right, bottom) = start - first, end - first
        return resampled(pixels, width, height, (left, top, right, bottom))
