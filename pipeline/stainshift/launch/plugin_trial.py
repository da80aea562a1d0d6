"""`python -m stainshift.launch.plugin_trial SETTINGS [PLUGIN ...]` tries a plugin's method or segmenter.

On synthetic patches, it takes a step, stores and loads the weights, and applies them. A fault is one line.
"""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter

from stainshift.config.method import MethodSettings
from stainshift.config.models import ModelSettings
from stainshift.config.plugins import files_behind, is_users, load_plugins, source_files, with_its_place
from stainshift.config.registry import AnyModel
from stainshift.config.segmenter import NamedSegmenterSettings
from stainshift.launch.cost.rates import model_cost
from stainshift.segmentation.interface import segmenter_from
from stainshift.store.models import StoredModel
from stainshift.training.stand_ins import DISTINCT_PATCHES, stand_in_recipe
from stainshift.training.updates import EagerUpdate, take_step
from stainshift.training.weights import copy_weights, save_weights
from stainshift.translation.interface import Place, translator_from

CPU = torch.device("cpu")
WRITTEN_BY_TORCH = "_remote_module_non_scriptable.py"
"""Some versions of torch write this into a temporary folder, which they add to Python's path."""


def _try_training(settings: ModelSettings, weights: Path) -> None:
    print(settings.title, settings.keyed(), settings.patch_requests()["train"])
    learnt = {}
    if settings.recipe:
        recipe = stand_in_recipe(settings, CPU)
        take_step(recipe, EagerUpdate(recipe), 0)
        learnt = copy_weights(recipe.product())
        model_cost(settings, DISTINCT_PATCHES, CPU, 1)  # Fails if a step reads a value back, as on a GPU.
    save_weights(weights, learnt)


def _try_segmenting(settings: NamedSegmenterSettings, stored: StoredModel) -> None:
    print(settings.described("a stain", str))
    segmenter = segmenter_from(settings, stored, CPU)
    if settings.frozen_encoder:  # The trial has only a stand-in for it, without weights.
        return
    shape = tuple(segmenter(torch.rand(1, 3, segmenter.window_px, segmenter.window_px)).shape)
    if len(shape) != 4 or shape[:2] != (1, settings.outputs) or min(shape[2:]) < segmenter.scored_px:
        wanted = 1, settings.outputs, segmenter.scored_px, segmenter.scored_px
        raise ValueError(f"its logits have the shape {shape}, which must be {wanted} or have longer sides")


def _try_translating(settings: MethodSettings, weights: Path) -> None:
    print(settings.described())
    translator = translator_from(settings, weights, 0, CPU)
    images = torch.randint(256, (1, 3, translator.window_px, translator.window_px), dtype=torch.uint8)
    translated = translator.translate(images, [Place(0, 0)])
    if (translated.shape, translated.dtype) != (images.shape, images.dtype):
        raise ValueError(
            f"it translates {tuple(images.shape)} into {translated.dtype} {tuple(translated.shape)}"
        )


def _unfollowed(executed: set[str], followed: Iterable[Path], folders: Iterable[Path]) -> list[Path]:
    """Return the user's files in these folders that have run, although no import statement leads to them."""
    paths = {Path(file).resolve() for file in executed if is_users(file)} - {*map(Path.resolve, followed)}
    inside = [folder.resolve() for folder in folders]
    return sorted(
        path
        for path in paths
        if path.is_file() and any(map(path.is_relative_to, inside)) and path.name != WRITTEN_BY_TORCH
    )


def main(settings: str, *plugins: str) -> int:
    path_before, files, executed = set(sys.path), [Path(plugin).resolve() for plugin in plugins], set()

    def note_execution(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            executed.add(getattr(arguments[0], "co_filename", ""))

    sys.addaudithook(note_execution)
    try:
        load_plugins(files)
        model: ModelSettings = TypeAdapter(AnyModel).validate_json(settings)
        with tempfile.TemporaryDirectory() as scratch:
            stored = StoredModel(Path(scratch))
            _try_training(model, stored.weights)
            if isinstance(model, MethodSettings):
                _try_translating(model, stored.weights)
            elif isinstance(model, NamedSegmenterSettings):
                _try_segmenting(model, stored)
    except Exception as error:
        print(with_its_place(error), file=sys.stderr)
        return 1
    followed = source_files(model) | files_behind(file.stem for file in files)
    folders = [*(file.parent for file in files), *map(Path, set(sys.path) - path_before)]
    if unfollowed := _unfollowed(executed, followed.values(), folders):
        print(
            f"It runs {unfollowed[0]}, whose edits its models' keys would miss. Keep that file in the "
            "plugin's folder or below it, and import it by a statement such as `from helpers import losses`",
            file=sys.stderr,
        )
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
