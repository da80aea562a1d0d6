"""The parts of the networks that `torch.compile` takes in one piece each.

A part is compiled once for each shape, however many blocks share its code. Outside `compiling`, the same
networks run eagerly, so validation and stored weights know nothing of it.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import torch

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
MOST_SHAPES = 64
_backend: ContextVar[Any] = ContextVar("backend", default=None)


@cache
def _compiled(function: Callable[..., Any], backend: Any) -> Callable[..., Any]:
    return torch.compile(function, backend=backend, fullgraph=True, dynamic=False)


def compiled_part(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Marks a part. It must not call another one, read a value back, or ask for the number format."""

    @wraps(function)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        backend = _backend.get()
        return (_compiled(function, backend) if backend else function)(*arguments, **options)

    return run


@contextmanager
def compiling(backend: Any) -> Iterator[None]:
    """Run the marked parts through this backend of `torch.compile`."""
    from torch._dynamo import config  # Takes a second, which inference does without.

    warnings.filterwarnings("ignore", "TensorFloat32 tensor cores")  # We turn them off on purpose.
    token = _backend.set(backend)
    try:
        with config.patch(cache_size_limit=MOST_SHAPES):
            yield
    finally:
        _backend.reset(token)
