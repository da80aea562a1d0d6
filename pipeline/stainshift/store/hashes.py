"""The hashes of files, with a cache that spares reading a large file at every launch."""

from contextlib import suppress
from pathlib import Path

from stainshift.cohort.fingerprints import stat_of
from stainshift.core.files import admitting, sha256, write_text
from stainshift.core.hashing import digest

CACHED_FROM_BYTES = 1_000_000


def content_hash(path: Path, cache: Path, known: str | None = None) -> str:
    """Return the file's SHA-256. A writer passes the hash that it has `known`, to fill the cache."""
    if path.stat().st_size < CACHED_FROM_BYTES:
        return known or sha256(path)
    note = cache / digest(str(path.resolve()), stat_of(path))
    if note.is_file():
        return note.read_text()
    content = known or sha256(path)
    with suppress(OSError), admitting(None):  # A folder that is read-only can still be looked at.
        write_text(note, content)
    return content
