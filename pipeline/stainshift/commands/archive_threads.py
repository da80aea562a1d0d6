"""Spreading an archive's images over the cores. Threads share one copy of the model."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import TypeVar

import torch
from rich.console import Console
from rich.progress import Progress

from stainshift.commands.archive_images import Image
from stainshift.config.registry import model_kinds
from stainshift.formats.files import PLAIN_ENDINGS
from stainshift.translation.progress import SharedProgress, shared_progress

Result = TypeVar("Result")
MOST_SMALL_IMAGES = 8
"""More threads would mostly wait for Python's lock."""
MOST_SLIDES = 2
"""Each may take 2 GB. Its blocks keep many cores busy, and a second slide fills the gaps between phases."""
SLIDE_FROM_BYTES = 20_000_000


def _is_large(path: Path) -> bool:
    try:
        return path.suffix.lower() not in PLAIN_ENDINGS or path.stat().st_size >= SLIDE_FROM_BYTES
    except OSError:  # It is reported when its turn comes.
        return False


def images_at_once(images: Sequence[Image]) -> int:
    """Return how many images to work on at a time.

    A GPU has room for one, and a plugin's model may keep the state of the slide that it is working on.
    """
    has_plugins = not all(kind.__module__.startswith("stainshift.") for kind in model_kinds().values())
    if has_plugins or torch.cuda.is_initialized():
        return 1
    most = MOST_SLIDES if any(_is_large(image.path) for image in images) else MOST_SMALL_IMAGES
    return min(most, len(images), torch.get_num_threads())


@contextmanager
def side_by_side(work: Callable[[Image], Result], images: Sequence[Image]) -> Iterator[Iterator[Result]]:
    """Yield the result for each image, in their order. Leaving the block stops the work that remains."""
    cores, at_once, console = torch.get_num_threads(), images_at_once(images), Console(stderr=True)
    progress = SharedProgress(
        Progress(console=console, transient=True, disable=not console.is_terminal), Event()
    )

    def start_thread() -> None:
        shared_progress.set(progress)
        torch.set_num_threads(cores // at_once)

    pool = ThreadPoolExecutor(at_once, initializer=start_thread)
    with progress.bars:
        try:
            yield pool.map(work, images)
        finally:
            progress.stopped.set()
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(cores)
