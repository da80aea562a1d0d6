"""Fingerprints of input files. A file is hashed again only if its size or dates have changed."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from stainshift.cohort import dicom
from stainshift.cohort.foreign_formats import not_a_file
from stainshift.cohort.samples import File
from stainshift.core.errors import Problem
from stainshift.core.files import sha256
from stainshift.core.hashing import digest


def _parts(path: Path) -> list[Path]:
    """The file and, for vendor formats that spread a slide over several files, its possible companions."""
    companions: Iterable[Path]
    match path.suffix.lower():
        case ".mrxs":
            companions = path.with_suffix("").glob("*.[dDiI][aAnN][tTiI]")
        case ".dcm":
            companions = dicom.files_beside(path)
        case ".vms" | ".vmu":
            lines = os.fsdecode(path.read_bytes()).splitlines()
            named = {line.partition("=")[2].strip() for line in lines}
            companions = (part for part in path.parent.iterdir() if part.name in named)
        case _:
            return [path]
    return [path, *sorted(part for part in companions if part.is_file() and part != path)]


def _own_parts(path: Path) -> list[Path]:
    """The files of this slide alone. Only their contents tell the DICOM slides of one folder apart."""
    return [path, *dicom.others_of_slide(path)] if path.suffix.lower() == ".dcm" else _parts(path)


def stat_of(path: Path) -> str:
    # The change time gives away a file that was replaced by one of the same size and date.
    stats = [part.stat() for part in _parts(path)]
    return digest([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats])


def fingerprint(folder: Path, path: str, known: File | None) -> File:
    """The file as it is now. A missing file that is `known` is taken to be unchanged."""
    if (folder / path).is_dir():
        raise not_a_file(folder / path)
    if not (folder / path).is_file():
        if known is None:
            raise Problem(f"{path} is missing. Correct the path; it is relative to the sheet.")
        return known
    stat = stat_of(folder / path)
    if known is not None and known.stat == stat:
        return known
    own, *companions = map(sha256, _own_parts(folder / path))
    whole = hashlib.sha256("".join([own, *sorted(companions)]).encode()).hexdigest() if companions else own
    return File(path=path, fingerprint=whole, stat=stat)


def unchanged(folder: Path, file: File) -> Path:
    """The path of a file that a job is about to read, if it still holds what the plan says."""
    if not (folder / file.path).is_file():
        raise Problem(f"{file.path} is missing, and this job needs it. Bring it back and run again.")
    if fingerprint(folder, file.path, file).fingerprint != file.fingerprint:
        raise Problem(f"{file.path} has changed since the study was launched. Run the study again.")
    return folder / file.path
