"""How far a running job is, in a file beside its output. A training keeps that in its model's folder."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from stainshift.core.files import admitting, write_text
from stainshift.store.models import Progress

NOTED_EVERY_SECONDS = 1
Item = TypeVar("Item")


def _file(output: Path) -> Path:
    return output.with_suffix(".progress")


def noting_progress(items: Iterable[Item], total: int, output: Path) -> Iterator[Item]:
    """Yield the items of a job's work, of which there are about `total`, and note how many are done."""
    started, noted_at = time.monotonic(), -float(NOTED_EVERY_SECONDS)
    try:
        for done, item in enumerate(items, 1):
            yield item
            if (spent := time.monotonic() - started) - noted_at >= NOTED_EVERY_SECONDS:
                noted_at, steps = spent, max(done, total)
                progress = Progress(step=done, steps=steps, seconds_left=spent * (steps - done) / done)
                with admitting(None):  # The note is no output of the job.
                    write_text(_file(output), progress.model_dump_json())
    finally:
        _file(output).unlink(missing_ok=True)


def progress_of(output: Path) -> Progress:
    """Return how far the job with this output is, or no progress if it has noted none."""
    try:
        return Progress.model_validate_json(_file(output).read_bytes())
    except (OSError, ValidationError):
        return Progress()
