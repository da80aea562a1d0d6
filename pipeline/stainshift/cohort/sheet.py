"""Reading the sample sheet, as spreadsheets and people save it."""

import math
import os
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePath
from typing import Literal

from pydantic import Field

from stainshift.cohort.patients import spellings
from stainshift.cohort.sheet_header import OPTIONAL, REQUIRED, checked_header, header_index, other_columns
from stainshift.cohort.spoilt_cells import fault_of_cell, whole_number_in
from stainshift.cohort.text_sheets import text_cells
from stainshift.cohort.workbooks import workbook_cells
from stainshift.core.errors import Problem, SheetRow
from stainshift.core.records import Frozen

Split = Literal["train", "val", "test", "adapt"]
SPLITS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
    "adapt": "adapt",
}
UNKNOWN_PATIENT = "unknown"
MAX_PROBLEMS = 10_000
Cells = tuple[tuple[str, str], ...]
"""Cells of one row, each after its column's heading."""


class Row(Frozen):
    """One image of the sheet. Its paths are relative to the study's folder, unless absolute."""

    where: SheetRow
    sample: str
    patient: str
    stain: str
    split: Split
    image: str
    annotation: str | None
    mpp: float | None
    scene: int | None = None
    label: str | None
    pair: str | None
    fold: int | None = None
    annotated_classes: str = ""
    other_cells: Cells = Field((), exclude=True)
    """What else the sheet says of the image, as written. It goes only into the tables of outlines."""

    def fault(self, text: str) -> str:
        """Return a message of this row, which is listed as one with the like ones of other rows' files."""
        paths = [path for path in (self.image, self.annotation) if path]
        return self.where.fault(text, *paths, *(PurePath(path).name for path in paths))


def read_sheet(
    folder: Path, sheet: str, required: tuple[str, ...] = REQUIRED, *, folds: bool = False
) -> tuple[list[Row], list[str]]:
    """The sound rows of the sheet, and what is wrong with the others. Only `folds` reads that column."""
    required = tuple(name for name in required if name != "split" or not folds)
    path = folder / sheet
    if not path.exists():
        raise Problem(f"The sample sheet {path} is missing. Correct `samples` in the study file.")
    is_workbook = path.suffix.lower() == ".xlsx"
    table = workbook_cells(path) if is_workbook else text_cells(path)[0]
    start = header_index(table)
    headings = _trimmed(table[start] if table else [])
    used = [name for name in (*REQUIRED, *OPTIONAL) if name != "fold" or folds]
    header = checked_header(headings, path.name, required, used)
    others, sheet_folder = other_columns(headings), PurePath(sheet).parent

    rows, problems = list[Row](), list[str]()
    for number, line in enumerate(map(_trimmed, table[start + 1 :]), start + 2):
        if not any(line) or line == headings:
            continue
        where = SheetRow(path.name, number)
        if len(problems) >= MAX_PROBLEMS:
            raise Problem(*problems, where.fault("the rows from here on were not checked."))
        try:
            if not is_workbook and any(line[len(header) :]):
                excess = "has more cells than the header. Quote cells that hold the separator."
                raise Problem(where.fault(excess, joint=" "))
            cells = {name: cell for name, cell in zip(header, line, strict=False) if cell and name in used}
            row = _row(cells, where, folder, sheet_folder, required)
            other_cells = tuple((name, line[i] if i < len(line) else "") for i, name in others.items())
            rows.append(row.model_copy(update={"other_cells": other_cells}) if others else row)
        except Problem as problem:
            problems += problem.messages
    if not rows and not problems:
        problems.append(f"{path.name} has no rows below its header.")
    return rows, problems


def _trimmed(line: list[str]) -> list[str]:
    return [unicodedata.normalize("NFC", cell).strip() for cell in line]


def _as_on_disk(folder: Path, path: PurePath) -> PurePath:
    """The path as the file system spells it.

    An `ü` can be one character or two. macOS writes two, and the sheet's cells are read as one.
    """
    if os.fspath(path).isascii():
        return path
    found = PurePath()
    for part in path.parts:
        parent = folder / found
        names = [] if (parent / part).exists() else [entry.name for entry in parent.glob("*")]
        found /= next((name for name in sorted(names) if unicodedata.normalize("NFC", name) == part), part)
    return found


def _mpp(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _fault_of_value(column: str, cell: str) -> str | None:
    match column:
        case "split" if cell.casefold() not in SPLITS:
            return f"the split is '{cell}'. Use train, val, test or adapt."
        case "mpp" if not 0 < _mpp(cell) < math.inf:
            return f"mpp is '{cell}'. Give micrometres per pixel, such as 0.25."
        case "scene" if not whole_number_in(cell):
            return f"scene is '{cell}'. Give its number in the file, counting from 1."
        case "fold" if not whole_number_in(cell):
            return f"fold is '{cell}'. Give its number, counting from 1."
    return None


def _row(
    cells: dict[str, str], where: SheetRow, folder: Path, sheet_folder: PurePath, required: tuple[str, ...]
) -> Row:
    """Return the row that these cells state. They are those of the used columns that are not empty."""
    faults: list[str | None] = [f"{name} is empty. Fill it in." for name in required if name not in cells]
    faults += [fault_of_cell(*cell) or _fault_of_value(*cell) for cell in cells.items()]
    if any(faults):
        raise Problem(*map(where.fault, filter(None, faults)))
    patient = cells.get("patient") or UNKNOWN_PATIENT

    def located(written: str) -> str:
        path = sheet_folder / Path(written.replace("\\", "/")).expanduser()
        return os.fspath(_as_on_disk(folder, path))

    image = located(cells["image"])
    return Row(
        where=where,
        sample=cells.get("sample") or unicodedata.normalize("NFC", PurePath(image).stem).removesuffix(".ome"),
        patient=UNKNOWN_PATIENT if patient.casefold() == UNKNOWN_PATIENT else patient,
        stain=cells.get("stain", ""),
        split=SPLITS[(cells.get("split") or "test").casefold()],
        image=image,
        annotation=located(cells["annotation"]) if cells.get("annotation") else None,
        mpp=_mpp(cells["mpp"]) if "mpp" in cells else None,
        scene=whole_number_in(cells.get("scene", "")),
        label=cells.get("label") or None,
        pair=cells.get("pair") or None,
        fold=whole_number_in(cells.get("fold", "")),
        annotated_classes=cells.get("annotated_classes", ""),
    )


def conflicts(rows: list[Row], *, allow_patient_overlap: bool) -> list[str]:
    """What is wrong between rows: repeated samples, names spelt two ways, patients in two splits."""
    problems = _repeated_names(rows) + _names_spelt_two_ways(rows)
    if not allow_patient_overlap:
        problems += _patients_in_several_splits(rows)
    return problems + _patient_spellings(rows) + _pair_conflicts(rows)


def _repeated_names(rows: list[Row]) -> list[str]:
    problems = []
    first: dict[str, Row] = {}
    for row in rows:
        earlier = first.setdefault(row.sample, row)
        if earlier is not row:
            problems.append(
                row.fault(
                    f"the sample name '{row.sample}' is taken by {earlier.where}. "
                    "Give each a unique name in a sample column."
                )
            )
    return problems


def _meaning(name: str) -> int | str:
    """Return what is left of a name without the differences that a reader would overlook."""
    folded = unicodedata.normalize("NFKC", name).casefold().rstrip(".,;")
    visible = "".join(sign for sign in folded if not sign.isspace() and sign.isprintable())
    number = whole_number_in(visible)
    return visible if number is None else number


def _names_spelt_two_ways(rows: list[Row]) -> list[str]:
    problems = []
    for column in ("stain", "label", "pair"):
        first: dict[str, SheetRow] = {}
        for row in rows:
            if name := getattr(row, column):
                first.setdefault(name, row.where)
        alike: dict[int | str, dict[str, SheetRow]] = defaultdict(dict)
        for name, where in first.items():
            alike[_meaning(name)][name] = where
        for meaning, found in alike.items():
            if len(found) > 1:
                listed = " and ".join(f"'{name}' ({where})" for name, where in found.items())
                how = (
                    "are one number"
                    if isinstance(meaning, int)
                    else "differ only in case, spaces or a last stop"
                )
                problems.append(f"The {column}s {listed} {how}. Spell them alike.")
    return problems


def _patients_in_several_splits(rows: list[Row]) -> list[str]:
    splits: dict[str, dict[str, SheetRow]] = defaultdict(dict)
    for row in rows:
        if row.patient != UNKNOWN_PATIENT:
            splits[row.patient].setdefault(row.split, row.where)
    problems = []
    for patient, found in splits.items():
        if len(found) > 1:
            listed = " and ".join(f"{split} ({where})" for split, where in found.items())
            problems.append(f"Patient '{patient}' is in {listed}. Keep each patient in one split.")
    return problems


def _patient_spellings(rows: list[Row]) -> list[str]:
    first: dict[str, SheetRow] = {}
    for row in rows:
        first.setdefault(row.patient, row.where)
    problems = []
    for names in spellings(first):
        if len(names) > 1:
            listed = " and ".join(f"'{name}' ({first[name]})" for name in names)
            problems.append(
                f"The patients {listed} differ only in case, separators, leading zeros or a number's "
                "format, so they are probably one patient. Spell them alike or, if they are not, give them "
                "distinct names."
            )
    return problems


def _pair_conflicts(rows: list[Row]) -> list[str]:
    problems = []
    first_of_stain: dict[tuple[str, str], Row] = {}
    first_of_pair: dict[str, Row] = {}
    for row in rows:
        if not row.pair:
            continue
        twin = first_of_stain.setdefault((row.pair, row.stain), row)
        other = first_of_pair.setdefault(row.pair, row)
        if twin is not row:
            problems.append(
                row.fault(
                    f"the pair '{row.pair}' has its {row.stain} image in {twin.where}. "
                    "Give each piece of tissue a pair name of its own."
                )
            )
        elif other.fold != row.fold:
            problems.append(
                row.fault(f"the pair '{row.pair}' is of another patient in {other.where}. Correct one.")
            )
        elif other.split != row.split:
            problems.append(
                row.fault(
                    f"the pair '{row.pair}' is in {row.split} here and in {other.split} in "
                    f"{other.where}. It is the same tissue, so keep it in one split."
                )
            )
    return problems
