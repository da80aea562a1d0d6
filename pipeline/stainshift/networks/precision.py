"""The number format in which networks compute. Weights, losses and colour conversions are always float32."""

import os
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch

from stainshift.core.errors import Problem

OVERRIDE = "STAINSHIFT_PRECISION"


@cache
def _has_bfloat16(device: torch.device) -> bool:
    """Emulation, as on a V100 or an older CPU, would be slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def precision(device: torch.device) -> str:
    if device.type == "meta":  # It only counts operations, and has no autocast.
        return "float32"
    chosen = os.environ.get(OVERRIDE) or ("bfloat16" if _has_bfloat16(device) else "float32")
    if chosen not in ("bfloat16", "float32"):
        raise Problem(f"{OVERRIDE} is '{chosen}'. Set it to bfloat16 or float32, or unset it.")
    return chosen


def fast_convolutions(device: torch.device) -> AbstractContextManager[object]:
    """Without autocast's cache, which would hide a change to a weight, as PixelCNN++'s calibration makes."""
    if precision(device) == "float32":
        return nullcontext()
    return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)


def own_precision(device: torch.device) -> AbstractContextManager[object]:
    """Operations keep the format of their inputs."""
    return nullcontext() if device.type == "meta" else torch.autocast(device.type, enabled=False)
