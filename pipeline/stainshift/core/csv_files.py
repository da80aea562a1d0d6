"""CSV files in which users' names stay text: `007` keeps its zeros, and a spreadsheet runs no formula."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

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


def _guarded(cell: Any) -> Any:
    return f"'{cell}" if _looks_like_a_formula(cell) else cell


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    guarded = table.copy()
    for column in table.select_dtypes(include=["object", "string", "category"]):
        guarded[column] = pd.Series(list(map(_guarded, table[column])), table.index, dtype=object)
    header = [_guarded(heading) for heading in table.columns]
    write_text(path, guarded.to_csv(index=False, header=header, float_format="%.6g"))


def read_csv(path: Path, ours: Collection[str] | None = None) -> pd.DataFrame:
    """Return the table that `write_csv` was given. Any columns besides `ours` are the user's, and text."""
    header = pd.read_csv(path, nrows=0).columns
    names = [column for column in header if column in NAME_COLUMNS or (ours and column not in ours)]
    table = pd.read_csv(path, dtype=dict.fromkeys(names, str), keep_default_na=False, na_values=[""])
    for column in table.select_dtypes(include=["object", "string"]):
        table[column] = table[column].replace(f"^'({FORMULA_START})", r"\1", regex=True)
    return table.rename(columns=lambda heading: re.sub(f"^'({FORMULA_START})", r"\1", heading))
