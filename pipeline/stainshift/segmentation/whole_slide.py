"""Segmenting any slide with a stored model."""

import numpy as np
from numpy.typing import NDArray

from stainshift.config.model_spec import ModelSpec
from stainshift.config.models import SegmenterSettings
from stainshift.segmentation.found import Found
from stainshift.segmentation.interface import Segmenter
from stainshift.segmentation.tiling import predicted_outlines, predicted_tiles, tiles_of
from stainshift.slides.slide import View
from stainshift.slides.tissue.mask import Tissue
from stainshift.translation.interface import Translator
from stainshift.translation.whole_slide import fitted_to_slide, with_progress

DEFAULT_LABEL = "Predicted"


class Segmenting:
    """A segmenter and, if images go through one first, a translator."""

    def __init__(self, model: ModelSpec, segmenter: Segmenter, translator: Translator | None) -> None:
        assert isinstance(model.settings, SegmenterSettings)
        self.model, self.settings = model, model.settings
        self.segmenter, self.translator = segmenter, translator

    def _for_slide(self, view: View, tissue: Tissue) -> tuple[Tissue, Translator | None]:
        translator = self.translator and fitted_to_slide(self.translator, view.slide.name, view, tissue)
        return Tissue.everywhere(view) if self.settings.scored_on_glass else tissue, translator

    def find(
        self, view: View, tissue: Tissue, *, label: str | None = None, least_um2: float | None = None
    ) -> Found:
        """Without `least_um2`, specks are what the model's card says. One of version 0.1 names none."""
        (area, translator), names = self._for_slide(view, tissue), self.settings.class_names
        with with_progress(tiles_of(view, self.segmenter), "Segmenting") as tiles:
            outlines = predicted_outlines(view, tiles, area, self.segmenter, translator)
        names, mpp = names or (label or DEFAULT_LABEL,), view.slide.mpp
        stored = self.model.least_object_um2 if least_um2 is None else ()
        leasts = stored or [least_um2 or 0] * len(names)
        kept = [
            [shape for shape in outlines.get(number, ()) if shape.area * mpp**2 >= least]
            for number, least in enumerate(leasts, 1)
        ]
        return Found(names, kept, mpp, tissue.area_um2(view.slide), leasts)

    def labels(self, view: View, tissue: Tissue) -> NDArray[np.uint8]:
        area, translator = self._for_slide(view, tissue)
        labels = np.zeros((view.height, view.width), np.uint8)
        tiles = tiles_of(view, self.segmenter)
        for tile, predicted in predicted_tiles(view, tiles, area, self.segmenter, translator):
            labels[tile.y : tile.y + tile.height, tile.x : tile.x + tile.width] = predicted
        return labels
