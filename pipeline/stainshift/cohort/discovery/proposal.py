"""Proposing the rows of a sample sheet from file names. What a name does not tell is left empty."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePath, PurePosixPath

from stainshift.cohort.discovery.folders import stem
from stainshift.cohort.discovery.masks import ANNOTATION_WORD, ImagesByName, bare_name
from stainshift.cohort.discovery.name_pattern import NamePattern
from stainshift.cohort.discovery.patient_names import PatientNames, accession_number
from stainshift.cohort.patients import spellings
from stainshift.cohort.sheet import SPLITS
from stainshift.core.hashing import digest
from stainshift.formats.files import OUTLINE_ENDINGS, PLAIN_ENDINGS, is_image

PREDICTED = re.compile(r"predict|inferen|probabilit|heat[-_ ]?map|(?<![a-z])(preds?|probs?)(?![a-z])")
"""A file with such a word in its path may well be a model's output, against which nothing is to be scored."""
NO_ANNOTATION = re.compile(
    r"tissue|foreground|background|region|(?<![a-z])roi|pred|overlay|art[ei]fact|ignore"
)
"""A mask with such a word in its path may well show something other than the objects."""
STAIN_PATTERNS = {
    "Jones H&E": "jones(?:[-_ ]?h&?e)?",
    "PASM": "pasm",
    "PAS": "pas",
    "Masson": "masson(?:'?s)?(?:[-_ ]?trichrome?)?",
    "Trichrome": "trichrome?",
    "PAMS": "pams",
    "EVG": "evg",
    "Giemsa": "giemsa",
    "Reticulin": "reticulin",
    "Congo Red": "congo(?:[-_ ]?red)?",
    "Sirius Red": "sirius(?:[-_ ]?red)?",
    "H&E": "h&?e",
    "Ki67": "ki-?67",
    "HER2": "her-?2",
    "PD-L1": "pd-?l1",
    "SMA": "a?sma",
    "C4d": "c4d",
}
CD_MARKER = r"cd\d+[a-z]?"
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


def _is_annotation(path: PurePath) -> bool:
    in_folder = any(re.fullmatch(ANNOTATION_WORD, part.casefold()) for part in path.parts[:-1])
    named_so = re.search(f"[-_. ]{ANNOTATION_WORD}$", stem(path).casefold()) is not None
    ending = path.suffix.lower()
    return ending in OUTLINE_ENDINGS or (ending in PLAIN_ENDINGS and (in_folder or named_so))


def _known_stain(word: str) -> str:
    """The usual spelling of the stain that this word names. Empty if it names none."""
    word = word.casefold()
    for stain, pattern in STAIN_PATTERNS.items():
        if re.fullmatch(pattern, word):
            return stain
    return "CD" + word[2:] if re.fullmatch(CD_MARKER, word) else ""


def _stain(path: PurePath, markers: list[str]) -> str:
    words = _words("|".join([*STAIN_PATTERNS.values(), CD_MARKER]), path)
    found = {*markers, *map(_known_stain, words)}
    return found.pop() if len(found) == 1 else ""


def spell_patients_alike(rows: list[Proposal]) -> None:
    first_spelling = {name: names[0] for names in spellings(row.patient for row in rows) for name in names}
    for row in rows:
        row.patient = first_spelling[row.patient]


def split_in(path: PurePath) -> str:
    """The split that one of the folders above a path is named after."""
    splits = [SPLITS[part.casefold()] for part in path.parts[:-1] if part.casefold() in SPLITS]
    return splits[-1] if splits else ""


def _closest(paths: list[PurePath], other: PurePath) -> list[PurePath]:
    """The paths that share the most folders with `other`."""
    shared = {path: len(set(path.parts[:-1]) & set(other.parts[:-1])) for path in paths}
    most = max(shared.values(), default=0)
    return [path for path in paths if shared[path] == most]


def _surely_marks(mask: PurePath, image: PurePath, image_folders: set[PurePath]) -> bool:
    """Return whether a mask that is named after this image can only be its annotation.

    `k1_2.png` and `k1_b.png` may belong to `k1.svs`, or to a slide that is not here. A black tile among one
    slide's tiles has its name from its place, as those of other slides do.
    """
    added = bare_name(mask).replace(bare_name(image), "", 1).strip("-_. ()")
    folders = set(mask.parts[:-1]) - set(image.parts[:-1])
    among_others = mask.parent != image.parent and mask.parent in image_folders and not _is_annotation(mask)
    if among_others or NO_ANNOTATION.search(" ".join([added, *folders]).casefold()):
        return False
    return not added or (len(added) > 2 and not re.search(r"\d", added) and not _known_stain(added))


def _may_be_predicted(annotation: PurePath, image: PurePath) -> bool:
    """Return whether its path has a word for a model's output that the image's path lacks."""
    in_annotation, in_image = (
        {word[0] for word in PREDICTED.finditer(path.as_posix().casefold())} for path in (annotation, image)
    )
    return bool(in_annotation - in_image)


def _match_annotations(
    rows: list[Proposal], annotations: list[PurePath], masks: Collection[PurePath]
) -> None:
    """Give each row its annotation where the names leave no doubt, and otherwise a to-do."""
    images = ImagesByName(row.image for row in rows)
    image_folders = {row.image.parent for row in rows}
    sure: dict[PurePath, list[PurePath]] = defaultdict(list)
    possible: dict[PurePath, list[PurePath]] = defaultdict(list)
    fit_several_images = set()
    for annotation in annotations:
        owners = _closest(images.same(annotation) or images.within(annotation), annotation)
        for image in owners:
            if annotation in masks:
                marks = _surely_marks(annotation, image, image_folders)
            else:
                marks = bare_name(annotation) == bare_name(image)
            (sure if marks and not _may_be_predicted(annotation, image) else possible)[image].append(
                annotation
            )
        if len(owners) > 1:
            fit_several_images.add(annotation)
    for row in rows:
        found, similar = sure[row.image], possible[row.image]
        if len(found) == 1 and found[0] not in fit_several_images:
            row.annotation = found[0]
        elif found:
            row.todo.append("choose the annotation: " + ", ".join(path.as_posix() for path in found))
        elif similar:
            row.todo.append("its annotation may be: " + ", ".join(path.as_posix() for path in similar))


def propose_splits(rows: list[Proposal]) -> None:
    """Give each patient the split that is shortest of patients with their stains or classes.

    Annotated images count apart from the others, so that a few of them reach both training and test.
    """
    stains: dict[str, set[tuple[str, bool]]] = defaultdict(set)
    for row in rows:
        if row.patient:
            stains[row.patient].add((row.label or row.stain, bool(row.annotation)))
    given = {row.patient: row.split for row in rows if row.split}
    placed: Counter[tuple[tuple[str, bool], str]] = Counter()
    for patient in sorted(stains, key=lambda patient: (patient not in given, digest(patient))):
        load = {
            split: sum(placed[stain, split] for stain in stains[patient]) / SHARES[split] for split in SHARES
        }
        split = given.setdefault(patient, min(load, key=load.__getitem__))
        placed.update((stain, split) for stain in stains[patient])
    for row in rows:
        if row.patient and not row.split:
            row.split = given[row.patient]


def _read_name(path: PurePath, names: PatientNames) -> Proposal:
    row = Proposal(path, stain=_stain(path, names.markers_in(path)), patient=names.patient_in(path))
    row.split = split_in(path)
    # A number alone is as often a tile's or a field's. With a stain after it, it is a case's.
    if not names.names_any(path) and _stain(PurePath(path.name), names.markers_in(PurePath(path.name))):
        row.patient = accession_number(path.name)
    return row


def _apply_pattern(row: Proposal, pattern: NamePattern) -> None:
    """Set the row's fields that the pattern names. They are never guessed, even if the name does not fit."""
    readings = pattern.readings(PurePosixPath(row.image.as_posix()), stem(row.image))
    if len({own.get("stain") for own in readings}) == 1:
        readings = readings[:1]  # The shortest patient can only join patients, and so leaks nothing.
    else:  # A known stain settles where the fields part.
        readings = [own for own in readings if _known_stain(own.get("stain", ""))] or readings
    if len(readings) != 1:
        row.todo.append(f"the name fits the pattern {'in several ways' if readings else 'in no way'}")
    found = readings[0] if len(readings) == 1 else dict.fromkeys(pattern.fields, "")
    row.patient = found.get("patient", row.patient)
    if "stain" in found:
        row.stain = _known_stain(found["stain"]) or found["stain"]
    if "split" in found:
        row.split = SPLITS.get(found["split"].casefold(), found["split"])


def propose(
    files: list[PurePath], pattern: NamePattern | None = None, masks: Collection[PurePath] = ()
) -> list[Proposal]:
    """Return a row for each image among these files, which are relative to the sheet, except the masks."""
    annotations = {path for path in files if path in masks or _is_annotation(path)}
    rows, names = [], PatientNames(files)
    for path in sorted(files):
        if is_image(path) and path not in annotations:
            rows.append(_read_name(path, names))
            if pattern:
                _apply_pattern(rows[-1], pattern)
    spell_patients_alike(rows)
    _match_annotations(rows, sorted(annotations), masks)
    propose_splits(rows)
    uses = Counter(stem(row.image) for row in rows)
    for row in rows:
        row.sample = stem(row.image) if uses[stem(row.image)] == 1 else os.fspath(row.image)
    return rows
