"""The device of a step that trains or infers."""

import torch

from stainshift.steps.context import Context
from stainshift.training.devices import choose_device


def device_for(context: Context) -> torch.device:
    if not context.gpus:
        return torch.device("cpu")
    return choose_device(gpu_required=context.place != "local")
