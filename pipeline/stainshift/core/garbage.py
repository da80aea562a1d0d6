"""Pausing Python's garbage collector where it would search much and find nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """A context for importing libraries or making many records. Open no slide in it: it might stay open."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def importing() -> Iterator[None]:
    """A context for a program's large imports, which hides all that they load from the collector for good.

    Searching torch's modules for garbage, again and again, would take a third of a short job's time.
    """
    with collector_paused():
        yield
        gc.freeze()
