"""Writing files so that a killed job or a full disk never leaves one that looks finished."""

import hashlib
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from stainshift.core.errors import Problem

PARTIAL_PREFIX = ".partial-"
Admit = Callable[[Path, Path], bool]
"""Given a path and the finished file that is to take its place, says whether it may."""
_admit: ContextVar[Admit | None] = ContextVar("admit", default=None)


@contextmanager
def admitting(admit: Admit | None) -> Iterator[None]:
    """In this block, `admit` is asked before each file is put in its place, whichever module writes it."""
    token = _admit.set(admit)
    try:
        yield
    finally:
        _admit.reset(token)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name with the same ending; it becomes `path` once it is on the disk in full."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        if (admit := _admit.get()) is None or admit(path, partial):
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def sha256(path: Path) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def read_text(path: Path) -> str:
    """A user's text file, with any kind of line end and with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Problem(f"{path.name} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).") from None
    except OSError as error:
        raise Problem(f"{path} cannot be read: {error.strerror}.") from None


def last_lines(log: Path, count: int) -> list[str]:
    """Return a log's last lines that are not empty, or none if it is missing."""
    text = log.read_text(errors="replace") if log.is_file() else ""
    return [line for line in text.splitlines() if line.strip()][-count:]
