"""The device of a step that trains or infers."""

import torch

from stainshift.steps.support.context import Context
from stainshift.training.devices import open_device, wanted_device


def unopened_device(context: Context) -> torch.device:
    if not context.gpus:
        return torch.device("cpu")
    return wanted_device(gpu_required=context.place != "local")


def device_for(context: Context) -> torch.device:
    return open_device(unopened_device(context))
