"""MDS1: segmenting an image with another stain's U-Nets, after translating it into that stain."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from shapely import affinity
from shapely.geometry.base import BaseGeometry
from torch import Tensor

from stainshift.networks.unet import Segmenter, centre
from stainshift.scoring.objects import ObjectTally
from stainshift.slides.annotations import Annotation
from stainshift.slides.formats import Pixels
from stainshift.slides.slide import View, Window
from stainshift.slides.tissue import Tissue
from stainshift.slides.tracing import joined, traced
from stainshift.study.base import Problem
from stainshift.study.gpu_memory import INFERENCE_PX
from stainshift.study.labels import BACKGROUND, IGNORED, OBJECT
from stainshift.study.settings import SegmenterSettings
from stainshift.training.overlap import ahead, fetch, one_behind, readers, send, stacked
from stainshift.training.store import StoredModel
from stainshift.training.weights import load_weights
from stainshift.translation.interface import Translator

BATCH_PX = {"cpu": 512**2, "cuda": INFERENCE_PX}
Item = TypeVar("Item")


def load_segmenter(folder: Path, device: torch.device) -> Segmenter:
    stored = StoredModel(folder)
    settings = stored.card().model.settings
    assert isinstance(settings, SegmenterSettings)
    return load_weights(Segmenter(settings), stored.weights, device)


def _read(view: View, tile: Window, segmenter: Segmenter, translator: Translator | None) -> Pixels:
    """A tile with the context that the translator and the U-Net need."""
    patch_px = segmenter.settings.patch_px
    return view.read(
        tile.widened(patch_px).widened(translator.covering_px(patch_px) if translator else patch_px)
    )


@torch.no_grad()
def _logits(
    pixels: Sequence[Pixels], segmenters: Sequence[Segmenter], translator: Translator | None
) -> tuple[Tensor, Tensor]:
    """Translate each tile once, and give it to all the U-Nets. Returns images and logits without context."""
    settings, device = segmenters[0].settings, segmenters[0].mean.device
    patch_px, scored_px = settings.patch_px, settings.scored_px
    images = send(stacked(pixels, device), device)
    images = centre(translator(images) if translator else images, patch_px, patch_px)
    rgb = images / 255
    logits = torch.stack([centre(segmenter(rgb), scored_px, scored_px) for segmenter in segmenters])
    return centre(images, scored_px, scored_px), logits


def _not_finite(view: View) -> Problem:
    return Problem(f"A U-Net's output on {view.slide.name} is not finite, so it cannot be scored.")


def segment(
    view: View, tiles: Sequence[Window], segmenters: Sequence[Segmenter], translator: Translator | None
) -> tuple[Tensor, Tensor]:
    """A few tiles as the U-Nets saw them, (N, 3, S, S) uint8, and the predictions, (U-Nets, N, S, S) bool.

    Tiles have the U-Nets' `scored_px` as their side, S.
    """
    pixels = [_read(view, tile, segmenters[0], translator) for tile in tiles]
    images, logits = _logits(pixels, segmenters, translator)
    if not logits.isfinite().all():
        raise _not_finite(view)
    return images, logits[:, :, 1] > logits[:, :, 0]


def batches(items: Iterator[Item], segmenter: Segmenter) -> Iterator[list[Item]]:
    size = max(1, BATCH_PX[segmenter.mean.device.type] // segmenter.settings.patch_px**2)
    while batch := list(islice(items, size)):
        yield batch


def predictions(
    view: View,
    tiles: Iterable[tuple[Window, Item]],
    segmenters: Sequence[Segmenter],
    translator: Translator | None,
) -> Iterator[tuple[Window, Item, NDArray[np.bool_]]]:
    """Each tile, what came with it, and the (U-Nets, S, S) predictions.

    Threads read ahead, and a GPU computes the next batch while the caller works on this one.
    """

    def read(tile: tuple[Window, Item]) -> tuple[Window, Item, Pixels]:
        return *tile, _read(view, tile[0], segmenters[0], translator)

    def started() -> Iterator[Any]:
        device = segmenters[0].mean.device
        for batch in batches(ahead(read, tiles, readers(device)), segmenters[0]):
            logits = _logits([pixels for _, _, pixels in batch], segmenters, translator)[1]
            yield batch, fetch(logits.isfinite().all()), fetch(logits[:, :, 1] > logits[:, :, 0])

    for batch, finite, predicted in one_behind(started()):
        if not finite():
            raise _not_finite(view)
        for (tile, item, _), by_unet in zip(batch, predicted().swapaxes(0, 1), strict=True):
            yield tile, item, by_unet


def predicted_outlines(
    view: View, tiles: Iterable[Window], tissue: Tissue, segmenter: Segmenter, translator: Translator | None
) -> list[BaseGeometry]:
    """What MDS1 would count as predicted within the tissue, in the slide's full-resolution pixels."""
    pieces = []
    on_tissue = ((tile, mask) for tile in tiles if (mask := tissue.within(view, tile)).any())
    for tile, mask, (predicted,) in predictions(view, on_tissue, [segmenter], translator):
        inside = (predicted & mask)[: view.height - tile.y, : view.width - tile.x]
        pieces += [piece for _, piece in traced(inside.astype(np.int64), tile.x, tile.y)]
    return [affinity.scale(shape, view.scale, view.scale, origin=(0, 0)) for shape in joined(pieces)]


def labelled_tiles(
    view: View, tissue: Tissue, annotation: Annotation, scored_px: int
) -> Iterator[tuple[Window, Pixels, int]]:
    """Tiles that cover each pixel once, with labels that are `IGNORED` wherever a pixel does not count.

    Tissue counts, and so does an object outside the tissue mask. Background outside it is dropped, and any
    false positive with it, so a tighter mask can raise the score. The number is that of such pixels.
    """
    for tile in view.blocks(scored_px):
        labels = annotation.labels(view, tile)
        labels[view.height - tile.y :] = labels[:, view.width - tile.x :] = IGNORED
        dropped = ~tissue.within(view, tile) & (labels == BACKGROUND)
        labels[dropped] = IGNORED
        yield tile, labels, int(np.count_nonzero(dropped))


def confusion_counts(predicted: NDArray[np.bool_], truth: NDArray[np.bool_], counted_px: int) -> list[int]:
    """tp, fp, fn and tn. Both masks are false wherever a pixel does not count."""
    tp, found, wanted = (int(np.count_nonzero(mask)) for mask in (predicted & truth, predicted, truth))
    fp, fn = found - tp, wanted - tp
    return [tp, fp, fn, counted_px - tp - fp - fn]


class Errors(NamedTuple):
    pixels: NDArray[np.int64]
    """For each U-Net its tp, fp, fn and tn."""
    objects: NDArray[np.int64]
    """For each U-Net its tp, fp and fn."""
    dropped_px: int
    """The annotated background that lies outside the tissue mask, and is not scored."""


def count_errors(
    view: View,
    tissue: Tissue,
    annotation: Annotation,
    segmenters: Sequence[Segmenter],
    translator: Translator | None,
    *,
    least_object_um2: float = 0,
) -> Errors:
    objects, dropped_px = annotation.objects, 0
    pixel_counts = np.zeros((len(segmenters), 4), np.int64)
    tallies = [ObjectTally(len(objects.shapes), least_object_um2 / view.mpp**2) for _ in segmenters]

    def scored_tiles() -> Iterator[tuple[Window, Pixels]]:
        nonlocal dropped_px
        for tile, labels, dropped in labelled_tiles(
            view, tissue, annotation, segmenters[0].settings.scored_px
        ):
            dropped_px += dropped
            if (labels != IGNORED).any():
                yield tile, labels

    for tile, labels, by_unet in predictions(view, scored_tiles(), segmenters, translator):
        counted, truth = labels != IGNORED, labels == OBJECT
        numbers = objects.number(*view.centres(tile)) * counted
        for counts, tally, predicted in zip(pixel_counts, tallies, by_unet & counted, strict=True):
            counts += confusion_counts(predicted, truth, int(np.count_nonzero(counted)))
            tally.add(tile, predicted, numbers)
    wanted = annotation.counted(objects.centres())
    return Errors(pixel_counts, np.array([tally.counts(wanted) for tally in tallies]), dropped_px)
