"""What `translate` and `segment` share: opening a user's slide and model, and sparing the user's files."""

from pathlib import Path

import torch

from stainshift.config.method import MethodSettings
from stainshift.config.model_spec import ModelSpec
from stainshift.config.patches import COARSER_REFUSED
from stainshift.core.errors import Problem
from stainshift.slides.slide import NoPixelSize, Slide, View
from stainshift.slides.writing import is_our_own
from stainshift.store.models import StoredModel
from stainshift.translation.interface import Translator, load_translator


def open_for_model(image: Path, mpp: float | None, scene: int | None, model: ModelSpec) -> View:
    if not image.exists():
        raise Problem(f"{image} is missing.")
    try:
        slide = Slide(image, mpp, scene)
    except NoPixelSize as problem:
        raise Problem(f"{problem.fault} Give its µm per pixel with --mpp.") from None
    return at_models_resolution(slide, model)


def at_models_resolution(slide: Slide, model: ModelSpec) -> View:
    if slide.mpp > COARSER_REFUSED * model.mpp:
        raise Problem(
            f"{slide.name} has {slide.mpp:g} µm per pixel, much coarser than the model's {model.mpp:g}. "
            "If that is mistaken, correct it with --mpp."
        )
    return slide.at(model.mpp)


def require_free(output: Path, image: Path | None, endings: tuple[str, ...]) -> None:
    """Refuse an output that has the wrong ending, or that would overwrite a file of the user's."""
    if output.suffix.lower() not in endings or output.name.lower().endswith((".ome.tif", ".ome.tiff")):
        raise Problem(f"The output's name must end in a plain {endings[0]}, unlike {output.name}.")
    if output.exists() and ((image and output.samefile(image)) or not is_our_own(output)):
        raise Problem(f"{output} exists, and is not an earlier output of this command. Choose another name.")


def stored_translator(
    folder: Path, to: str, epoch: int | None, device: torch.device, strength: float | None = None
) -> tuple[ModelSpec, Translator]:
    stored = StoredModel(folder)
    model = stored.spec_for(epoch)
    if not isinstance(model.settings, MethodSettings):
        raise Problem(f"{folder} holds a {model.settings.kind} model, which does not translate.")
    destinations = model.settings.destinations(model.stains)
    stains = [stain.casefold() for stain in destinations]
    if to.casefold() not in stains:
        raise Problem(f"{folder} translates into {' and '.join(destinations)}, not into {to}.")
    if epoch and not stored.snapshot(epoch).is_file():
        epochs = ", ".join(map(str, stored.snapshot_epochs())) or "none"
        raise Problem(f"{folder} has no snapshot of epoch {epoch}. It has: {epochs}.")
    if strength and "strength" not in model.settings.at_test_time:
        raise Problem(f"{folder} holds a {model.settings.kind} model, which has no strength.")
    options = {"strength": strength} if strength else {}
    return model, load_translator(folder, stains.index(to.casefold()), device, epoch=epoch, **options)
