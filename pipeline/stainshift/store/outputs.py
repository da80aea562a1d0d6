"""Outputs, and the one record beside each: what it was made from, and the hash of what was written.

The record answers both questions that a rerun has. An output is stale when one of its sources has changed.
A file that does not match its hash is the user's, and is never overwritten or deleted.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from stainshift.core.errors import Problem
from stainshift.core.files import admitting, sha256, write_text
from stainshift.core.wording import listed
from stainshift.store.hashes import content_hash

RECORDS = ".made-from"
"""The hidden folder that holds the records of the outputs beside it."""
MOST_NAMED = 5


class Source(NamedTuple):
    """One thing that an output is made from, such as a model's weights."""

    name: str
    version: str


PresentVersion = Callable[[str], str | None]
"""Gives a source's version by its name, or None for one that is merely absent."""


class Record(BaseModel):
    made_from: tuple[Source, ...] | None = None
    """None until the output is whole, or if its sources are not known."""
    files: dict[str, list[str]] = {}
    """The hashes of each file, by its path from the output's folder. It has two while it is replaced."""
    details: dict[str, Any] = {}
    """What the writer needs to know of the output later, even if the user has edited its files."""


class Stale(NamedTuple):
    """Why an output has to be made, or made again."""

    reason: str
    source: str | None = None
    """The name of the source that has changed, if that is the reason."""


def why_stale(
    made_from: Iterable[Source] | None, present: PresentVersion, missing: Iterable[str] = ()
) -> Stale | None:
    """Return why an output with these sources and `missing` files is stale, or None if it is up to date.

    A source that is merely absent leaves it valid, so that figures can be drawn without models or slides.
    """
    if made_from is None:
        return Stale("it has not been made")
    for source in made_from:
        if present(source.name) not in (None, source.version):
            return Stale(f"{source.name} changed", source.name)
    return next((Stale(f"{name} is missing") for name in missing), None)


def in_the_way(paths: Sequence[Path]) -> list[str]:
    """Return the messages for the user's files that have the names of outputs."""
    if len(paths) > MOST_NAMED:
        return [
            f"{len(paths):,} files were not written by stainshift, have lost their record in {RECORDS}/ or "
            f"have been edited, and stainshift needs their names: {listed(list(map(str, paths)), MOST_NAMED)}"
            ". They are untouched. Move them or their folder away, and run again."
        ]
    return [
        f"{path} was not written by stainshift, or has been edited since, and stainshift needs that name. "
        "The file is untouched. Rename it or move it away, and run again."
        for path in paths
    ]


class Output:
    """The files in a folder that are made together. Most outputs are one file, and have its name."""

    def __init__(self, folder: Path, name: str, format_1: Callable[[], Record] = Record) -> None:
        """`format_1` gives the record of an output that was written before records had this form."""
        self.folder, self.record_file = folder, folder / RECORDS / f"{name}.jsonl"
        self._format_1, self._hashes = format_1, folder / RECORDS / "hashes"

    @cached_property
    def record(self) -> Record:
        """The record has a line for each file while they are written, so that a kill disowns none."""
        if not self.record_file.is_file():
            return self._format_1()
        record = Record()
        for line in self.record_file.read_bytes().splitlines():
            with suppress(ValidationError):  # A kill may cut a line short.
                _extend(record, Record.model_validate_json(line))
        return record

    @property
    def files(self) -> list[Path]:
        return [self.folder / name for name in self.record.files]

    def why_stale(self, present: PresentVersion) -> Stale | None:
        missing = (path.name for path in self.files if not path.is_file())
        return why_stale(self.record.made_from, present, missing)

    def hash_of(self, path: Path) -> str:
        return content_hash(path, self._hashes)

    def is_users(self, path: Path) -> bool:
        """Return whether something has this name that stainshift did not write, or that has changed since."""
        written = self.record.files.get(self._name(path), ())
        return os.path.lexists(path) and not (written and path.is_file() and self.hash_of(path) in written)

    def edited_files(self) -> list[Path]:
        return list(filter(self.is_users, self.files))

    @contextmanager
    def writing(
        self, made_from: Iterable[Source] | None, *, keep_others: bool = False, **details: Any
    ) -> Iterator[dict[str, Any]]:
        """Record each file that the block writes into the folder, and yield the details to add to.

        A file that would replace one of the user's is not written, and raises a `Problem` at the end. Earlier
        files that the block has not written again are deleted, unless it is to `keep_others`. Without
        `made_from`, the output never counts as up to date.
        """
        written: dict[Path, str] = {}
        refused: list[Path] = []

        def admit(path: Path, replacement: Path) -> bool:
            if not path.is_relative_to(self.folder):
                return True
            content = sha256(replacement)
            if self.is_users(path) and not (path.is_file() and self.hash_of(path) == content):
                refused.append(path)
                return False
            self._append(Record(files={self._name(path): [content]}, details=details))
            written[path] = content
            return True

        with admitting(admit):
            try:
                yield details
            finally:
                if refused:  # That is also the cause of any error in reading such a file back.
                    raise Problem(*in_the_way(refused))
        for path in () if keep_others else self.files:
            if path not in written and not self.is_users(path):
                path.unlink(missing_ok=True)
        kept = self.record.files if keep_others else {}
        hashes = {self._name(path): [content_hash(path, self._hashes, new)] for path, new in written.items()}
        sources = None if made_from is None else tuple(sorted(made_from))
        self.save(Record(made_from=sources, files=kept | hashes, details=details))

    def save(self, record: Record) -> None:
        with admitting(None):
            write_text(self.record_file, record.model_dump_json())
        self.record = record

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def _append(self, line: Record) -> None:
        if not self.record_file.is_file():
            self.save(self.record)
        with self.record_file.open("a", encoding="utf-8") as file:
            file.write(f"\n{line.model_dump_json()}")
            file.flush()
            os.fsync(file.fileno())
        _extend(self.record, line)


def _extend(record: Record, line: Record) -> None:
    record.made_from, record.details = line.made_from, line.details
    for name, hashes in line.files.items():
        record.files.setdefault(name, []).extend(hashes)
