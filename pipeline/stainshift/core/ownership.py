"""Writing into a folder that is also the user's: only what stainshift wrote is overwritten or deleted."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stainshift.core.errors import Problem
from stainshift.core.files import admitting, sha256, write_text


class Ownership:
    """A record of the files written under a folder, as lines of a hash and a name.

    A file that has been edited since is the user's. Until there is a record, `recognised` gives the files
    that are stainshift's by their content.
    """

    def __init__(self, folder: Path, record: Path, recognised: Callable[[], Iterable[Path]]) -> None:
        self.folder, self.record = folder, record
        self.versions: dict[Path, list[str]] = defaultdict(list)
        if record.is_file():
            for line in record.read_text("utf-8").splitlines():
                content, _, name = line.partition("  ")
                if name:
                    self.versions[folder / name].append(content)
        else:
            self.versions.update({path: [sha256(path)] for path in recognised()})

    def owns(self, path: Path) -> bool:
        return path in self.versions and path.is_file() and sha256(path) in self.versions[path]

    def is_users(self, path: Path) -> bool:
        return os.path.lexists(path) and not self.owns(path)

    def admit(self, path: Path, replacement: Path) -> bool:
        """Whether the file may be replaced. If so, it is recorded first, so that a kill disowns nothing."""
        content = sha256(replacement)
        if self.is_users(path) and not (path.is_file() and sha256(path) == content):
            return False
        if not self.record.is_file():
            self._save()
        with self.record.open("a", encoding="utf-8") as record:
            record.write(f"\n{self._line(path, content)}")
            record.flush()
            os.fsync(record.fileno())
        self.versions[path].append(content)
        return True

    def delete_all_but(self, kept: set[Path]) -> None:
        for path in set(self.versions) - kept:
            if self.owns(path):
                path.unlink()
        latest = {path: hashes[-1:] for path, hashes in self.versions.items() if path in kept}
        self.versions = defaultdict(list, latest)
        self._save()

    def _line(self, path: Path, content: str) -> str:
        return f"{content}  {path.relative_to(self.folder)}"

    def _save(self) -> None:
        lines = (self._line(path, content) for path, own in self.versions.items() for content in own)
        with admitting(None):
            write_text(self.record, "\n".join(lines))


def not_ours(path: Path) -> str:
    return (
        f"{path} was not written by stainshift, or has been edited since, and stainshift needs that name. "
        "The file is untouched. Rename it or move it away, and run again."
    )


@contextmanager
def guarded(owner_of: Callable[[Path], Ownership]) -> Iterator[list[Path]]:
    """Yield the list of the files written so far.

    A file that would replace one of the user's is not written, and raises a `Problem` at the end.
    """
    written: list[Path] = []
    refused: list[Path] = []

    def admit(path: Path, replacement: Path) -> bool:
        admitted = owner_of(path).admit(path, replacement)
        if admitted:
            written.append(path)
        else:
            refused.append(path)
        return admitted

    with admitting(admit):
        try:
            yield written
        finally:
            if refused:  # Also the cause of any error in reading such a file back.
                raise Problem(*map(not_ours, refused))
