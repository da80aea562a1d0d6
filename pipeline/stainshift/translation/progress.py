"""The progress bar of the work on a slide, which slides that are worked on side by side share."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from typing import NamedTuple

from rich.console import Console
from rich.progress import Progress

from stainshift.slides.slide import Window


class SharedProgress(NamedTuple):
    """One display with a bar for each slide at work, and the means to stop them all."""

    bars: Progress
    stopped: Event

    @contextmanager
    def tracking(self, blocks: Sequence[Window], verb: str) -> Iterator[Iterable[Window]]:
        task = self.bars.add_task(verb, total=len(blocks))

        def tracked() -> Iterator[Window]:
            for block in blocks:
                if self.stopped.is_set():  # Ctrl-C reaches only the main thread.
                    raise CancelledError
                yield block
                self.bars.advance(task)

        try:
            yield tracked()
        finally:
            self.bars.remove_task(task)


shared_progress: ContextVar[SharedProgress | None] = ContextVar("shared_progress", default=None)


@contextmanager
def with_progress(blocks: Sequence[Window], verb: str) -> Iterator[Iterable[Window]]:
    """Yield the blocks of a slide, and show how many of them have been taken."""
    if shared := shared_progress.get():
        with shared.tracking(blocks, verb) as tracked:
            yield tracked
        return
    with Progress(console=Console(stderr=True)) as bar:
        task = bar.add_task(verb, total=len(blocks))
        yield bar.track(blocks, task_id=task)
        bar.update(task, completed=len(blocks))
