"""Stored models, applied to arrays and slides as the commands apply them to files."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from stainshift.api.progress import showing_progress
from stainshift.api.slides import Pixels, Slide, open_slide
from stainshift.commands.any_slide import (
    TIFF_ENDINGS,
    at_models_resolution,
    require_ending,
    require_free,
    stored_translator,
)
from stainshift.commands.segment import OUTLINE_ENDINGS, segment_images, stored_segmenting
from stainshift.config.method import MethodSettings
from stainshift.config.plugins import load_plugins
from stainshift.core.errors import Problem
from stainshift.segmentation.whole_slide import Segmenting
from stainshift.slides.slide import View
from stainshift.slides.tissue.mask import Tissue
from stainshift.store.models import StoredModel
from stainshift.store.outputs import Output
from stainshift.training.devices import choose_device
from stainshift.translation.interface import Translator
from stainshift.translation.whole_slide import default_tissue, translated_view, write_translated

Image = Slide | str | Path | Pixels
KEPT_LOADED = 4
"""So many networks stay in memory, since loading one takes longer than applying it to a patch."""


class Model:
    """A model that is stored in a folder under a study's `models/`.

    An image is a `Slide`, a file's path, or an array, which is taken to be at the model's `mpp`. Glass is
    left alone on a slide or file, as the commands leave it. All of an array is processed, since it may be
    too small to tell tissue from glass.
    """

    def __init__(self, folder: Path, epoch: int | None) -> None:
        stored = StoredModel(folder)
        self._spec, self._epoch = stored.spec_for(epoch), epoch
        epochs = stored.snapshot_epochs() if isinstance(self._spec.settings, MethodSettings) else []
        if epoch is not None and epoch not in epochs:
            known = ", ".join(map(str, epochs)) or "none"
            raise Problem(f"{folder} has no translator's snapshot of epoch {epoch}. It has: {known}.")
        self.folder = folder
        self.kind: str = self._spec.settings.kind
        self.stains: tuple[str, ...] = self._spec.stains
        self.mpp: float = self._spec.mpp
        self.classes: tuple[str, ...] = self._spec.classes

    def _opened(self, image: Image) -> Slide:
        if isinstance(image, Slide):
            return image
        return open_slide(image, image_mpp=self.mpp if isinstance(image, np.ndarray) else None)

    def _view(self, image: Image) -> View:
        return at_models_resolution(self._opened(image).view.slide, self._spec)

    def _view_and_tissue(self, image: Image) -> tuple[View, Tissue]:
        view = self._view(image)
        return view, Tissue.everywhere(view) if isinstance(image, np.ndarray) else default_tissue(view.slide)

    @showing_progress("Translating")
    def translate(self, image: Image, to: str) -> Pixels:
        """Return the translation into the stain `to`, as (H, W, 3) uint8 at the model's `mpp`."""
        device = choose_device(gpu_required=False)
        translator = _translator(self, to, device)
        return translated_view(*self._view_and_tissue(image), translator, device)

    @showing_progress("Translating")
    def write_translation(self, slide: Slide | str | Path, to: str, output: str | Path) -> None:
        """Write the translation of a slide of any size as a pyramidal TIFF."""
        device, view, file = choose_device(gpu_required=False), self._view(slide), Path(output).expanduser()
        translator = _translator(self, to, device)
        require_ending(file, TIFF_ENDINGS)
        written = Output(file.parent, file.name)
        require_free(written, file, view.slide.path)
        with written.writing(made_from=None):
            write_translated(file, view.slide.name, view, translator, device)

    @showing_progress("Segmenting")
    def segment(self, image: Image, through: "Model | None" = None) -> Pixels:
        """Return (H, W) labels at the model's `mpp`: 0 for background, then the `classes`.

        `through` is a translator to apply first.
        """
        return _segmenting(self, through).labels(*self._view_and_tissue(image))

    @showing_progress("Segmenting")
    def probabilities(self, image: Image, through: "Model | None" = None) -> NDArray[np.float32]:
        """Return (H, W, 1 + classes) float32 at the model's `mpp`: the background, then the `classes`.

        Each pixel's values sum to 1, and `segment` gives the place of the largest. They are not calibrated.
        """
        return _segmenting(self, through).probabilities(*self._view_and_tissue(image))

    @showing_progress("Segmenting")
    def outline(
        self, image: Image, through: "Model | None" = None, *, min_area_um2: float | None = None
    ) -> dict[str, list[BaseGeometry]]:
        """Return shapely polygons by class, in the image's full-resolution pixels, without specks."""
        found = _segmenting(self, through).find(*self._view_and_tissue(image), least_um2=min_area_um2)
        return dict(zip(found.classes, found.shapes, strict=True))

    @showing_progress("Segmenting")
    def write_outlines(
        self,
        slide: Slide | str | Path,
        output: str | Path,
        through: "Model | None" = None,
        *,
        label: str | None = None,
        min_area_um2: float | None = None,
    ) -> None:
        """Write the outlines on a slide of any size as GeoJSON for QuPath, as `stainshift segment` does.

        `label` is their class, by default the model's. A file that you have corrected since is kept.
        """
        opened, file = self._opened(slide), Path(output).expanduser()
        image = opened.view.slide
        if image.path is None:
            raise Problem("Outlines are written for a slide's file. Save the array, or use `outline`.")
        require_ending(file, OUTLINE_ENDINGS)
        if file.is_dir():
            raise Problem(f"{file} is a folder. Choose another name.")
        segment_images(
            self.folder,
            [image.path],
            file,
            mpp=image.mpp,
            scene=opened.scene,
            stain=None,
            through=through.folder if through else None,
            epoch=through._epoch if through else None,
            strength=None,
            label=label,
            min_area_um2=min_area_um2,
        )

    def __repr__(self) -> str:
        return f"<Model {self.folder.name}: {self.kind} of {', '.join(self.stains)} at {self.mpp:g} µm>"


@lru_cache(KEPT_LOADED)
def _translator(model: Model, to: str, device: torch.device) -> Translator:
    return stored_translator(model.folder, to, model._epoch, device)[1]


@lru_cache(KEPT_LOADED)
def _segmenting(model: Model, through: Model | None) -> Segmenting:
    if through is None:
        return stored_segmenting(model.folder, None)
    return stored_segmenting(model.folder, through.folder, epoch=through._epoch)


def load_model(folder: str | Path, *, epoch: int | None = None, plugins: Iterable[str | Path] = ()) -> Model:
    """Open a stored model.

    `epoch` selects a translator's snapshot. A plugin's model needs its file among `plugins`.
    """
    load_plugins(map(Path, plugins))
    return Model(Path(folder).expanduser(), epoch)
