"""The walk over a folder of slides, for `init` and for the commands that take an archive."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from stainshift.formats.files import OUTLINE_ENDINGS, dicom_header, is_image

SYSTEM_FOLDERS = {
    "@eaDir",
    "#recycle",
    "#snapshot",
    "$RECYCLE.BIN",
    "System Volume Information",
    "lost+found",
}
"""File systems and network drives keep their previews, old versions and deleted files in these."""
ZARR_FILES = (".zgroup", ".zarray", "zarr.json")
QUPATH_IMAGE_FILES = {"thumbnail.jpg", "server.json", "summary.json", "data.qpdata", "data.qpdata.bkp"}
QUPATH_FOLDERS = {"thumbnails", "classifiers"}
STUDY_STATE, STUDY_OUTPUTS = ".stainshift", {"results", "work", "models"}


@dataclass
class Contents:
    """What lies in a folder and below it. The paths are relative to that folder, and sorted."""

    files: list[PurePath] = field(default_factory=list)
    """Slides and other files. One file stands for a DICOM slide, and a Zarr's folder counts as a file."""
    passed: list[PurePath] = field(default_factory=list)
    """Further links to a slide or folder that is given already, a study's outputs, and what `skip` chose."""
    unreadable: dict[PurePath, str] = field(default_factory=dict)
    """What may hold slides but cannot be looked into, each with words to follow its name in a message."""

    @property
    def slides(self) -> list[PurePath]:
        """The slides and other images, including masks and those of formats that stainshift does not read."""
        return [path for path in self.files if is_image(path)]


def stem(path: PurePath) -> str:
    """Return the file's name without its endings, such as `k1` for `k1.svs.geojson` or `k1.ome.tif`."""
    while is_image(path) or path.suffix.lower() in OUTLINE_ENDINGS or path.suffix.lower() == ".ome":
        path = path.with_suffix("")
    return path.name


def _kept_by_programs(folder: Path, names: set[str]) -> set[str]:
    """Return the names in this folder that belong to a slide beside them, to QuPath or to the system."""
    kept = {name for name in names if name.startswith(".")} | SYSTEM_FOLDERS
    for name in map(PurePath, names):
        match name.suffix.lower():
            case ".mrxs" if os.access(folder / name.stem / "Slidedat.ini", os.F_OK):
                kept.add(name.stem)
            case ".vsi":
                kept.add(f"_{name.stem}_")
            case ".vms" | ".vmu" if os.access(folder / name, os.R_OK) and (folder / name).is_file():
                kept.update(
                    re.findall(r"= *([^=\n]+\.[A-Za-z]+)", (folder / name).read_text(errors="replace"))
                )
            case ".qpproj":
                kept.update(QUPATH_FOLDERS, [name.name, f"{name}.backup"])
    in_project = folder.parent.name == "data" and any(folder.parent.parent.glob("*.qpproj"))
    return kept | QUPATH_IMAGE_FILES if in_project or {"server.json", "data.qpdata"} & names else kept


def _entries(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Yield what the folder holds for the user, each with whether it is a study's output."""
    names = {entry.name for entry in folder.iterdir()}
    for name in sorted(names - _kept_by_programs(folder.resolve(), names)):
        yield folder / name, STUDY_STATE in names and name in STUDY_OUTPUTS


def _is_one_slide(folder: Path) -> bool:
    return folder.suffix.lower() in (".zarr", ".n5") or any((folder / name).exists() for name in ZARR_FILES)


def _further_dicom_files(folder: Path, files: list[PurePath]) -> set[PurePath]:
    """Return all files but the first of each DICOM slide. A file that names no series is a slide alone."""
    slides: dict[object, list[PurePath]] = defaultdict(list)
    for path in files:
        if path.suffix.lower() == ".dcm":
            slides[path.parent, dicom_header(folder / path).series or path].append(path)
    return {path for slide in slides.values() for path in slide[1:]}


def walk(folder: Path, skip: Callable[[Path], bool] = lambda path: False) -> Contents:
    """Return what lies in the folder and below it, without the files and folders for which `skip` is true.

    Links are followed last, so that each slide and folder is given once, under its own path where it has one.
    Hidden files are left out, and so is what a slide's format or a QuPath project keeps for itself.
    """
    found, seen = Contents(), set[str]()
    direct, linked = deque([folder]), deque[Path]()
    while direct or linked:
        path = (direct or linked).popleft()
        name, real = PurePath(path.relative_to(folder)), os.path.realpath(path)
        try:
            is_folder = path.is_dir()
            if (real in seen and (is_folder or is_image(path))) or (path != folder and skip(path)):
                found.passed.append(name)
            elif is_folder and (path / "Slidedat.ini").exists():
                found.unreadable[name] = "holds the data of an MRXS slide, whose .mrxs file is not beside it."
            elif is_folder and not _is_one_slide(path):
                for entry, is_output in _entries(path):
                    if is_output:
                        found.passed.append(name / entry.name)
                    else:
                        (linked if entry.is_symlink() else direct).append(entry)
            elif is_folder and not is_image(path):
                found.unreadable[name] = "is a Zarr. stainshift does not read that. Convert it to OME-TIFF."
            elif is_folder or path.is_file():
                found.files.append(name)
            elif path.is_symlink() and not path.exists():
                found.unreadable[name] = f"is a link to {path.readlink()}, which is missing."
            elif is_image(path):
                found.unreadable[name] = "is a pipe or a device, and no file."
        except OSError as error:
            found.unreadable[name] = f"cannot be read ({error.strerror})."
        seen.add(real)
    files = sorted(found.files)
    further = _further_dicom_files(folder, files)
    return Contents(
        [path for path in files if path not in further],
        sorted(found.passed),
        dict(sorted(found.unreadable.items())),
    )
