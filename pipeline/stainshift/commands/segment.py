"""`stainshift segment`: outlining the objects on any slides with a stored model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stainshift.commands.any_slide import at_models_resolution, stored_translator
from stainshift.commands.archive import Applied, Archive, models_key
from stainshift.commands.archive_tables import list_slides, name_least_confident, update_listings
from stainshift.config.models import SegmenterSettings
from stainshift.core.errors import Problem
from stainshift.core.hashing import digest
from stainshift.segmentation.corrections import corrected_tables
from stainshift.segmentation.interface import load_segmenter
from stainshift.segmentation.whole_slide import Segmenting
from stainshift.store.models import StoredModel
from stainshift.training.devices import choose_device
from stainshift.translation.whole_slide import default_tissue

OUTLINE_ENDINGS = ".geojson", ".json"


def stored_segmenting(
    folder: Path, through: Path | None, strength: float | None = None, *, epoch: int | None = None
) -> Segmenting:
    """The segmenter in `folder`, after the translator in `through` at this strength and snapshot."""
    model, device = StoredModel(folder).card().model, choose_device(gpu_required=False)
    if not isinstance(model.settings, SegmenterSettings):
        raise Problem(f"{folder} holds a {model.settings.kind} model, which does not segment.")
    segmenter = load_segmenter(folder, device)
    if through is None:
        if strength:
            raise Problem("--strength is that of a translator. Give one with --through.")
        return Segmenting(model, segmenter, None)
    if segmenter.mpp:
        raise Problem(f"{folder} takes any stain as it is. Leave out --through.")
    other, translator = stored_translator(through, model.stains[0], epoch, device, strength)
    if other.mpp != model.mpp:
        raise Problem(f"{through} works at {other.mpp:g} µm per pixel, and {folder} at {model.mpp:g}.")
    return Segmenting(model, segmenter, translator)


def segment_images(
    folder: Path,
    inputs: Sequence[Path],
    output: Path,
    *,
    mpp: float | None,
    scene: int | None,
    stain: str | None,
    through: Path | None,
    strength: float | None,
    label: str | None,
    min_area_um2: float | None,
    epoch: int | None = None,
) -> bool:
    """Return whether every image was segmented. `strength` and `epoch` are those of the translator."""
    segmenting = stored_segmenting(folder, through, strength, epoch=epoch)
    if label and segmenting.settings.class_names:
        raise Problem(f"{folder} has several classes, which keep their names. Leave out --label.")

    def write(applied: Applied) -> dict[str, Any]:
        view = at_models_resolution(applied.slide, segmenting.model)
        found = segmenting.find(view, default_tissue(applied.slide), label=label, least_um2=min_area_um2)
        found.write(applied.file, applied.content)
        return {"tables": found.tables()}

    def read_edited(applied: Applied, details: dict[str, Any]) -> dict[str, Any]:
        classes = [label] if label else segmenting.model.classes
        return {"tables": corrected_tables(applied.file, applied.content, applied.slide, details, classes)}

    archive = Archive(inputs, output, OUTLINE_ENDINGS, mpp=mpp, scene=scene, stain=stain)
    models = (
        models_key(Segmenting.__module__, folder),
        models_key(Segmenting.__module__, through, epoch=epoch),
    )
    recipe = digest(models, strength, label, min_area_um2)
    archive.fill(recipe, write, read_edited)
    if archive.is_one_file:
        update_listings(archive.done[0])
    elif archive.done:
        list_slides(output, archive.done)
    name_least_confident(archive.done)
    return not archive.failures
