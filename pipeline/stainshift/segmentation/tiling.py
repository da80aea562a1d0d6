"""Segmenting a slide tile by tile, after translating each tile if there is a translator.

The segmenters of one call are seeds of one model, so they all take the same windows.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from stainshift.core.errors import Problem
from stainshift.core.labels import BACKGROUND, OBJECT
from stainshift.formats.pyramid import Pixels
from stainshift.networks.tensors import centre
from stainshift.plan.gpu_memory import INFERENCE_PX
from stainshift.segmentation.interface import Maps, Segmenter
from stainshift.segmentation.windows import CentredWindows, windows_for
from stainshift.slides.slide import View, Window
from stainshift.slides.tissue.mask import Tissue
from stainshift.training.overlap import ahead, fetch, one_behind, readers
from stainshift.translation.interface import Translator

BATCH_PX = {"cpu": 512**2, "cuda": INFERENCE_PX}
MOST_CORES = 16
"""More threads would mostly wait for Python's lock."""
Item = TypeVar("Item")
Result = TypeVar("Result")


class Prediction(NamedTuple):
    """What the segmenters say of one tile. Each array is (segmenters, S, S), unless it says otherwise."""

    labels: NDArray[np.uint8]
    in_core: NDArray[np.bool_] | None
    probabilities: NDArray[np.float32] | None
    """(segmenters, classes, S, S), with the background first."""
    familiarity: NDArray[np.float32] | None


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


def _predicted(maps: Maps, with_confidence: bool) -> list[Tensor | None]:
    """Return the fields of a `Prediction` for a whole batch, still on the device."""
    logits, core, familiarity = maps
    return [
        likeliest(logits),
        None if core is None else core.squeeze(2) > 0,
        logits.float().softmax(dim=2) if with_confidence else None,
        familiarity.squeeze(2).float().clamp(0, 1) if with_confidence and familiarity is not None else None,
    ]


def _on_each_core(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield the results in order. Each is computed by one thread, so none depends on the number of cores."""
    cores = torch.get_num_threads()

    def alone(item: Item) -> Result:
        if torch.get_num_threads() > 1:
            torch.set_num_threads(1)
        return work(item)

    try:
        yield from ahead(alone, items, min(cores, MOST_CORES))
    finally:
        torch.set_num_threads(cores)  # A thread's choice is also that of every later thread.


def predictions(
    view: View,
    tiles: Iterable[tuple[Window, Item]],
    segmenters: Sequence[Segmenter],
    translator: Translator | None,
    *,
    with_confidence: bool = False,
) -> Iterator[tuple[Window, Item, Prediction]]:
    """Yield each tile, what came with it, and its prediction.

    Probabilities and familiarity come only `with_confidence`. Threads read ahead, and a GPU computes the
    next batch while the caller works on this one.
    """
    windows = windows_for(view, segmenters, translator)

    def read(tile: tuple[Window, Item]) -> tuple[Window, Item, Pixels]:
        return *tile, windows.read(tile[0])

    def start(batch: list[tuple[Window, Item, Pixels]]) -> tuple[Any, ...]:
        places, items, pixels = zip(*batch, strict=True)
        maps = windows.maps(places, windows.images(places, pixels))
        finite = torch.stack([values.isfinite().all() for values in maps if values is not None]).all()
        fields = [None if field is None else fetch(field) for field in _predicted(maps, with_confidence)]
        return places, items, fetch(finite), fields

    first = segmenters[0]
    if first.window_per_core and first.device.type == "cpu":
        started = _on_each_core(lambda tile: start([read(tile)]), tiles)
    else:
        started = one_behind(map(start, batches(ahead(read, tiles, readers(first.device)), first)))
    for places, items, finite, fields in started:
        if not finite():
            raise _not_finite(view)
        for index, (place, item) in enumerate(zip(places, items, strict=True)):
            yield place, item, Prediction._make(field and field()[:, index] for field in fields)


def tissue_tiles(
    view: View, tiles: Iterable[Window], tissue: Tissue
) -> Iterator[tuple[Window, NDArray[np.bool_]]]:
    """Yield each tile that shows tissue or a lumen within the image, with the mask of those pixels."""
    section = tissue.with_lumens()
    for tile in tiles:
        mask = section.within(view, tile)
        mask[view.height - tile.y :] = mask[:, view.width - tile.x :] = False
        if mask.any():
            yield tile, mask
