"""The progress of a call from Python: one line, which appears only once the call has taken a while."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import Event, Timer

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

from stainshift.translation.progress import SharedProgress, shared_progress

SILENT_SECONDS = 2.0
"""A loop over patches prints nothing."""


class _NewestBar(Progress):
    """A notebook can redraw a line, but not several."""

    def get_renderables(self) -> Iterable[RenderableType]:
        yield self.make_tasks_table(self.tasks[-1:])


def _console() -> Console:
    """In a notebook, rich would need ipywidgets to show a bar. Redrawing a line of text needs nothing."""
    console = Console(stderr=True)
    return Console(stderr=True, force_jupyter=False, force_terminal=True) if console.is_jupyter else console


@contextmanager
def showing_progress(verb: str) -> Iterator[None]:
    """Show that the block is at work, and how far it is wherever it goes through a slide `with_progress`."""
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bars = _NewestBar(*columns, console=_console(), refresh_per_second=2)
    whole_call = bars.add_task(verb, total=None)
    token = shared_progress.set(SharedProgress(bars, Event()))
    appearing = Timer(SILENT_SECONDS, bars.start)
    appearing.start()
    try:
        yield
        bars.update(whole_call, total=1, completed=1)
    finally:
        shared_progress.reset(token)
        appearing.cancel()
        appearing.join()
        if bars.live.is_started:
            bars.stop()
