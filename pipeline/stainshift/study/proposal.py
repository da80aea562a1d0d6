"""Proposing the rows of a sample sheet from file names. What a name does not tell is left empty."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import PurePath

from stainshift.study.base import digest
from stainshift.study.patient_names import PatientNames
from stainshift.study.patients import spellings
from stainshift.study.sheet import SPLITS

SLIDE_ENDINGS = {".svs", ".ndpi", ".mrxs", ".scn", ".vms", ".vmu", ".bif", ".svslide", ".czi", ".dcm"}
PLAIN_ENDINGS = {".tif", ".tiff", ".png", ".jpg", ".jpeg", ".bmp"}
OUTLINE_ENDINGS = {".geojson", ".json", ".xml", ".annotations", ".wkt", ".csv"}
LABEL_WORD = "(?:masks?|anno|annotations?|labels?|outlines?|gt|seg)"
STAIN_PATTERNS = {
    "Jones H&E": "jones(?:[-_ ]?h&?e)?",
    "PASM": "pasm",
    "PAS": "pas",
    "Masson": "masson",
    "Sirius Red": "sirius(?:[-_ ]?red)?",
    "H&E": "h&?e",
    "Ki67": "ki-?67",
}
SHARES = {"train": 0.6, "test": 0.25, "val": 0.15}


@dataclass
class Proposal:
    image: PurePath
    annotation: PurePath | None = None
    sample: str = ""
    stain: str = ""
    patient: str = ""
    split: str = ""
    mpp: float | None = None
    label: str = ""
    pair: str = ""
    todo: list[str] = field(default_factory=list)


def _words(pattern: str, path: PurePath) -> list[str]:
    """The matches that stand as words of their own in the file's name or, failing that, a folder's."""
    for part in reversed(path.parts):
        if found := re.findall(f"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", part.casefold()):
            return list(dict.fromkeys(found))
    return []


def _stem(path: PurePath) -> str:
    """The name without its endings, as in `k1.svs.geojson` or `k1.ome.tif`."""
    endings = SLIDE_ENDINGS | PLAIN_ENDINGS | OUTLINE_ENDINGS | {".ome"}
    while path.suffix.lower() in endings:
        path = path.with_suffix("")
    return path.name


def _is_label(path: PurePath) -> bool:
    in_folder = any(re.fullmatch(LABEL_WORD, part.casefold()) for part in path.parts[:-1])
    named_so = re.search(f"[-_. ]{LABEL_WORD}$", _stem(path).casefold()) is not None
    ending = path.suffix.lower()
    return ending in OUTLINE_ENDINGS or (ending in PLAIN_ENDINGS and (in_folder or named_so))


def _stain(path: PurePath, markers: list[str]) -> str:
    found = list(markers)
    for word in _words("|".join([*STAIN_PATTERNS.values(), r"cd\d+[a-z]?"]), path):
        known = (stain for stain, pattern in STAIN_PATTERNS.items() if re.fullmatch(pattern, word))
        found.append(next(known, "CD" + word[2:]))
    return found[0] if len(found) == 1 else ""


def spell_patients_alike(rows: list[Proposal]) -> None:
    chosen = {name: names[0] for names in spellings(row.patient for row in rows) for name in names}
    for row in rows:
        row.patient = chosen[row.patient]


def split_in(path: PurePath) -> str:
    """The split that one of the folders above a path is named after."""
    splits = [SPLITS[part.casefold()] for part in path.parts[:-1] if part.casefold() in SPLITS]
    return splits[-1] if splits else ""


def _closest(paths: list[PurePath], other: PurePath) -> list[PurePath]:
    """Those that share the most folders with the other path."""
    shared = {path: len(set(path.parts[:-1]) & set(other.parts[:-1])) for path in paths}
    return [path for path in paths if shared[path] == max(shared.values())]


def _match_annotations(rows: list[Proposal], labels: list[PurePath]) -> None:
    images: dict[str, list[PurePath]] = defaultdict(list)
    for row in rows:
        images[_stem(row.image).casefold()].append(row.image)
    claims: dict[PurePath, list[tuple[PurePath, bool]]] = defaultdict(list)
    for label in labels:
        owners = _closest(images[re.sub(f"[-_. ]{LABEL_WORD}$", "", _stem(label).casefold())], label)
        for owner in owners:
            claims[owner].append((label, len(owners) == 1))
    for row in rows:
        found = claims[row.image]
        if len(found) == 1 and found[0][1]:
            row.annotation = found[0][0]
        elif found:
            row.todo.append("choose the annotation: " + ", ".join(label.as_posix() for label, _ in found))


def propose_splits(rows: list[Proposal]) -> None:
    """Each patient goes to the split that is shortest of patients with their stains or classes."""
    stains: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        if row.patient:
            stains[row.patient].add(row.label or row.stain)
    given = {row.patient: row.split for row in rows if row.split}
    placed: Counter[tuple[str, str]] = Counter()
    for patient in sorted(stains, key=lambda patient: (patient not in given, digest(patient))):
        load = {
            split: sum(placed[stain, split] for stain in stains[patient]) / SHARES[split] for split in SHARES
        }
        split = given.setdefault(patient, min(load, key=load.__getitem__))
        placed.update((stain, split) for stain in stains[patient])
    for row in rows:
        if row.patient and not row.split:
            row.split = given[row.patient]


def propose(files: list[PurePath]) -> list[Proposal]:
    """A row for each image among these files, which are relative to the sheet."""
    rows, dicom_folders, names = [], set(), PatientNames(files)
    for path in sorted(files):
        ending = path.suffix.lower()
        if ending not in SLIDE_ENDINGS | PLAIN_ENDINGS or _is_label(path):
            continue
        if ending == ".dcm":  # The files of a folder are the levels of one slide.
            if path.parent in dicom_folders:
                continue
            dicom_folders.add(path.parent)
        stain = _stain(path, names.markers_in(path))
        rows.append(Proposal(path, stain=stain, patient=names.patient_in(path), split=split_in(path)))
    spell_patients_alike(rows)
    _match_annotations(rows, [path for path in sorted(files) if _is_label(path)])
    propose_splits(rows)
    uses = Counter(_stem(row.image) for row in rows)
    for row in rows:
        row.sample = _stem(row.image) if uses[_stem(row.image)] == 1 else os.fspath(row.image)
    return rows
