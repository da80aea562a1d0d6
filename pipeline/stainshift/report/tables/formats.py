"""A table with its caption, and writing it as CSV, Markdown and LaTeX with users' names kept as text."""

import math
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import pandas as pd

from stainshift.core.csv_files import write_csv
from stainshift.core.files import write_text
from stainshift.report.marks import FLAGGED, FLAGGED_MEANS, INCOMPLETE, ONE_SEED
from stainshift.report.names import OWN_LABELS
from stainshift.report.tables.latex import latex_table

PIXEL_F1 = "F1 (the Dice overlap with the annotations, from 0 to 1)"
OBJECT_F1_MEANS = (
    "Object F1 counts whole objects: one is found if a predicted region shares more than half of their "
    "joint area."
)
MEANINGS = {
    OWN_LABELS: f"“{OWN_LABELS}” is the U-Nets that learnt the images' own stain: what to aim for.",
    "Chance": "Chance is the F1 of marking everything that is scored: what to beat.",
    r"\d \[": "Square brackets hold 95% intervals.",
    FLAGGED: FLAGGED_MEANS,
    INCOMPLETE: f"{INCOMPLETE} Some seeds have not been scored yet.",
    f"]{ONE_SEED}": f"{ONE_SEED} A model was trained only once. The interval holds for that model, "
    "and training it again may give a value outside.",
}
"""By a pattern, what the caption explains if the table has it."""
MOST_COLUMNS = 9
NAMING_COLUMNS = {"Direction", "Stain", "Images", "Labels", "Split", "Segmenter", "Method", "Seed", "Epoch"}
NAMING_COLUMNS |= {"Rank", "Class", "Score"}


@dataclass(frozen=True)
class Table:
    name: str
    section: str
    caption: str
    shown: pd.DataFrame
    """Text, laid out for reading."""
    values: pd.DataFrame
    """The numbers behind it, for the CSV file."""

    @property
    def rows(self) -> list[list[str]]:
        """The header, then the body."""
        return [list(self.shown.columns), *self.shown.to_numpy().tolist()]

    @property
    def parts(self) -> list[list[list[str]]]:
        """The rows, cut into parts that fit a page. Each repeats the columns that name a row."""
        rows = self.rows
        naming = len(list(takewhile(NAMING_COLUMNS.__contains__, rows[0][: MOST_COLUMNS // 2])))
        others = len(rows[0]) - naming
        each = math.ceil(others / math.ceil(others / (MOST_COLUMNS - naming))) if others else 1
        starts = range(naming, len(rows[0]), each) or [naming]
        return [[row[:naming] + row[start : start + each] for row in rows] for start in starts]

    @property
    def full_caption(self) -> str:
        cells = str(self.rows)
        return " ".join([self.caption, *(said for sign, said in MEANINGS.items() if re.search(sign, cells))])


def with_last(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """The table with these columns, where it has them, moved to the end."""
    return table[sorted(table.columns, key=lambda column: column in columns)]


def if_bracketed(shown: object, meaning: str) -> str:
    """The meaning of round brackets, after a space, if any of these cells has a number in them."""
    return f" {meaning}" if re.search(r"\(\d+[.)]", str(shown)) else ""


def _markdown(table: Table, caption: str) -> str:
    def text(words: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", words)

    header, *body = ("| " + " | ".join(map(text, row)) + " |" for row in table.rows)
    return "\n".join([text(caption), "", header, "|" + "---|" * table.shown.shape[1], *body, ""])


def write_table(folder: Path, table: Table, caveat: str) -> None:
    csv, markdown, latex = [folder / f"{table.name}{ending}" for ending in (".csv", ".md", ".tex")]
    caption = f"{table.full_caption} {caveat}".strip()
    write_csv(csv, table.values)
    write_text(markdown, _markdown(table, caption))
    write_text(latex, latex_table(table.name, caption, table.parts))
