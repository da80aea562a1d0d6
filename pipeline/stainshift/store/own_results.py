"""Which files under `results/` are stainshift's. Each file or folder with a fixed name has its own record."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from stainshift.core.ownership import Ownership, guarded
from stainshift.core.result_files import ResultFiles
from stainshift.store.unrecorded_results import recognised


def ownership(files: ResultFiles, entry: Path) -> Ownership:
    """The record of a file or folder that lies directly in the results' folder."""
    return Ownership(files.folder, files.keys / f"{entry.name}.sha256", partial(recognised, files, entry))


def entry_of(files: ResultFiles, path: Path) -> Path:
    return files.folder / path.relative_to(files.folder).parts[0]


@contextmanager
def writing_results(files: ResultFiles) -> Iterator[list[Path]]:
    """Yield the files written so far. At the end, delete our earlier files that were not written again."""
    owners: dict[Path, Ownership] = {}

    def owner_of(path: Path) -> Ownership:
        entry = entry_of(files, path)
        if entry not in owners:
            owners[entry] = ownership(files, entry)
        return owners[entry]

    with guarded(owner_of) as written:
        yield written
    for owner in owners.values():
        owner.delete_all_but(set(written))
