"""The window in which segmenters see each tile, and how their maps get back onto that tile."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from stainshift.core.errors import Problem
from stainshift.formats.pyramid import Pixels
from stainshift.networks.tensors import centre
from stainshift.segmentation.interface import Maps, Segmenter
from stainshift.slides.slide import View, Window
from stainshift.training.overlap import send, stacked
from stainshift.translation.interface import Place, Translator

MOST_TILE_PX = 1024


class CentredWindows:
    """Each tile is the centre of its window. Beyond the slide's edges, the window is mirrored."""

    def __init__(self, view: View, segmenters: Sequence[Segmenter], translator: Translator | None) -> None:
        self.view, self.segmenters, self.translator = view, segmenters, translator
        self.tile_px, self.window_px = segmenters[0].scored_px, segmenters[0].window_px

    def _window(self, tile: Window) -> Window:
        """With the context that the translator and the segmenters need."""
        window = tile.widened(self.window_px)
        return window.widened(self.translator.covering_px(self.window_px)) if self.translator else window

    def read(self, tile: Window) -> Pixels:
        return self.view.read(self._window(tile))

    def images(self, tiles: Sequence[Window], pixels: Sequence[Pixels]) -> Tensor:
        """(N, 3, window_px, window_px) uint8, as the segmenters see them. Each is translated once."""
        device = self.segmenters[0].device
        images = send(stacked(pixels, device), device)
        if self.translator:
            places = [Place(window.x, window.y) for window in map(self._window, tiles)]
            images = self.translator.translate(images, places)
        return centre(images, self.window_px, self.window_px)

    @torch.no_grad()
    def maps(self, tiles: Sequence[Window], images: Tensor) -> Maps:
        """Return the segmenters' maps on the tiles, each (segmenters, N, channels, tile_px, tile_px)."""
        maps = self.segmenters[0].maps_of_all(self.segmenters, images / 255)
        return maps.each(lambda values: centre(values, self.tile_px, self.tile_px))


def window_inside(view: View, x: float, y: float, window_px: int, token_px: int) -> Window:
    """Around a point, but moved inside the image. Where the image is smaller, so is the window."""
    width, height = (
        min(window_px, math.ceil(side / token_px) * token_px) for side in (view.width, view.height)
    )
    left = max(0, min(round(x - width / 2), view.width - width))
    top = max(0, min(round(y - height / 2), view.height - height))
    return Window(left, top, width, height)


class InsideWindows:
    """Windows at the segmenters' own resolution that stay inside the slide, since padding misleads them.

    Their maps are resampled onto the tiles, so that every segmenter is scored on the same pixels.
    """

    def __init__(self, view: View, segmenters: Sequence[Segmenter], mpp: float) -> None:
        self.segmenters, self.own_view, self.zoom = segmenters, view.slide.at(mpp), view.mpp / mpp
        self.tile_px = min(max(1, int(segmenters[0].scored_px / self.zoom)), MOST_TILE_PX)

    def _window(self, tile: Window) -> Window:
        x, y = ((start + self.tile_px / 2) * self.zoom for start in (tile.x, tile.y))
        return window_inside(self.own_view, x, y, self.segmenters[0].window_px, self.segmenters[0].token_px)

    def read(self, tile: Window) -> Pixels:
        return self.own_view.read(self._window(tile))

    def images(self, tiles: Sequence[Window], pixels: Sequence[Pixels]) -> Tensor:
        return send(stacked(pixels, self.segmenters[0].device), self.segmenters[0].device)

    def _on_tile(self, tile: Window, values: Tensor) -> Tensor:
        window, centres = self._window(tile), torch.arange(self.tile_px, device=values.device) + 0.5
        across = ((tile.x + centres) * self.zoom - window.x) / window.width
        down = ((tile.y + centres) * self.zoom - window.y) / window.height
        grid = 2 * torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=-1) - 1
        return F.grid_sample(
            values, grid.expand(len(values), -1, -1, -1), padding_mode="border", align_corners=False
        )

    @torch.no_grad()
    def maps(self, tiles: Sequence[Window], images: Tensor) -> Maps:
        maps = self.segmenters[0].maps_of_all(self.segmenters, images / 255)
        return maps.each(lambda values: torch.stack(list(map(self._on_tile, tiles, values.unbind(1))), dim=1))


def windows_for(
    view: View, segmenters: Sequence[Segmenter], translator: Translator | None
) -> CentredWindows | InsideWindows:
    if segmenters[0].mpp is None:
        return CentredWindows(view, segmenters, translator)
    if translator:
        raise Problem("This segmenter has a resolution of its own, and takes only untranslated images.")
    return InsideWindows(view, segmenters, segmenters[0].mpp)
