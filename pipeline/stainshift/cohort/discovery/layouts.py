"""Proposing a sample sheet from the layouts in which public data sets are published."""

import csv
import io
import re
from collections import Counter
from pathlib import Path, PurePath

from stainshift.cohort.discovery.patient_names import PatientNames
from stainshift.cohort.discovery.proposal import (
    SHARES,
    Proposal,
    propose_splits,
    spell_patients_alike,
    split_in,
)
from stainshift.cohort.sheet import UNKNOWN_PATIENT
from stainshift.core.errors import Problem
from stainshift.core.files import read_text
from stainshift.core.hashing import digest
from stainshift.formats.files import PLAIN_ENDINGS

GLAS_GRADES = "grade.csv"
GLAS_MPP = 0.62005
GLAS_VALIDATION_SHARE = 0.3
MITOS_FRAME = re.compile(r"(?:^|/)frames/x20/([AH])(\d\d)_(\d\d[A-D])\.tiff?$")
MITOS_SCANNERS = {"A": ("Aperio", 0.491), "H": ("Hamamatsu", 0.4548)}
MITOS_TEST_SLIDES = {"06", "08", "09", "13", "16"}
KATHER_SLIDE, KATHER_MPP = re.compile(r"CRC-Prim-(HE-\d\d)"), 0.495


def recognise(files: list[PurePath]) -> str | None:
    """The shipped study for these files, if their layout is unmistakable."""
    if any(MITOS_FRAME.search(path.as_posix()) for path in files):
        return "mitos"
    names = {path.name.casefold() for path in files}
    return "glas" if GLAS_GRADES in names and any(name.startswith("testa_1.") for name in names) else None


def mitos(files: list[PurePath]) -> list[Proposal]:
    """The rows of MITOS-ATYPIA14's frames at 20×. The last training slide becomes the validation split."""
    rows = []
    for path in sorted(files):
        if found := MITOS_FRAME.search(path.as_posix()):
            (stain, mpp), slide = MITOS_SCANNERS[found[1]], found[2]
            split = "test" if slide in MITOS_TEST_SLIDES else "train"
            pair = f"{slide}_{found[3]}"
            rows.append(Proposal(path, None, path.stem, stain, f"slide {slide}", split, mpp, pair=pair))
    training = sorted({row.patient for row in rows if row.split == "train"})
    for row in rows:
        if len(training) > 1 and row.patient == training[-1]:
            row.split = "val"
    return rows


def _glas_patients(path: Path) -> dict[str, str]:
    lines = csv.reader(io.StringIO(read_text(path)), skipinitialspace=True)
    return {line[0].strip(): f"patient {line[1].strip()}" for line in lines if len(line) > 1}


def glas(folder: Path, files: list[PurePath], *, official_split: bool) -> list[Proposal]:
    """The rows of GlaS, split by patient or as in the challenge."""
    grades = [path for path in files if path.name.casefold() == GLAS_GRADES]
    if len(grades) != 1:
        raise Problem(f"{folder} must hold GlaS's Grade.csv once, since that names the patients.")
    patients = _glas_patients(folder / grades[0])
    images = {path.stem: path for path in sorted(files) if path.suffix.lower() in PLAIN_ENDINGS}
    rows = [
        Proposal(path, images.get(f"{name}_anno"), name, "GlaS", patients.get(name, ""), mpp=GLAS_MPP)
        for name, path in images.items()
        if re.fullmatch(r"(train|testA|testB)_\d+", name)
    ]
    spell_patients_alike(rows)
    if official_split:
        training = sorted((row.sample for row in rows if row.sample.startswith("train")), key=digest)
        validating = training[: round(GLAS_VALIDATION_SHARE * len(training))]
        for row in rows:
            if row.sample in validating:
                row.split = "val"
            elif row.sample in training:
                row.split = "train"
            else:
                row.split = "test"
    else:
        propose_splits(rows)
    return rows


def class_folders(files: list[PurePath]) -> list[Proposal]:
    """The rows of `CLASS/image` or `SPLIT/CLASS/image`.

    An image whose name gives neither a patient nor a split is assigned to a split at random.
    """
    rows, names = [], PatientNames(PurePath(path.name) for path in files)
    for path in sorted(files):
        if path.suffix.lower() in PLAIN_ENDINGS and path.parent.name:
            kather = KATHER_SLIDE.search(path.name)
            patient = kather[1] if kather else names.patient_in(PurePath(path.name))
            split = split_in(path.parent)
            mpp = KATHER_MPP if kather else None
            rows.append(Proposal(path, None, path.as_posix(), "H&E", patient, split, mpp, path.parent.name))
    spell_patients_alike(rows)
    _train_on_every_class(rows)
    propose_splits(rows)
    turns = [split for split, share in SHARES.items() for _ in range(round(20 * share))]
    dealt = Counter[str]()
    for row in sorted(rows, key=lambda row: digest(row.sample)):
        if not row.split:
            # Seven is coprime to the 20 turns, so even a small class reaches every split.
            row.split = turns[7 * dealt[row.label] % len(turns)]
            dealt[row.label] += 1
        row.patient = row.patient or UNKNOWN_PATIENT
    return rows


def _train_on_every_class(rows: list[Proposal]) -> None:
    """Where a class has one or two patients, the one with the most of it must train."""
    images = Counter((row.label, row.patient) for row in rows if row.patient and not row.split)
    patients = Counter(label for label, _ in images)
    commonest_patient: dict[str, str] = {}
    for (label, patient), _ in images.most_common():
        if patients[label] < 3:
            commonest_patient.setdefault(label, patient)
    for row in rows:
        if row.patient in commonest_patient.values() and not row.split:
            row.split = "train"
