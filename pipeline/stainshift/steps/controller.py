"""Knowing whether a study's controlling Snakemake is alive. Its own lock outlives it when it is killed."""

import fcntl
import os
import socket
from pathlib import Path
from typing import TextIO

from stainshift.steps.check import OWNER
from stainshift.study.files import write_text
from stainshift.study.plan import STATE

CONTROLLER = STATE / "controller"


def claim(study_file: Path) -> TextIO:
    """Mark the folder as this study's and this process as its controller, while the returned file is open."""
    write_text(study_file.parent / OWNER, study_file.name)
    file = (study_file.parent / CONTROLLER).open("w")
    fcntl.flock(file, fcntl.LOCK_SH)
    print(socket.gethostname(), os.getpid(), file=file, flush=True)
    return file


def last_controller(folder: Path) -> tuple[str, str] | None:
    """The host and process number."""
    words = (folder / CONTROLLER).read_text().split() if (folder / CONTROLLER).is_file() else []
    return (words[0], words[1]) if len(words) == 2 else None


def is_running(folder: Path) -> bool:
    if not (folder / CONTROLLER).is_file():
        return False
    with (folder / CONTROLLER).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def is_locked(folder: Path) -> bool:
    return any((folder / ".snakemake" / "locks").glob("*.lock"))
