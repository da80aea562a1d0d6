"""Proposing a split for a sheet whose patients the user has filled in."""

import codecs
import csv
import io
from collections import Counter
from pathlib import Path, PurePath

from stainshift.cohort.discovery.proposal import Proposal, propose_splits, spell_patients_alike
from stainshift.cohort.sheet import SPLITS, UNKNOWN_PATIENT
from stainshift.cohort.sheet_header import column_names, header_index
from stainshift.cohort.spoilt_cells import fault_of_cell
from stainshift.cohort.text_sheets import text_cells
from stainshift.core.errors import Problem
from stainshift.core.files import write_text


def _without_done(todo: str, cells: dict[str, str]) -> str:
    done = {f"fill in the {column}" for column, cell in cells.items() if cell.strip()}
    return "; ".join(item for item in todo.split("; ") if item not in done)


def fill_in_splits(sheet: Path) -> str:
    """Fill the sheet's empty split cells, and return what to tell the user. Filled ones stay, and count."""
    if sheet.suffix.lower() == ".xlsx":
        raise Problem(
            f"stainshift does not edit a workbook. Save {sheet.name} as CSV, and name that in samples."
        )
    table, separator = text_cells(sheet)
    start = header_index(table)
    header = column_names(table[start] if table else [])
    if "patient" not in header:
        raise Problem(f"{sheet.name} has no 'patient' column. Add it, and fill it in.")
    lines = [line for line in table[start + 1 :] if any(map(str.strip, line)) and line != table[start]]
    if any(any(line[len(header) :]) for line in lines):
        raise Problem(
            f"{sheet.name} has rows with more cells than the header. Quote cells that hold the separator."
        )
    if "split" not in header:
        header.append("split")
        table[start].append("split")

    rows = []
    for line in lines:
        line += [""] * (len(header) - len(line))
        cells = {column: cell.strip() for column, cell in zip(header, line, strict=False)}
        is_known = cells["patient"].casefold() != UNKNOWN_PATIENT and not fault_of_cell(
            "patient", cells["patient"]
        )
        rows.append(
            Proposal(
                PurePath(cells.get("image", "")),
                stain=cells.get("stain", ""),
                patient=cells["patient"] if is_known else "",
                split=SPLITS.get(cells["split"].casefold(), cells["split"]),
                label=cells.get("label", ""),
            )
        )
    empty = [(line, row) for line, row in zip(lines, rows, strict=True) if not row.split]
    spell_patients_alike(rows)
    propose_splits(rows)
    filled = Counter(row.split for _, row in empty)
    left = filled.pop("", 0)
    if not filled:
        raise Problem(
            f"{sheet.name} has no row with a known patient and an empty split. Fill in the patients, or "
            "empty the splits that are to be proposed."
        )
    for line, row in empty:
        line[header.index("split")] = row.split
        if "todo" in header:
            todo = header.index("todo")
            line[todo] = _without_done(line[todo], dict(zip(header, line, strict=False)))

    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(table)
    # Excel needs the byte-order mark to open the file as UTF-8 again.
    byte_order_mark = "\ufeff" if sheet.read_bytes().startswith(codecs.BOM_UTF8) else ""
    write_text(sheet, byte_order_mark + text.getvalue())
    counts = ", ".join(f"{count} {split}" for split, count in filled.most_common())
    message = f"Filled in the split of {filled.total()} rows of {sheet}, by patient: {counts}."
    if left:
        message += f"\n{left} rows have no known patient, and still need a split."
    return message
