"""Reading the lists of hashes that format 1 keeps in place of records."""

from collections.abc import Iterable
from pathlib import Path

from stainshift.store.outputs import Record


def listed_hashes(lists: Iterable[Path]) -> Record:
    """Return the record of the files in these lists, which have a hash and a name on each line.

    It says which files are stainshift's. They count as stale, since it cannot say what they were made from.
    """
    record = Record()
    for path in filter(Path.is_file, lists):
        for line in path.read_text("utf-8").splitlines():
            content, _, name = line.partition("  ")
            if name:
                record.files.setdefault(name, []).append(content)
    return record
