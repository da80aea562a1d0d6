"""A launch on the disk: a JSON file, and beside it the samples in an SQLite table.

A study may have 300,000 samples, of which a job needs a few. So they are read as they are asked for.
"""

import hashlib
import importlib
import sqlite3
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

from pydantic import BaseModel

from stainshift.cohort.samples import Sample
from stainshift.core.files import write_bytes, write_text
from stainshift.core.hashing import KEY_LENGTH
from stainshift.plan.plan import Launch

SAMPLES_SUFFIX = ".sqlite"


class StoredSamples(Mapping[str, Sample]):
    """By name, in the plan's order."""

    def __init__(self, path: Path) -> None:
        # An immutable database takes no locks, which a shared file system may not have.
        address = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
        self._database = sqlite3.connect(address, uri=True, check_same_thread=False)
        self._read: dict[str, Sample] = {}

    def __getitem__(self, name: str) -> Sample:
        if name not in self._read:
            row = self._database.execute("SELECT sample FROM samples WHERE name = ?", (name,)).fetchone()
            if row is None:
                raise KeyError(name)
            self._read[name] = Sample.model_validate_json(row[0])
        return self._read[name]

    def __iter__(self) -> Iterator[str]:
        return (name for (name,) in self._database.execute("SELECT name FROM samples ORDER BY rowid"))

    def __len__(self) -> int:
        return self._database.execute("SELECT count(*) FROM samples").fetchone()[0]


def write_launch(launch: Launch, folder: Path) -> Path:
    """Store it under a name that follows from its content, and return that path."""
    samples = launch.plan.samples
    without_samples = launch.plan.model_copy(update={"samples": {}})
    content = launch.model_copy(update={"plan": without_samples}).model_dump_json()
    whole = hashlib.sha256(content.encode())
    for sample in samples.values():
        whole.update(sample.model_dump_json().encode())
    path = folder / f"{whole.hexdigest()[:KEY_LENGTH]}.json"
    if not path.with_suffix(SAMPLES_SUFFIX).exists():  # Running jobs may have it open.
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute("CREATE TABLE samples (name TEXT PRIMARY KEY, sample TEXT)")
            rows = ((name, sample.model_dump_json(exclude_defaults=True)) for name, sample in samples.items())
            database.executemany("INSERT INTO samples VALUES (?, ?)", rows)
            database.commit()
            write_bytes(path.with_suffix(SAMPLES_SUFFIX), database.serialize())
    write_text(path, content)
    return path


class _Code(BaseModel):
    """What has to be imported before the rest of a launch can be read."""

    code: Path
    plugins: tuple[str, ...]


def read_launch(path: Path) -> Launch:
    content = path.read_bytes()
    frozen = _Code.model_validate_json(content)
    if frozen.plugins and str(frozen.code) not in sys.path:
        sys.path.append(str(frozen.code))
    for module in frozen.plugins:
        importlib.import_module(module)
    launch = Launch.model_validate_json(content)
    plan = launch.plan.model_copy(update={"samples": StoredSamples(path.with_suffix(SAMPLES_SUFFIX))})
    return launch.model_copy(update={"plan": plan})
