"""Computing the reference against which the usual number format is held."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from stainshift.networks.precision import OVERRIDE


@contextmanager
def in_float32() -> Iterator[None]:
    """Without cuDNN's search for the quickest algorithms, which would take longer than the few steps."""
    chosen, searching = os.environ.get(OVERRIDE, ""), torch.backends.cudnn.benchmark
    os.environ[OVERRIDE], torch.backends.cudnn.benchmark = "float32", False
    try:
        yield
    finally:
        os.environ[OVERRIDE], torch.backends.cudnn.benchmark = chosen, searching
