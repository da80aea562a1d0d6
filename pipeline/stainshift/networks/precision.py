"""The number format in which networks compute. Weights, losses and colour conversions are always float32."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch

from stainshift.core.errors import Problem

OVERRIDE = "STAINSHIFT_PRECISION"


@cache
def _has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is native. Emulation, as on a V100 or an older CPU, would be slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def precision(device: torch.device) -> str:
    if device.type == "meta":  # It only counts operations, and has no autocast.
        return "float32"
    number_format = os.environ.get(OVERRIDE) or ("bfloat16" if _has_bfloat16(device) else "float32")
    if number_format not in ("bfloat16", "float32"):
        raise Problem(f"{OVERRIDE} is '{number_format}'. Set it to bfloat16 or float32, or unset it.")
    return number_format


def fast_convolutions(device: torch.device) -> AbstractContextManager[object]:
    """A context in which convolutions run in the device's number format.

    Autocast's cache is off. It would hide a change to a weight, such as PixelCNN++'s calibration makes.
    """
    if precision(device) == "float32":
        return nullcontext()
    return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)


def own_precision(device: torch.device) -> AbstractContextManager[object]:
    """A context in which operations keep the number format of their inputs."""
    return nullcontext() if device.type == "meta" else torch.autocast(device.type, enabled=False)


@contextmanager
def in_float32() -> Iterator[None]:
    """A context for computing a reference in float32.

    cuDNN's search for the quickest algorithms is off, since it would take longer than the few steps.
    """
    override = os.environ.get(OVERRIDE, "")
    searching = torch.backends.cudnn.benchmark
    os.environ[OVERRIDE] = "float32"
    torch.backends.cudnn.benchmark = False
    try:
        yield
    finally:
        os.environ[OVERRIDE] = override
        torch.backends.cudnn.benchmark = searching
