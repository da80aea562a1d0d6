"""The keys of results with fixed names. Neither dates nor Snakemake's records are trusted with this."""

import json
from collections.abc import Iterable
from pathlib import Path

from stainshift.study.files import write_text

STAMPS = Path("results", ".keys")


def clear(step: str) -> None:
    (STAMPS / step).unlink(missing_ok=True)


def stamp(step: str, key: str, written: Iterable[Path]) -> None:
    write_text(STAMPS / step, json.dumps({"key": key, "files": [str(path) for path in written]}))


def is_current(step: str, key: str) -> bool:
    if not (STAMPS / step).is_file():
        return False
    found = json.loads((STAMPS / step).read_bytes())
    return found["key"] == key and all(Path(path).is_file() for path in found["files"])
