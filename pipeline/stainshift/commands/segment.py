"""`stainshift segment`: outlining the objects on any slide with a stored model."""

from pathlib import Path

from stainshift.commands.any_slide import open_for_model, require_free, stored_translator
from stainshift.config.models import SegmenterSettings
from stainshift.core.errors import Problem
from stainshift.segmentation.interface import load_segmenter
from stainshift.segmentation.tiling import predicted_outlines, tiles_of
from stainshift.slides.tissue.mask import Tissue
from stainshift.slides.writing import write_geojson
from stainshift.store.models import StoredModel
from stainshift.training.devices import choose_device
from stainshift.translation.whole_slide import default_tissue, fitted_to_slide, with_progress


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
    model, device = StoredModel(folder).card().model, choose_device(gpu_required=False)
    if not isinstance(model.settings, SegmenterSettings):
        raise Problem(f"{folder} holds a {model.settings.kind} model, which does not segment.")
    view = open_for_model(image, mpp, scene, model)
    require_free(output, image, (".geojson", ".json"))
    segmenter, tissue, translator = load_segmenter(folder, device), default_tissue(view.slide), None
    if through and segmenter.mpp:
        raise Problem(f"{folder} takes any stain as it is. Leave out --through.")
    if through:
        other, translator = stored_translator(through, model.stains[0], None, device)
        if other.mpp != model.mpp:
            raise Problem(f"{through} works at {other.mpp:g} µm per pixel, and {folder} at {model.mpp:g}.")
        translator = fitted_to_slide(translator, image.name, view, tissue)
    if model.settings.scored_on_glass:
        tissue = Tissue.everywhere(view)
    with with_progress(tiles_of(view, segmenter), "Segmenting") as tiles:
        outlines = predicted_outlines(view, tiles, tissue, segmenter, translator)
    write_geojson(output, outlines, label)
    return len(outlines)
