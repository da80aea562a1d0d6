"""What spreadsheets and data frames leave in a cell in place of its value."""

import re
from decimal import Decimal
from functools import lru_cache

UNCOMPUTED = "#UNCOMPUTED!"
"""This stands for a formula whose value the workbook does not hold."""
ERROR_VALUE = re.compile(
    r"#[^#.]+[!?]|#[^\W\d]/[^\W\d]|##+|(Err|Fehler) ?:\d{3}"
    r"|#(NV|ND|YOK|HIÁNYZIK|NENÍ_K_DISPOZICI|GETTING_DATA)"
)
"""Spreadsheets export errors in their user's language, such as `#REF!`, `#N/A` or `#NV`. `#12` is a name."""
NO_VALUE = re.compile(r"nan|nat|<na>|n ?/ ?a|n\.a\.?|null|\\N|\?+", re.IGNORECASE)
NO_IDENTIFIER = re.compile(r"none|missing|tbd|not (known|available|applicable)|n\.d\.|[\W_]+", re.IGNORECASE)
"""These name no patient or pair, but may name a class or the lack of a stain."""
MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
DATE = re.compile(rf"\d{{4}}-\d\d-\d\d 00:00:00|\d\d?(-|\. ){MONTH}")
NUMBER = re.compile(r"(\d+)(?:[.,](\d*))?(?:e([+-]?\d{1,3}))?", re.IGNORECASE)
REMEDIES = {
    "patient": "Name the patient, or write unknown.",
    "stain": "Name the stain.",
    "label": "Name the class, or empty the cell.",
    "pair": "Name the pair, or empty the cell.",
}


def number_in(cell: str) -> Decimal | None:
    """Return the number that the whole cell spells, such as 12 for `12.0`, `12,00` or `1.2E+01`."""
    return Decimal(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else None


def whole_number_in(cell: str) -> int | None:
    number = number_in(cell)
    return int(number) if number is not None and number == int(number) else None


def _has_lost_digits(cell: str) -> bool:
    """Return whether this is a long number as a spreadsheet shortens it, such as `1.23457E+11`."""
    found = NUMBER.fullmatch(cell)
    return bool(found and "+" in cell and int(found[3]) > len(found[2] or ""))


@lru_cache(maxsize=4096)  # Most cells of a long sheet repeat earlier ones.
def fault_of_cell(column: str, cell: str) -> str | None:
    """Return what is wrong with a cell that does not hold what its user meant, or None."""
    if cell == UNCOMPUTED:
        return f"{column} is a formula that was never computed. Open the workbook in Excel, and save it."
    if ERROR_VALUE.fullmatch(cell):
        return f"{column} is '{cell}', a spreadsheet's error. Correct the cell."
    if column not in REMEDIES:
        return None
    if NO_VALUE.fullmatch(cell) or (column in ("patient", "pair") and NO_IDENTIFIER.fullmatch(cell)):
        return f"{column} is '{cell}', which stands for a missing value. {REMEDIES[column]}"
    if kind := "a date" if DATE.fullmatch(cell) else "a rounded number" if _has_lost_digits(cell) else None:
        return (
            f"{column} is '{cell}', a name that a spreadsheet has turned into {kind}. Format the column as "
            "text, and enter the names again."
        )
    return None
