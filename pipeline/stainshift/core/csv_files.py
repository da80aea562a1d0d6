"""CSV files in which users' names stay text: `007` keeps its zeros, and a spreadsheet runs no formula."""

from pathlib import Path

import pandas as pd

from stainshift.core.files import write_text

NAME_COLUMNS = (
    *("image_stain", "model_stain", "stain", "stains", "method", "sample", "patient", "flags"),
    *("label", "predicted", "pair", "problem", "model_recipe", "segmenter", "class"),
)
FORMULA_START = r"'*[=+\-@]"


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    guarded = table.copy()
    for column in table.select_dtypes(include=["object", "string"]):
        guarded[column] = (
            table[column].astype("string").str.replace(f"^({FORMULA_START})", r"'\1", regex=True)
        )
    write_text(path, guarded.to_csv(index=False, float_format="%.6g"))


def read_csv(path: Path) -> pd.DataFrame:
    header = pd.read_csv(path, nrows=0).columns
    names = [column for column in header if column in NAME_COLUMNS]
    table = pd.read_csv(path, dtype=dict.fromkeys(names, str), keep_default_na=False, na_values=[""])
    for column in names:
        table[column] = table[column].str.replace(f"^'({FORMULA_START})", r"\1", regex=True)
    return table
