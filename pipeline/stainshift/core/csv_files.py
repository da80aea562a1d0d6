"""CSV files in which users' names stay text: `007` keeps its zeros, and a spreadsheet runs no formula."""

import re
from pathlib import Path

import pandas as pd

from stainshift.core.files import write_text

NAME_COLUMNS = (
    *("image_stain", "model_stain", "stain", "stains", "method", "sample", "patient", "flags"),
    *("label", "predicted", "pair", "problem", "model_recipe", "segmenter", "class"),
)
FORMULA_START = r"'*[=+\-@]"
NEGATIVE_NUMBER = r"-(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"


def _looks_like_a_formula(cell: object) -> bool:
    is_suspect = isinstance(cell, str) and re.match(FORMULA_START, cell)
    return bool(is_suspect) and not re.fullmatch(NEGATIVE_NUMBER, str(cell))


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    guarded = table.copy()
    for column in table.select_dtypes(include=["object", "string", "category"]):
        cells = [f"'{cell}" if _looks_like_a_formula(cell) else cell for cell in table[column]]
        guarded[column] = pd.Series(cells, table.index, dtype=object)
    write_text(path, guarded.to_csv(index=False, float_format="%.6g"))


def read_csv(path: Path) -> pd.DataFrame:
    """Return the table that `write_csv` was given."""
    header = pd.read_csv(path, nrows=0).columns
    names = [column for column in header if column in NAME_COLUMNS]
    table = pd.read_csv(path, dtype=dict.fromkeys(names, str), keep_default_na=False, na_values=[""])
    for column in table.select_dtypes(include=["object", "string"]):
        table[column] = table[column].replace(f"^'({FORMULA_START})", r"\1", regex=True)
    return table
