"""Segmenting any slide with a stored model."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stainshift.config.model_spec import ModelSpec
from stainshift.config.models import SegmenterSettings
from stainshift.core.labels import BACKGROUND
from stainshift.segmentation.confidence import object_confidences, slide_confidence
from stainshift.segmentation.evidence import Evidence
from stainshift.segmentation.found import Found
from stainshift.segmentation.interface import Segmenter
from stainshift.segmentation.objects import Marks
from stainshift.segmentation.outlines import outlines_of
from stainshift.segmentation.tiling import Prediction, predictions, tiles_of, tissue_tiles
from stainshift.slides.slide import View, Window
from stainshift.slides.tissue.mask import Tissue
from stainshift.translation.interface import Translator
from stainshift.translation.progress import with_progress
from stainshift.translation.whole_slide import fitted_to_slide

IN_MEMORY_BYTES = 2**26
DECIMALS = 4


class Segmenting:
    """A segmenter and, if images go through one first, a translator."""

    def __init__(self, model: ModelSpec, segmenter: Segmenter, translator: Translator | None) -> None:
        assert isinstance(model.settings, SegmenterSettings)
        self.model, self.settings = model, model.settings
        self.segmenter, self.translator = segmenter, translator

    def _predictions(
        self, view: View, tissue: Tissue, tiles: Iterable[Window], *, with_confidence: bool
    ) -> Iterator[tuple[Window, NDArray[np.bool_], Prediction]]:
        """Yield each of the tiles that has anything to segment, the mask of that, and its prediction."""
        translator = self.translator and fitted_to_slide(self.translator, view.slide.name, view, tissue)
        shown = tissue_tiles(
            view, tiles, Tissue.everywhere(view) if self.settings.scored_on_glass else tissue
        )
        return predictions(view, shown, [self.segmenter], translator, with_confidence=with_confidence)

    def _tiles(self, view: View) -> AbstractContextManager[Iterable[Window]]:
        return with_progress(tiles_of(view, self.segmenter), "Segmenting")

    def _gather(self, view: View, tissue: Tissue, evidence: Evidence) -> Marks:
        """Go through the slide once, and return what is marked on it."""
        marks = Marks(view.width, view.height)
        with self._tiles(view) as tiles:
            for tile, mask, seen in self._predictions(view, tissue, tiles, with_confidence=True):
                labels = seen.labels[0] * mask
                marks.add(tile, labels, None if seen.in_core is None else seen.in_core[0])
                evidence.add(tile, mask, labels, seen)
        return marks

    def find(
        self, view: View, tissue: Tissue, *, label: str | None = None, least_um2: float | None = None
    ) -> Found:
        """Return the outline of each object, with touching ones apart, and how far they can be trusted.

        Without `least_um2`, specks are what the model's card says. One of version 0.1 names none. It only
        leaves objects out, and does not change where they are split.
        """
        names = (label,) if label and not self.settings.class_names else self.model.classes
        stored = self.model.least_object_um2 or [0] * len(names)
        least_px = [least / view.mpp**2 for least in stored]
        with SpooledTemporaryFile(IN_MEMORY_BYTES) as file:
            evidence = Evidence(len(names), file)
            objects = self._gather(view, tissue, evidence).objects(least_px)
            confidences = object_confidences(evidence.of_objects(objects.runs)).round(DECIMALS)
        leasts = stored if least_um2 is None else [least_um2] * len(names)
        is_speck = objects.runs.areas() * view.mpp**2 < np.array([0, *leasts])[objects.classes]
        shapes, numbers = outlines_of(objects.runs[~is_speck[objects.runs.numbers]], view.scale)
        of_class = [objects.classes[numbers] == number for number in range(1, len(names) + 1)]
        return Found(
            names,
            [list(shapes[kept]) for kept in of_class],
            view.slide.mpp,
            tissue.area_um2(view.slide),
            leasts,
            confidences=[confidences[numbers[kept] - 1].tolist() for kept in of_class],
            confidence=[
                round(slide_confidence(evidence.of_slide(number), least), DECIMALS)
                for number, least in enumerate(least_px, 1)
            ],
            specks=np.bincount(objects.classes[is_speck], minlength=len(names) + 1)[1:].tolist(),
        )

    def labels(self, view: View, tissue: Tissue) -> NDArray[np.uint8]:
        """Return the (H, W) class of each pixel. Glass gets 0."""
        labels = np.zeros((view.height, view.width), np.uint8)
        with self._tiles(view) as tiles:
            for tile, mask, seen in self._predictions(view, tissue, tiles, with_confidence=False):
                _paste(labels, tile, mask, seen.labels[0])
        return labels

    def probabilities(self, view: View, tissue: Tissue) -> NDArray[np.float32]:
        """Return (H, W, 1 + classes) probabilities, the background's first. Glass is background for sure."""
        whole = np.zeros((view.height, view.width, self.settings.outputs), np.float32)
        whole[..., BACKGROUND] = 1
        with self._tiles(view) as tiles:
            for tile, mask, seen in self._predictions(view, tissue, tiles, with_confidence=True):
                assert seen.probabilities is not None
                _paste(whole, tile, mask, np.moveaxis(seen.probabilities[0], 0, -1))
        return whole


def _paste(whole: NDArray[Any], tile: Window, mask: NDArray[np.bool_], values: NDArray[Any]) -> None:
    """Copy a tile's values into the whole image wherever its mask is set, which is never beyond the image."""
    place = whole[tile.y : tile.y + tile.height, tile.x : tile.x + tile.width]
    place[mask[: place.shape[0], : place.shape[1]]] = values[mask]
