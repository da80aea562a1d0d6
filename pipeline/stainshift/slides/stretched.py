"""An image whose pixels are not square, read on a grid of square ones."""

import math
from pathlib import Path

import numpy as np

from stainshift.formats.pyramid import Pixels
from stainshift.slides.resampling import reach_px, resampled
from stainshift.slides.slide import Slide, View, Window


class StretchedView:
    """A slide at `mpp`, as a `View` is, although its rows lie `row_mpp` µm apart and its columns `slide.mpp`.

    `origin_px` is the place in the slide, across and down, at which the view starts.
    """

    def __init__(
        self, slide: Slide, row_mpp: float, mpp: float, origin_px: tuple[float, float] = (0, 0)
    ) -> None:
        scales = np.array([mpp / slide.mpp, mpp / row_mpp])
        sizes = (np.array([slide.width, slide.height]) - origin_px) / scales
        self.width, self.height = (max(1, int(size + 1e-6)) for size in sizes)
        # Resampling twice blurs, so the first step keeps at least twice the resolution.
        self._source = slide.at(slide.mpp * max(1, int(scales.min() / 2)))
        self._steps, self._origin = scales / self._source.scale, np.array(origin_px) / self._source.scale

    def read(self, window: Window) -> Pixels:
        """Return (height, width, 3) RGB, mirrored beyond the edges."""
        columns, rows = window.mirrored(self.width, self.height)
        first = np.array([columns.min(), rows.min()])
        size = np.array([columns.max(), rows.max()]) - first + 1
        start = self._origin + first * self._steps
        reach = math.ceil(reach_px(self._steps.max()))
        corner = np.floor(start).astype(int) - reach
        around = np.ceil(size * self._steps).astype(int) + 2 * reach + 1
        pixels = self._source.read(Window(*corner.tolist(), *around.tolist()))
        (left, top), (right, bottom) = start - corner, start - corner + size * self._steps
        inside = resampled(pixels, int(size[0]), int(size[1]), (left, top, right, bottom))
        return inside[np.ix_(rows - first[1], columns - first[0])]


def view_of(file: Path, column_mpp: float, row_mpp: float | None, mpp: float) -> View | StretchedView:
    """Return an image at `mpp`. Without `row_mpp`, its pixels are square."""
    slide = Slide(file, column_mpp)
    return StretchedView(slide, row_mpp, mpp) if row_mpp else slide.at(mpp)
