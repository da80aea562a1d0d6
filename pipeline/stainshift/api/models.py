"""Stored models, applied to arrays and slides as the commands apply them to files."""

from collections.abc import Iterable
from pathlib import Path

from shapely.geometry.base import BaseGeometry

from stainshift.api.slides import Pixels, Slide, open_slide
from stainshift.commands.any_slide import at_models_resolution, require_free, stored_translator
from stainshift.commands.segment import stored_segmenting
from stainshift.config.plugins import load_plugins
from stainshift.segmentation.whole_slide import DEFAULT_LABEL
from stainshift.slides.slide import View
from stainshift.slides.tissue.mask import Tissue
from stainshift.store.models import StoredModel
from stainshift.training.devices import choose_device
from stainshift.translation.whole_slide import default_tissue, translated_view, write_translated


class Model:
    """A folder under a study's `models/`. An array is taken to be at the model's `mpp`.

    Glass is left alone on a slide, as the commands leave it. All of an array is processed, since it may be
    too small to tell tissue from glass.
    """

    def __init__(self, folder: Path, epoch: int | None) -> None:
        self._spec, self._epoch = StoredModel(folder).spec_for(epoch), epoch
        self.folder = folder
        self.kind: str = self._spec.settings.kind
        self.stains: tuple[str, ...] = self._spec.stains
        self.mpp: float = self._spec.mpp
        self.classes: tuple[str, ...] = dict(self._spec.settings).get("class_names") or (DEFAULT_LABEL,)

    def _open(self, image: Slide | Pixels) -> tuple[View, Tissue]:
        if isinstance(image, Slide):
            return at_models_resolution(image.view.slide, self._spec), default_tissue(image.view.slide)
        view = open_slide(image, image_mpp=self.mpp).view
        return view, Tissue.everywhere(view)

    def translate(self, image: Slide | Pixels, to: str) -> Pixels:
        """(H, W, 3) at the model's resolution, in memory."""
        device = choose_device(gpu_required=False)
        return translated_view(
            *self._open(image), stored_translator(self.folder, to, self._epoch, device)[1], device
        )

    def write_translation(self, slide: Slide, to: str, output: str | Path) -> None:
        """As a pyramidal TIFF, for a slide of any size."""
        device, view = choose_device(gpu_required=False), at_models_resolution(slide.view.slide, self._spec)
        _, translator = stored_translator(self.folder, to, self._epoch, device)
        require_free(Path(output), view.slide.path, (".tif", ".tiff"))
        write_translated(Path(output), view.slide.name, view, translator, device)

    def segment(self, image: Slide | Pixels, through: "Model | None" = None) -> Pixels:
        """(H, W) at the model's `mpp`: 0 for background, then the `classes`. `through` translates first."""
        return stored_segmenting(self.folder, through.folder if through else None).labels(*self._open(image))

    def outline(
        self, image: Slide | Pixels, through: "Model | None" = None, *, min_area_um2: float | None = None
    ) -> dict[str, list[BaseGeometry]]:
        """By class, shapely polygons in the image's full-resolution pixels, without specks."""
        segmenting = stored_segmenting(self.folder, through.folder if through else None)
        found = segmenting.find(*self._open(image), least_um2=min_area_um2)
        return dict(zip(found.classes, found.shapes, strict=True))

    def __repr__(self) -> str:
        return f"<Model {self.folder.name}: {self.kind} of {', '.join(self.stains)} at {self.mpp:g} µm>"


def load_model(folder: str | Path, *, epoch: int | None = None, plugins: Iterable[str | Path] = ()) -> Model:
    """`epoch` selects a translator's snapshot. A plugin's model needs its file among `plugins`."""
    load_plugins(map(Path, plugins))
    return Model(Path(folder).expanduser(), epoch)
