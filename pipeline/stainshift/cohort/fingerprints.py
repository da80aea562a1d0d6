"""Fingerprints of input files. A file is hashed again only if its size or dates have changed."""

import hashlib
from pathlib import Path

from stainshift.cohort.samples import File
from stainshift.core.errors import Problem
from stainshift.core.files import sha256
from stainshift.core.hashing import digest
from stainshift.formats.files import files_of_slide, possible_files, require_known_format


def stat_of(path: Path) -> str:
    # The change time gives away a file that was replaced by one of the same size and date. The inode gives
    # away one whose folder or link was swapped for another's.
    stats = [part.stat() for part in possible_files(path)]
    return digest([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) for stat in stats])


def fingerprint(folder: Path, path: str, known: File | None) -> File:
    """The file as it is now. A missing file that is `known` is taken to be unchanged."""
    if (folder / path).is_dir():
        require_known_format(folder / path)
    if not (folder / path).is_file():
        if known is None:
            raise Problem(f"{path} is missing. Correct the path; it is relative to the sheet.")
        return known
    stat = stat_of(folder / path)
    if known is not None and known.stat == stat:
        return known
    main, *companions = map(sha256, files_of_slide(folder / path))
    whole = hashlib.sha256("".join([main, *sorted(companions)]).encode()).hexdigest() if companions else main
    return File(path=path, fingerprint=whole, stat=stat)


def unchanged(folder: Path, file: File) -> Path:
    """The path of a file that a job is about to read, if it still holds what the plan says."""
    if not (folder / file.path).is_file():
        raise Problem(f"{file.path} is missing, and this job needs it. Bring it back and run again.")
    if fingerprint(folder, file.path, file).fingerprint != file.fingerprint:
        raise Problem(f"{file.path} has changed since the study was launched. Run the study again.")
    return folder / file.path
