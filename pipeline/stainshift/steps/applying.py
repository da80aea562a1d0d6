"""`stainshift translate` and `stainshift segment`: applying a stored model to any slide."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress

from stainshift.scoring.mds1 import load_segmenter, predicted_outlines
from stainshift.slides.inspection import COARSER_REFUSED, require_brightfield
from stainshift.slides.patches import tissue_colours
from stainshift.slides.slide import NoPixelSize, Slide, View, Window
from stainshift.slides.tissue import Tissue, find_tissue, overview
from stainshift.slides.writing import is_our_own, write_geojson, write_pyramid
from stainshift.study.base import Problem
from stainshift.study.method_settings import MethodSettings
from stainshift.study.model_spec import ModelSpec
from stainshift.study.settings import SegmenterSettings, TissueSettings
from stainshift.training.devices import choose_device
from stainshift.training.store import StoredModel
from stainshift.translation.classical import Unfittable
from stainshift.translation.interface import Normaliser, Translator, load_translator, method_module
from stainshift.translation.whole_slide import block_px, for_blocks, translated_blocks


@contextmanager
def _with_progress(blocks: Sequence[Window], verb: str) -> Iterator[Iterable[Window]]:
    with Progress(console=Console(stderr=True)) as bar:
        task = bar.add_task(verb, total=len(blocks))
        yield bar.track(blocks, task_id=task)
        bar.update(task, completed=len(blocks))


def _tissue(slide: Slide) -> Tissue:
    """By the default rule: the first paper's would take pale tissue for glass, and leave it out."""
    view = overview(slide)
    require_brightfield(view)
    tissue = find_tissue(view, TissueSettings())
    if not tissue.mask.any():
        print(f"Warning: {slide.name} shows no tissue.", file=sys.stderr)
    return tissue


def _fitted(loaded: Translator | Normaliser, kind: str, view: View, tissue: Tissue) -> Translator:
    if isinstance(loaded, Translator):
        return loaded
    try:
        colours = torch.from_numpy(tissue_colours(view, tissue, np.random.default_rng(0)))
        translator = loaded(method_module(kind).fit(colours).tolist())
    except Unfittable as reason:
        raise Problem(
            f"{kind} cannot be fitted to {view.slide.name}: {reason}. Use another method."
        ) from None
    if translator.unfitted:
        raise Problem(f"This {kind} model could not be fitted to its reference. Use another method.")
    return translator


def write_translated(
    output: Path, view: View, loaded: Translator | Normaliser, kind: str, device: torch.device
) -> None:
    tissue = _tissue(view.slide)
    translator = _fitted(loaded, kind, view, tissue)
    tile_px = block_px(translator)
    translator = for_blocks(translator, tile_px)
    with _with_progress(view.blocks(tile_px), "Translating") as blocks:
        tiles = translated_blocks(view, tissue, translator, blocks, device)
        write_pyramid(output, tiles, tile_px=tile_px, width=view.width, height=view.height, mpp=view.mpp)


def _open(image: Path, mpp: float | None, scene: int | None, model: ModelSpec) -> View:
    if not image.exists():
        raise Problem(f"{image} is missing.")
    try:
        slide = Slide(image, mpp, scene)
    except NoPixelSize as problem:
        raise Problem(f"{problem.fault} Give its µm per pixel with --mpp.") from None
    if slide.mpp > COARSER_REFUSED * model.mpp:
        raise Problem(
            f"{slide.name} has {slide.mpp:g} µm per pixel, much coarser than the model's {model.mpp:g}. "
            "If that is mistaken, correct it with --mpp."
        )
    return slide.at(model.mpp)


def _require_free(output: Path, image: Path, endings: tuple[str, ...]) -> None:
    if output.suffix.lower() not in endings or output.name.lower().endswith((".ome.tif", ".ome.tiff")):
        raise Problem(f"The output's name must end in a plain {endings[0]}, unlike {output.name}.")
    if output.exists() and (output.samefile(image) or not is_our_own(output)):
        raise Problem(f"{output} exists, and is not an earlier output of this command. Choose another name.")


def _translator(
    folder: Path, to: str, epoch: int | None, device: torch.device
) -> tuple[ModelSpec, Translator | Normaliser]:
    stored = StoredModel(folder)
    model = stored.card().model
    if not isinstance(model.settings, MethodSettings):
        raise Problem(f"{folder} holds a {model.settings.kind} model, which does not translate.")
    stains = [stain.casefold() for stain in model.stains]
    if to.casefold() not in stains:
        raise Problem(f"{folder} translates into {' and '.join(model.stains)}, not into {to}.")
    if epoch and not stored.snapshot(epoch).is_file():
        epochs = ", ".join(map(str, stored.snapshot_epochs())) or "none"
        raise Problem(f"{folder} has no snapshot of epoch {epoch}. It has: {epochs}.")
    return model, load_translator(folder, stains.index(to.casefold()), device, epoch=epoch)


def translate_image(
    folder: Path,
    image: Path,
    output: Path,
    *,
    to: str,
    mpp: float | None,
    scene: int | None,
    epoch: int | None,
) -> None:
    device = choose_device(gpu_required=False)
    model, loaded = _translator(folder, to, epoch, device)
    view = _open(image, mpp, scene, model)
    _require_free(output, image, (".tif", ".tiff"))
    write_translated(output, view, loaded, model.settings.kind, device)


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
    view = _open(image, mpp, scene, model)
    _require_free(output, image, (".geojson", ".json"))
    tissue, translator = _tissue(view.slide), None
    if through:
        other, loaded = _translator(through, model.stains[0], None, device)
        if other.mpp != model.mpp:
            raise Problem(f"{through} works at {other.mpp:g} µm per pixel, and the U-Net at {model.mpp:g}.")
        translator = _fitted(loaded, other.settings.kind, view, tissue)
    if model.settings.kind == "segmentation":  # These learn and are scored on glass too.
        tissue = Tissue.everywhere(view)
    with _with_progress(view.blocks(model.settings.scored_px), "Segmenting") as tiles:
        outlines = predicted_outlines(view, tiles, tissue, load_segmenter(folder, device), translator)
    write_geojson(output, outlines, label)
    return len(outlines)
