"""Letting only one job write a model, also where the file system keeps each node's locks to itself.

The job that started last names itself in the model's folder. Any other notices that before it would put a
file in place, and stops. Nothing is put in place once the model is finished.
"""

import logging
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stainshift.core.errors import Paused
from stainshift.core.files import PARTIAL_PREFIX, admitting
from stainshift.store.models import StoredModel

TAKEN_OVER = "Another job has taken over this training, and goes on from its last checkpoint."
log = logging.getLogger(__name__)


@contextmanager
def sole_writer(stored: StoredModel) -> Iterator[None]:
    """Raises `Paused` if another job takes over, and ends quietly if another has finished the model."""
    name = uuid.uuid4().hex

    def is_ours() -> bool:
        try:
            return stored.trainer_file.read_text() == name
        except FileNotFoundError:
            return False

    def admit(_path: Path, _written: Path) -> bool:
        if stored.finished or not is_ours():
            raise Paused(TAKEN_OVER)
        return True

    # In place and not by renaming: NFS may go on showing the earlier file of a name for a minute.
    with stored.trainer_file.open("w") as file:
        file.write(name)
        file.flush()
        os.fsync(file.fileno())
    for partial in stored.folder.rglob(f"{PARTIAL_PREFIX}*"):
        partial.unlink(missing_ok=True)
    try:
        with admitting(admit):
            yield
    except Exception:  # The other job may also have removed a file that this one was using.
        if stored.finished:
            log.info("Another job has finished %s.", stored.folder)
        elif is_ours():
            raise
        else:
            raise Paused(TAKEN_OVER) from None
    stored.trainer_file.unlink(missing_ok=True)
