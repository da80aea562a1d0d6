"""`python -m stainshift.launch.plugin_trial SETTINGS [PLUGIN ...]` tries a plugin's method.

On synthetic patches, it takes a step, stores and loads the weights, and translates. A fault is one line.
"""

import sys
import tempfile
from pathlib import Path

import torch
from pydantic import TypeAdapter

from stainshift.config.method import MethodSettings
from stainshift.config.plugins import load_plugins, one_line
from stainshift.config.registry import AnyMethod
from stainshift.launch.cost.rates import model_cost
from stainshift.training.stand_ins import DISTINCT_PATCHES, stand_in_recipe
from stainshift.training.updates import EagerUpdate, take_step
from stainshift.training.weights import copy_weights, save_weights
from stainshift.translation.interface import Place, translator_from

CPU = torch.device("cpu")


def try_method(settings: MethodSettings, weights: Path) -> None:
    print(settings.title, settings.keyed(), settings.described(), settings.patch_requests()["train"])
    learnt = {}
    if settings.recipe:
        recipe = stand_in_recipe(settings, CPU)
        take_step(recipe, EagerUpdate(recipe), 0)
        learnt = copy_weights(recipe.product())
        model_cost(settings, DISTINCT_PATCHES, CPU, 1)  # Fails if a step reads a value back, as on a GPU.
    save_weights(weights, learnt)
    translator = translator_from(settings, weights, 0, CPU)
    images = torch.randint(256, (1, 3, translator.window_px, translator.window_px), dtype=torch.uint8)
    translated = translator.translate(images, [Place(0, 0)])
    if (translated.shape, translated.dtype) != (images.shape, images.dtype):
        raise ValueError(
            f"it translates {tuple(images.shape)} into {translated.dtype} {tuple(translated.shape)}"
        )


def main(settings: str, *plugins: str) -> int:
    try:
        load_plugins(map(Path, plugins))
        with tempfile.TemporaryDirectory() as scratch:
            try_method(TypeAdapter(AnyMethod).validate_json(settings), Path(scratch, "weights.safetensors"))
    except Exception as error:
        print(one_line(error), file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
