"""MDS1: segmenting an image with another stain's U-Nets, after translating it into that stain."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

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
from stainshift.study.labels import IGNORED, OBJECT
from stainshift.study.settings import SegmenterSettings
from stainshift.training.store import StoredModel
from stainshift.training.weights import load_weights
from stainshift.translation.interface import Translator

BATCH_PX = {"cpu": 512**2, "cuda": 8 * 512**2}
Item = TypeVar("Item")


def load_segmenter(folder: Path, device: torch.device) -> Segmenter:
    stored = StoredModel(folder)
    settings = stored.card().model.settings
    assert isinstance(settings, SegmenterSettings)
    return load_weights(Segmenter(settings), stored.weights, device)


@torch.no_grad()
def segment(
    view: View, tiles: Sequence[Window], segmenters: Sequence[Segmenter], translator: Translator | None
) -> tuple[Tensor, Tensor]:
    """Translate each tile with its context once, and give it to all the U-Nets.

    Tiles have the U-Nets' `scored_px` as their side, S. Returns the tiles as the U-Nets saw them,
    (N, 3, S, S) uint8, and the predictions, (U-Nets, N, S, S) bool.
    """
    patch_px, scored_px = segmenters[0].settings.patch_px, segmenters[0].settings.scored_px
    read_px = translator.covering_px(patch_px) if translator else patch_px
    pixels = np.stack([view.read(tile.widened(patch_px).widened(read_px)) for tile in tiles])
    images = torch.from_numpy(pixels).to(segmenters[0].mean.device).permute(0, 3, 1, 2)
    images = centre(translator(images) if translator else images, patch_px, patch_px)
    logits = torch.stack([centre(segmenter(images / 255), scored_px, scored_px) for segmenter in segmenters])
    if not logits.isfinite().all():
        raise Problem(f"A U-Net's output on {view.slide.name} is not finite, so it cannot be scored.")
    return centre(images, scored_px, scored_px), logits[:, :, 1] > logits[:, :, 0]


def scored_tiles(
    view: View, tissue: Tissue, annotation: Annotation, scored_px: int
) -> Iterator[tuple[Window, Pixels]]:
    """Tiles that cover each pixel once, with labels that are `IGNORED` wherever a pixel does not count.

    Tissue counts, and so does an object outside the tissue mask: a bad mask must not raise the score.
    """
    for tile in view.blocks(scored_px):
        labels = annotation.labels(view, tile)
        labels[~tissue.within(view, tile) & (labels != OBJECT)] = IGNORED
        labels[view.height - tile.y :] = labels[:, view.width - tile.x :] = IGNORED
        if (labels != IGNORED).any():
            yield tile, labels


def batches(items: Iterator[Item], segmenter: Segmenter) -> Iterator[list[Item]]:
    size = max(1, BATCH_PX[segmenter.mean.device.type] // segmenter.settings.patch_px**2)
    while batch := list(islice(items, size)):
        yield batch


def predicted_outlines(
    view: View, tiles: Iterable[Window], tissue: Tissue, segmenter: Segmenter, translator: Translator | None
) -> list[BaseGeometry]:
    """What MDS1 would count as predicted within the tissue, in the slide's full-resolution pixels."""
    pieces = []
    for batch in batches((tile for tile in tiles if tissue.within(view, tile).any()), segmenter):
        predictions = segment(view, batch, [segmenter], translator)[1][0].cpu().numpy()
        for tile, predicted in zip(batch, predictions, strict=True):
            inside = (predicted & tissue.within(view, tile))[: view.height - tile.y, : view.width - tile.x]
            pieces += [piece for _, piece in traced(inside.astype(np.int64), tile.x, tile.y)]
    return [affinity.scale(shape, view.scale, view.scale, origin=(0, 0)) for shape in joined(pieces)]


def count_errors(
    view: View,
    tissue: Tissue,
    annotation: Annotation,
    segmenters: Sequence[Segmenter],
    translator: Translator | None,
    *,
    least_object_um2: float = 0,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each U-Net its tp, fp, fn and tn in pixels, and its tp, fp and fn in objects."""
    settings, objects = segmenters[0].settings, annotation.objects
    pixel_counts = np.zeros((len(segmenters), 4), np.int64)
    tallies = [ObjectTally(len(objects.shapes), least_object_um2 / view.mpp**2) for _ in segmenters]
    for batch in batches(scored_tiles(view, tissue, annotation, settings.scored_px), segmenters[0]):
        _, predictions = segment(view, [tile for tile, _ in batch], segmenters, translator)
        for (tile, labels), by_unet in zip(batch, predictions.transpose(0, 1).cpu().numpy(), strict=True):
            counted = labels != IGNORED
            truth, numbers = labels[counted] == OBJECT, objects.number(*view.centres(tile)) * counted
            for counts, tally, predicted in zip(pixel_counts, tallies, by_unet, strict=True):
                counts += np.bincount(2 * ~predicted[counted] + ~truth, minlength=4)
                tally.add(tile, predicted & counted, numbers)
    wanted = annotation.counted(objects.centres())
    return pixel_counts, np.array([tally.counts(wanted) for tally in tallies])
