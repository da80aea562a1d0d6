"""The tables of what a segmenter has found: by object, by slide and by patient."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from stainshift.cohort.sheet import UNKNOWN_PATIENT, Cells
from stainshift.core.columns import FOUND_COLUMNS, FOUND_NAMES, OF_PATIENT
from stainshift.core.csv_files import write_csv
from stainshift.segmentation.found import Tables

SUMMED = "objects", "object_area_um2", "tissue_mm2", "specks"
Rows = list[dict[str, Any]]


class MeasuredSlide(NamedTuple):
    """One slide's rows of the tables, and what the sheet says of it."""

    sample: str
    file: Path
    """The file of its outlines."""
    tables: Tables
    patient: str
    stain: str
    other_cells: Cells


def write_tables(folder: Path, slides: Sequence[MeasuredSlide]) -> None:
    """Write `objects.csv`, `slides.csv` and `patients.csv`. The sheet's other columns come last in each."""
    headings = _free_headings(heading for slide in slides for heading, _ in slide.other_cells)
    rows = {table: list(_rows(table, folder, slides, headings)) for table in ("objects", "slides")}
    rows["patients"] = list(_patients(rows["slides"], headings.values()))
    for name, columns in FOUND_COLUMNS.items():
        table = pd.DataFrame(rows[name], columns=[*columns, *headings.values()])
        if name != "objects":
            table["objects_per_mm2"] = table["objects"] / table["tissue_mm2"].where(table["tissue_mm2"] > 0)
            table["specks"] = table["specks"].astype("Int64")
        write_csv(folder / f"{name}.csv", table)


def _free_headings(headings: Iterable[str]) -> dict[str, str]:
    """Return each of the sheet's headings as the tables have it: with `sheet_` before one of ours."""
    names = {heading: heading for heading in headings}
    for heading in names:
        if heading.casefold() in FOUND_NAMES:
            name = f"sheet_{heading}"
            while name in names.values():
                name = f"sheet_{name}"
            names[heading] = name
    return names


def _rows(
    table: str, folder: Path, slides: Sequence[MeasuredSlide], headings: dict[str, str]
) -> Iterator[dict[str, Any]]:
    for slide in slides:
        cells = dict(slide.other_cells)
        shared = {name: cells.get(heading, "") for heading, name in headings.items()} | {
            "sample": slide.sample,
            "patient": "" if slide.patient == UNKNOWN_PATIENT else slide.patient,
            "stain": slide.stain,
            "file": slide.file.relative_to(folder).as_posix(),
        }
        yield from (row | shared for row in slide.tables[table])


def _patients(slides: Rows, other_columns: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Yield the sums over the slides of each known patient, stain and class."""
    groups: dict[tuple[str, ...], Rows] = {}
    for row in slides:
        if row["patient"]:
            groups.setdefault(tuple(row[column] for column in OF_PATIENT), []).append(row)
    for names, rows in groups.items():
        pooled: dict[str, Any] = dict(zip(OF_PATIENT, names, strict=True))
        for column in SUMMED:
            values = [row.get(column) for row in rows]
            pooled[column] = None if None in values else sum(filter(None, values))
        confidences = [row["confidence"] for row in rows if row.get("confidence") is not None]
        pooled |= {"slides": len(rows), "confidence": min(confidences, default=None)}
        pooled["edited"] = any(row["edited"] for row in rows)
        stated = {column: {row[column] for row in rows} - {""} for column in other_columns}
        yield pooled | {column: cells.pop() for column, cells in stated.items() if len(cells) == 1}
