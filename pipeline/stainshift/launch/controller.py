"""Knowing whether a study's controlling Snakemake is alive. Its own lock outlives it when it is killed."""

import os
import socket
from pathlib import Path
from typing import BinaryIO

from stainshift.core import locks
from stainshift.core.files import write_text
from stainshift.launch.check import OWNER
from stainshift.plan.plan import STATE

CONTROLLER = STATE / "controller"


def claim(study_file: Path) -> BinaryIO:
    """Mark the folder as this study's and this process as its controller, while the returned file is open."""
    write_text(study_file.parent / OWNER, study_file.name)
    file = locks.lock(study_file.parent / CONTROLLER, wait=True, shared=True)
    file.truncate(0)
    file.write(f"{socket.gethostname()} {os.getpid()}\n".encode())
    file.flush()
    return file


def last_controller(folder: Path) -> tuple[str, str] | None:
    """The host and process number of the study's latest controller, if it has had one."""
    words = (folder / CONTROLLER).read_text().split() if (folder / CONTROLLER).is_file() else []
    return (words[0], words[1]) if len(words) == 2 else None


def is_running(folder: Path) -> bool:
    return locks.is_locked(folder / CONTROLLER)


def is_locked(folder: Path) -> bool:
    """Whether Snakemake's own lock is on the folder, as it still is after a kill."""
    return any((folder / ".snakemake" / "locks").glob("*.lock"))
