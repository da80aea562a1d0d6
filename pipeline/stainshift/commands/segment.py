"""`stainshift segment`: outlining the objects on any slide with a stored model."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from stainshift.commands.any_slide import open_for_model, require_free, stored_translator
from stainshift.config.models import SegmenterSettings
from stainshift.core.errors import Problem
from stainshift.segmentation.interface import load_segmenter
from stainshift.segmentation.tiling import predicted_outlines, predicted_tiles, tiles_of
from stainshift.slides.slide import View
from stainshift.slides.tissue.mask import Tissue
from stainshift.slides.writing import write_geojson
from stainshift.store.models import StoredModel
from stainshift.training.devices import choose_device
from stainshift.translation.interface import Translator
from stainshift.translation.whole_slide import default_tissue, fitted_to_slide, with_progress


class Segmenting:
    """A stored segmenter and, if images go `through` one first, a translator."""

    def __init__(self, folder: Path, through: Path | None) -> None:
        self.model, device = StoredModel(folder).card().model, choose_device(gpu_required=False)
        if not isinstance(self.model.settings, SegmenterSettings):
            raise Problem(f"{folder} holds a {self.model.settings.kind} model, which does not segment.")
        self.on_glass = self.model.settings.scored_on_glass
        self.segmenter = load_segmenter(folder, device)
        self.translator: Translator | None = None
        if through and self.segmenter.mpp:
            raise Problem(f"{folder} takes any stain as it is. Leave out --through.")
        if through:
            other, self.translator = stored_translator(through, self.model.stains[0], None, device)
            if other.mpp != self.model.mpp:
                raise Problem(
                    f"{through} works at {other.mpp:g} µm per pixel, and {folder} at {self.model.mpp:g}."
                )

    def _for_slide(self, view: View, tissue: Tissue) -> tuple[Tissue, Translator | None]:
        translator = self.translator and fitted_to_slide(self.translator, view.slide.name, view, tissue)
        return Tissue.everywhere(view) if self.on_glass else tissue, translator

    def outlines(self, view: View, tissue: Tissue) -> list[BaseGeometry]:
        area, translator = self._for_slide(view, tissue)
        with with_progress(tiles_of(view, self.segmenter), "Segmenting") as tiles:
            return predicted_outlines(view, tiles, area, self.segmenter, translator)

    def mask(self, view: View, tissue: Tissue) -> NDArray[np.bool_]:
        (area, translator), mask = self._for_slide(view, tissue), np.zeros((view.height, view.width), bool)
        for tile, predicted in predicted_tiles(
            view, tiles_of(view, self.segmenter), area, self.segmenter, translator
        ):
            mask[tile.y : tile.y + tile.height, tile.x : tile.x + tile.width] = predicted
        return mask


def segment_image(
    folder: Path,
    image: Path,
    output: Path,
    *,
    mpp: float | None,
    scene: int | None,
    through: Path | None,
    label: str,
) -> int:
    """Returns the number of outlines."""
    segmenting = Segmenting(folder, through)
    view = open_for_model(image, mpp, scene, segmenting.model)
    require_free(output, image, (".geojson", ".json"))
    outlines = segmenting.outlines(view, default_tissue(view.slide))
    write_geojson(output, outlines, label)
    return len(outlines)
