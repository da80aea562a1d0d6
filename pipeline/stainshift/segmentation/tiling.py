"""Segmenting a slide tile by tile, after translating each tile if there is a translator.

The segmenters of one call are seeds of one model, so they all take the same windows.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from shapely import affinity
from shapely.geometry.base import BaseGeometry
from torch import Tensor

from stainshift.core.errors import Problem
from stainshift.core.labels import BACKGROUND, OBJECT
from stainshift.formats.pyramid import Pixels
from stainshift.networks.tensors import centre
from stainshift.plan.gpu_memory import INFERENCE_PX
from stainshift.segmentation.interface import Segmenter
from stainshift.segmentation.windows import CentredWindows, windows_for
from stainshift.slides.annotations.tracing import joined, traced
from stainshift.slides.slide import View, Window
from stainshift.slides.tissue.mask import Tissue
from stainshift.training.overlap import ahead, fetch, one_behind, readers
from stainshift.translation.interface import Translator

BATCH_PX = {"cpu": 512**2, "cuda": INFERENCE_PX}
Item = TypeVar("Item")
MOST_CORNERS = 50_000
"""Of an outline. A lace across a whole slide would take gigabytes to join, and QuPath could not draw it."""


def tiles_of(view: View, segmenter: Segmenter) -> list[Window]:
    """Squares that cover each pixel once, row by row."""
    return view.blocks(windows_for(view, [segmenter], None).tile_px)


def likeliest(logits: Tensor) -> Tensor:
    """(..., classes, h, w) to the uint8 labels (..., h, w). The earlier class wins a tie."""
    if logits.shape[-3] == 2:
        return (logits[..., OBJECT, :, :] > logits[..., BACKGROUND, :, :]).to(torch.uint8)
    return logits.max(dim=-3).indices.to(torch.uint8)


def _not_finite(view: View) -> Problem:
    return Problem(f"A segmenter's output on {view.slide.name} is not finite, so it cannot be scored.")


def batches(items: Iterator[Item], segmenter: Segmenter) -> Iterator[list[Item]]:
    size = max(1, BATCH_PX[segmenter.device.type] // segmenter.window_px**2)
    while batch := list(islice(items, size)):
        yield batch


def _stitched(tiles: Tensor, across: int) -> Tensor:
    """(N, C, S, S), row by row, to (C, rows × S, across × S)."""
    rows = [torch.cat(list(row), dim=2) for row in tiles.unflatten(0, (-1, across))]
    return torch.cat(rows, dim=1)


def segment_area(
    view: View, area: Window, segmenters: Sequence[Segmenter], translator: Translator | None
) -> tuple[Pixels, NDArray[np.uint8]]:
    """The area as the segmenters saw it, (H, W, 3), and their predictions, (segmenters, H, W)."""
    windows = CentredWindows(view, segmenters, translator)
    tile_px, seen, predicted = windows.tile_px, [], []
    rows, columns = range(0, area.height, tile_px), range(0, area.width, tile_px)
    every = (Window(area.x + x, area.y + y, tile_px, tile_px) for y in rows for x in columns)
    for tiles in batches(every, segmenters[0]):
        images = windows.images(tiles, list(map(windows.read, tiles)))
        logits = windows.maps(tiles, images).logits
        if not logits.isfinite().all():
            raise _not_finite(view)
        seen.append(centre(images, tile_px, tile_px).cpu())
        predicted.append(likeliest(logits).transpose(0, 1).cpu())
    rgb, masks = (
        _stitched(torch.cat(parts), len(columns))[:, : area.height, : area.width]
        for parts in (seen, predicted)
    )
    return rgb.permute(1, 2, 0).contiguous().numpy(), masks.numpy()


def predictions(
    view: View,
    tiles: Iterable[tuple[Window, Item]],
    segmenters: Sequence[Segmenter],
    translator: Translator | None,
) -> Iterator[tuple[Window, Item, NDArray[np.uint8]]]:
    """Each tile, what came with it, and the (segmenters, S, S) predictions.

    Threads read ahead, and a GPU computes the next batch while the caller works on this one.
    """
    windows = windows_for(view, segmenters, translator)

    def read(tile: tuple[Window, Item]) -> tuple[Window, Item, Pixels]:
        return *tile, windows.read(tile[0])

    def started() -> Iterator[Any]:
        for batch in batches(ahead(read, tiles, readers(segmenters[0].device)), segmenters[0]):
            places, items, pixels = zip(*batch, strict=True)
            logits = windows.maps(places, windows.images(places, pixels)).logits
            yield places, items, fetch(logits.isfinite().all()), fetch(likeliest(logits))

    for places, items, finite, predicted in one_behind(started()):
        if not finite():
            raise _not_finite(view)
        yield from zip(places, items, predicted().swapaxes(0, 1), strict=True)


def predicted_tiles(
    view: View, tiles: Iterable[Window], tissue: Tissue, segmenter: Segmenter, translator: Translator | None
) -> Iterator[tuple[Window, NDArray[np.uint8]]]:
    """Yield each tile that shows tissue or a lumen, with its labels within the image. Other glass gets 0."""
    section = tissue.with_lumens()
    on_tissue = ((tile, mask) for tile in tiles if (mask := section.within(view, tile)).any())
    for tile, mask, (predicted,) in predictions(view, on_tissue, [segmenter], translator):
        yield tile, (predicted * mask)[: view.height - tile.y, : view.width - tile.x]


def predicted_outlines(
    view: View, tiles: Iterable[Window], tissue: Tissue, segmenter: Segmenter, translator: Translator | None
) -> dict[int, list[BaseGeometry]]:
    """By class, in the slide's full-resolution pixels."""
    pieces = defaultdict(list)
    for tile, inside in predicted_tiles(view, tiles, tissue, segmenter, translator):
        for number, piece in traced(inside.astype(np.int64), tile.x, tile.y):
            pieces[number].append(piece)
    return {
        number: [
            affinity.scale(shape, view.scale, view.scale, origin=(0, 0))
            for shape in joined(own, MOST_CORNERS)
        ]
        for number, own in pieces.items()
    }
