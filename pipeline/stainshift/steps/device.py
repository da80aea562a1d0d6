"""The device of a step that trains or infers, and the translator that it puts there."""

import torch

from stainshift.steps.context import Context
from stainshift.study.jobs import Translation
from stainshift.training.devices import choose_device
from stainshift.translation.interface import Translator, load_translator


def device_for(context: Context) -> torch.device:
    if not context.gpus:
        return torch.device("cpu")
    return choose_device(gpu_required=context.place != "local")


def translator_for(context: Context, translation: Translation, device: torch.device) -> Translator | None:
    if translation.model is None:
        return None
    folder = context.plan.model_folder(translation.model)
    return load_translator(
        folder, translation.destination, device, epoch=translation.epoch, **translation.options
    )
