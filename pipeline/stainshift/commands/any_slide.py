"""What the commands on any slides share: opening a user's slide and model, and sparing the user's files."""

from pathlib import Path

import torch

from stainshift.config.method import MethodSettings
from stainshift.config.model_spec import ModelSpec
from stainshift.config.patches import COARSER_REFUSED
from stainshift.core.errors import Problem
from stainshift.slides.slide import Slide, View
from stainshift.store.models import StoredModel
from stainshift.store.outputs import Output
from stainshift.translation.interface import Translator, load_translator

TIFF_ENDINGS = ".tif", ".tiff"


def at_models_resolution(slide: Slide, model: ModelSpec) -> View:
    if slide.mpp > COARSER_REFUSED * model.mpp:
        raise Problem(
            f"{slide.name} has {slide.mpp:g} µm per pixel, much coarser than the model's {model.mpp:g}. "
            "If that is mistaken, correct it with --mpp."
        )
    return slide.at(model.mpp)


def ending_of(file: Path) -> str:
    """Return the file's ending, which is both suffixes of an OME-TIFF."""
    return "".join(file.suffixes[-2:]) if file.stem.endswith(".ome") else file.suffix


def require_ending(file: Path, endings: tuple[str, ...]) -> None:
    if ending_of(file).lower() not in map(str.lower, endings):
        raise Problem(f"The output's name must end in a plain {endings[0]}, unlike {file.name}.")


def require_free(output: Output, file: Path, image: Path | None) -> None:
    """Refuse, before any work, to write over the image itself or over a file of the user's."""
    if image and file.exists() and file.samefile(image):
        raise Problem(f"{file} is the image itself. Choose another name.")
    if output.is_users(file):
        raise Problem(
            f"{file} exists, and is not an earlier output of this command or has been changed since. It is "
            "kept. Move it away, or choose another name."
        )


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
