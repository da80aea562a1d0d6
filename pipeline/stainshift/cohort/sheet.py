"""Reading the sample sheet, as spreadsheets and people save it."""

import csv
import io
import math
import os
import re
import unicodedata
import zipfile
from collections import defaultdict
from pathlib import Path, PurePath
from typing import Any, Literal

from stainshift.cohort.patients import spellings
from stainshift.core.errors import Problem
from stainshift.core.files import read_text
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
REQUIRED = ("image", "stain", "patient", "split")
OPTIONAL = ("sample", "annotation", "mpp", "scene", "label", "pair", "fold", "annotated_classes")
UNKNOWN_PATIENT = "unknown"
MAX_SHEET_BYTES = 500_000_000


class Row(Frozen):
    """One image of the sheet. Its paths are relative to the study's folder, unless absolute."""

    where: str
    """The file and row number, for messages."""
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


def read_sheet(
    folder: Path, sheet: str, required: tuple[str, ...] = REQUIRED, *, folds: bool = False
) -> tuple[list[Row], list[str]]:
    """The sound rows of the sheet, and what is wrong with the others. Only `folds` reads that column."""
    required = tuple(name for name in required if name != "split" or not folds)
    path = folder / sheet
    if not path.is_file():
        raise Problem(f"The sample sheet {path} is missing. Correct `samples` in the study file.")
    if path.stat().st_size > MAX_SHEET_BYTES:
        raise Problem(f"{path.name} is over {MAX_SHEET_BYTES // 10**6} MB, too large for a sample sheet.")
    cells = _workbook_cells(path) if path.suffix.lower() == ".xlsx" else text_cells(path)[0]
    table = [[unicodedata.normalize("NFC", cell).strip() for cell in line] for line in cells]
    start = header_index(table)
    header = _columns(table[start] if table else [], path.name, required)

    rows, problems = [], []
    for number, line in enumerate(table[start + 1 :], start + 2):
        where = f"{path.name} row {number}"
        if any(line[len(header) :]):
            problems.append(f"{where} has more cells than the header. Quote cells that hold the separator.")
        elif any(line) and line != table[start]:
            try:
                own = dict(zip(header, line, strict=False)) | ({} if folds else {"fold": ""})
                rows.append(_row(own, where, folder, PurePath(sheet).parent, required))
            except Problem as problem:
                problems += problem.messages
    if not rows and not problems:
        problems.append(f"{path.name} has no rows below its header.")
    return rows, problems


def _known_columns(line: list[str]) -> int:
    return len({cell.strip().casefold() for cell in line} & {*REQUIRED, *OPTIONAL})


def header_index(table: list[list[str]]) -> int:
    """The index of the header, which is the row that names the most columns. A title may stand above it."""
    return max(range(min(len(table), 50)), key=lambda index: _known_columns(table[index]), default=0)


def text_cells(path: Path) -> tuple[list[list[str]], str]:
    """The cells of each line, and the separator between them."""
    text = read_text(path)
    top = text.split("\n", 50)[:50]

    def columns_found(separator: str) -> int:
        return max(_known_columns(line.replace('"', "").split(separator)) for line in top)

    reader = csv.reader(io.StringIO(text), delimiter=max("\t,;", key=columns_found), skipinitialspace=True)
    try:
        lines = list(reader)
    except csv.Error as error:
        raise Problem(f"{path.name} row {reader.line_num}: {error}. Look for an unclosed quote.") from None
    for number, line in enumerate(lines, 1):
        if any("\n" in cell and cell.count(reader.dialect.delimiter) >= len(REQUIRED) - 1 for cell in line):
            raise Problem(f"{path.name} row {number}: an unclosed quote swallows the rows below. Close it.")
    return lines, reader.dialect.delimiter


def _workbook_cells(path: Path) -> list[list[str]]:
    import openpyxl  # Slow to import, and every job imports this module.

    def shown(cell: Any) -> str:
        if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
            return str(cell.value).zfill(len(cell.number_format))
        return "" if cell.value is None else str(cell.value)

    try:
        workbook = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise Problem(f"{path.name} is not an Excel workbook ({error}). Save it again.") from None
    tables = [[[shown(cell) for cell in line] for line in tab.iter_rows()] for tab in workbook.worksheets]
    sheets = [table for table in tables if table and _known_columns(table[header_index(table)]) >= 3]
    if len(sheets) > 1:
        raise Problem(f"{path.name} has several tabs that list samples. Keep one.")
    return (sheets or tables)[0]


def _columns(line: list[str], file_name: str, required: tuple[str, ...]) -> list[str]:
    header = [cell.casefold() for cell in line]
    problems = [f"{file_name} has no '{name}' column. Add it." for name in required if name not in header]
    problems += [
        f"{file_name} has the column '{name}' twice. Keep one."
        for name in (*REQUIRED, *OPTIONAL)
        if header.count(name) > 1 and (name != "fold" or "split" not in required)
    ]
    problems += [
        f"{file_name} has a column '{name}s', which would be ignored. Name it '{name}'."
        for name in OPTIONAL
        if f"{name}s" in header and name not in header and (name != "fold" or "split" not in required)
    ]
    if problems:
        raise Problem(*problems)
    return header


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


def _row(
    cells: dict[str, str], where: str, folder: Path, sheet_folder: PurePath, required: tuple[str, ...]
) -> Row:
    problems = [f"{where}: {name} is empty. Fill it in." for name in required if not cells.get(name)]
    if cells.get("split") and cells["split"].casefold() not in SPLITS:
        problems.append(f"{where}: the split is '{cells['split']}'. Use train, val, test or adapt.")
    try:
        mpp = float(cells["mpp"].replace(",", ".")) if cells.get("mpp") else None
    except ValueError:
        mpp = math.nan
    if mpp is not None and not 0 < mpp < math.inf:
        problems.append(f"{where}: mpp is '{cells['mpp']}'. Give micrometres per pixel, such as 0.25.")
    scene = re.fullmatch(r"0*([1-9][0-9]*)(\.0)?", cells.get("scene", ""))
    if cells.get("scene") and not scene:
        problems.append(
            f"{where}: scene is '{cells['scene']}'. Give its number in the file, counting from 1."
        )
    fold = re.fullmatch(r"0*([1-9][0-9]*)(\.0)?", cells.get("fold", ""))
    if cells.get("fold") and not fold:
        problems.append(f"{where}: fold is '{cells['fold']}'. Give its number, counting from 1.")
    if problems:
        raise Problem(*problems)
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
        mpp=mpp,
        scene=int(scene[1]) if scene else None,
        label=cells.get("label") or None,
        pair=cells.get("pair") or None,
        fold=int(fold[1]) if fold else None,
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
                f"{row.where}: the sample name '{row.sample}' is taken by {earlier.where}. "
                "Give each a unique name in a sample column."
            )
    return problems


def _names_spelt_two_ways(rows: list[Row]) -> list[str]:
    problems = []
    for column in ("stain", "label", "pair"):
        alike: dict[str, dict[str, str]] = defaultdict(dict)
        for row in rows:
            if name := getattr(row, column):
                alike["".join(name.casefold().split())].setdefault(name, row.where)
        for found in alike.values():
            if len(found) > 1:
                listed = " and ".join(f"'{name}' ({where})" for name, where in found.items())
                problems.append(f"The {column}s {listed} differ only in case or spaces. Spell them alike.")
    return problems


def _patients_in_several_splits(rows: list[Row]) -> list[str]:
    splits: dict[str, dict[str, str]] = defaultdict(dict)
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
    first: dict[str, str] = {}
    for row in rows:
        first.setdefault(row.patient, row.where)
    problems = []
    for names in spellings(first):
        if len(names) > 1:
            listed = " and ".join(f"'{name}' ({first[name]})" for name in names)
            problems.append(
                f"The patients {listed} differ only in case, separators or leading zeros, so they are "
                "probably one patient. Spell them alike or, if they are not, give them distinct names."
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
                f"{row.where}: the pair '{row.pair}' has its {row.stain} image in {twin.where}. "
                "Give each piece of tissue a pair name of its own."
            )
        elif other.fold != row.fold:
            problems.append(
                f"{row.where}: the pair '{row.pair}' is of another patient in {other.where}. Correct one."
            )
        elif other.split != row.split:
            problems.append(
                f"{row.where}: the pair '{row.pair}' is in {row.split} here and in {other.split} in "
                f"{other.where}. It is the same tissue, so keep it in one split."
            )
    return problems
