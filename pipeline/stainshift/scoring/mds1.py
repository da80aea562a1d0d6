"""MDS1: segmenting an image with another stain's U-Nets, after translating it into that stain."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stainshift.core.labels import BACKGROUND, IGNORED
from stainshift.formats.pyramid import Pixels
from stainshift.scoring.objects import Matching, match_objects
from stainshift.segmentation.interface import Segmenter
from stainshift.segmentation.objects import Marks
from stainshift.segmentation.runs import Runs
from stainshift.segmentation.tiling import predictions, tiles_of
from stainshift.slides.annotations.annotation import Annotation
from stainshift.slides.slide import View, Window
from stainshift.slides.tissue.mask import Tissue
from stainshift.translation.interface import Translator


def labelled_tiles(
    view: View, tissue: Tissue, annotation: Annotation, tiles: Iterable[Window]
) -> Iterator[tuple[Window, Pixels, int]]:
    """The tiles with their labels that are `IGNORED` wherever a pixel does not count.

    The tissue and its lumens count, and so does an object outside them. Background outside them is dropped,
    and any false positive with it, so a tighter mask can raise the score. The number is that of such pixels.
    """
    section = tissue.with_lumens()
    for tile in tiles:
        labels = annotation.labels(view, tile)
        labels[view.height - tile.y :] = labels[:, view.width - tile.x :] = IGNORED
        dropped = ~section.within(view, tile) & (labels == BACKGROUND)
        labels[dropped] = IGNORED
        yield tile, labels, int(np.count_nonzero(dropped))


def confusion_counts(predicted: NDArray[np.bool_], truth: NDArray[np.bool_], counted_px: int) -> list[int]:
    """tp, fp, fn and tn. Both masks are false wherever a pixel does not count."""
    tp, found, wanted = (int(np.count_nonzero(mask)) for mask in (predicted & truth, predicted, truth))
    fp, fn = found - tp, wanted - tp
    return [tp, fp, fn, counted_px - tp - fp - fn]


class Errors(NamedTuple):
    pixels: NDArray[np.int64]
    """For each class and segmenter, its tp, fp, fn and tn."""
    objects: NDArray[np.int64]
    """For each class and segmenter, its tp, fp and fn."""
    dropped_px: int
    """The annotated background that lies outside the tissue and its lumens, and is not scored."""
    of_first: list[Matching]
    """For each class, the first segmenter's objects in the view's pixels."""


def count_errors(
    view: View,
    tissue: Tissue,
    annotation: Annotation,
    segmenters: Sequence[Segmenter],
    translator: Translator | None,
    *,
    least_object_um2: Sequence[float] = (0,),
) -> Errors:
    """`least_object_um2` has a value for each class."""
    by_class = [annotation.of_class(number).objects for number in range(1, len(least_object_um2) + 1)]
    pixel_counts, dropped_px = np.zeros((len(by_class), len(segmenters), 4), np.int64), 0
    marks = [Marks(view.width, view.height) for _ in segmenters]
    annotated: list[list[Runs]] = [[] for _ in by_class]

    def scored_tiles() -> Iterator[tuple[Window, Pixels]]:
        nonlocal dropped_px
        for tile, labels, dropped in labelled_tiles(view, tissue, annotation, tiles_of(view, segmenters[0])):
            dropped_px += dropped
            if (labels != IGNORED).any():
                yield tile, labels

    for tile, labels, seen in predictions(view, scored_tiles(), segmenters, translator):
        counted = labels != IGNORED
        found = seen.labels * counted
        for seed, of_seed in enumerate(marks):
            of_seed.add(tile, found[seed], None if seen.in_core is None else seen.in_core[seed])
        for index, objects in enumerate(by_class):
            truth = labels == index + 1
            annotated[index].append(Runs.of(objects.number(*view.centres(tile)) * truth, tile.x, tile.y))
            for counts, predicted in zip(pixel_counts[index], found == index + 1, strict=True):
                counts += confusion_counts(predicted, truth, int(np.count_nonzero(counted)))

    least_px = [least / view.mpp**2 for least in least_object_um2]
    truths = [Runs.joined(pieces) for pieces in annotated]
    wanted = [annotation.counted(objects.centres()) for objects in by_class]
    matches = np.zeros((len(by_class), len(segmenters), 3), np.int64)
    of_first = []
    for seed, of_seed in enumerate(marks):
        runs, classes = of_seed.objects(least_px)
        for index, least in enumerate(least_px):
            of_class = runs[classes[runs.numbers] == index + 1]
            matching = match_objects(of_class, truths[index], wanted[index], least)
            matches[index, seed] = matching.counts
            if seed == 0:
                of_first.append(matching)
    return Errors(pixel_counts, matches, dropped_px, of_first)
