"""Proposing a split for a sheet whose patients the user has filled in."""

from collections import Counter
from pathlib import Path, PurePath

from stainshift.cohort.discovery.proposal import Proposal, propose_splits, spell_patients_alike
from stainshift.cohort.discovery.sheet_table import SheetTable
from stainshift.cohort.sheet import SPLITS, UNKNOWN_PATIENT
from stainshift.cohort.spoilt_cells import fault_of_cell
from stainshift.core.errors import Problem
from stainshift.core.files import write_text


def _proposal(cells: dict[str, str]) -> Proposal:
    patient, split = cells.get("patient", ""), cells.get("split", "")
    is_known = patient.casefold() != UNKNOWN_PATIENT and not fault_of_cell("patient", patient)
    return Proposal(
        PurePath(cells.get("image", "")),
        PurePath(cells["annotation"]) if cells.get("annotation") else None,
        stain=cells.get("stain", ""),
        patient=patient if is_known else "",
        split=SPLITS.get(split.casefold(), split),
        label=cells.get("label", ""),
    )


def fill_splits(table: SheetTable) -> Counter[str]:
    """Fill the empty splits by patient, and count them. Those of unknown patients stay, and count as ''."""
    rows = {number: _proposal(cells) for number, cells in table.rows.items()}
    empty = {number: row for number, row in rows.items() if not row.split}
    spell_patients_alike([*rows.values()])
    propose_splits([*rows.values()])
    for number, row in empty.items():
        if row.split:
            table.fill(number, "split", row.split)
    return Counter(row.split for row in empty.values())


def fill_in_splits(sheet: Path) -> str:
    """Fill the sheet's empty split cells, and return what to tell the user. Filled ones stay, and count."""
    if sheet.suffix.lower() == ".xlsx":
        raise Problem(
            f"stainshift does not edit a workbook. Save {sheet.name} as CSV, and name that in samples."
        )
    table = SheetTable(sheet)
    if "patient" not in table.columns:
        raise Problem(f"{sheet.name} has no 'patient' column. Add it, and fill it in.")
    filled = fill_splits(table)
    left = filled.pop("", 0)
    if not filled:
        raise Problem(
            f"{sheet.name} has no row with a known patient and an empty split. Fill in the patients, or "
            "empty the splits that are to be proposed."
        )
    write_text(sheet, table.text())
    counts = ", ".join(f"{count} {split}" for split, count in filled.most_common())
    message = f"Filled in the split of {filled.total()} rows of {sheet}, by patient: {counts}."
    if left:
        message += f"\n{left} rows have no known patient, and still need a split."
    return message
