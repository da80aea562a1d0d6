"""A table with its caption, and writing it as CSV, Markdown and LaTeX with users' names kept as text."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import pandas as pd

from stainshift.core.csv_files import write_csv
from stainshift.core.files import write_text
from stainshift.core.wording import in_words
from stainshift.report.cells import MISSING
from stainshift.report.estimates import TOO_WIDE_MEANS, Reported
from stainshift.report.markdown import markdown_table, markdown_text
from stainshift.report.marks import FLAGGED, FLAGGED_MEANS, INCOMPLETE, ONE_SEED
from stainshift.report.tables.latex import latex_table
from stainshift.report.titles import OWN_LABELS

PIXEL_F1 = "F1 (the Dice overlap with the annotations, from 0 to 1)"
OBJECT_F1_MEANS = (
    "Object F1 counts whole objects: one is found if a predicted region shares more than half of their "
    "joint area."
)
OWN_LABELS_KEY = "own_labels"
"""What CSV files call the U-Nets that learnt the images' own stain, as a column or as a method."""
HEADING_MEANINGS = {
    OWN_LABELS: f"“{OWN_LABELS}” is the U-Nets that learnt the images' own stain: what to aim for.",
    "Chance": "Chance is the F1 of marking everything that is scored: what to beat.",
}
MARK_MEANINGS = {FLAGGED: FLAGGED_MEANS, INCOMPLETE: f"{INCOMPLETE} Some seeds have not been scored yet."}
ONE_SEED_MEANS = (
    f"{ONE_SEED} A model was trained only once. The interval holds for that model on new patients, and "
    "training it again may give a value outside."
)
MOST_COLUMNS = 9
NAMING_COLUMNS = {"Direction", "Stain", "Images", "Labels", "Split", "Segmenter", "Method", "Seed", "Epoch"}
NAMING_COLUMNS |= {"Rank", "Class", "Score"}


@dataclass(frozen=True)
class Table:
    name: str
    section: str
    caption: str
    cells: pd.DataFrame
    """What is shown, laid out for reading. Each cell is text or a `Reported` value."""
    values: pd.DataFrame
    """The numbers behind it, for the CSV file."""

    @cached_property
    def shown(self) -> pd.DataFrame:
        return self.cells.map(str)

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
        """The caption, and the meanings of the headings and marks that this table has."""
        texts = {text for row in self.rows for text in row}
        reported = [cell for cell in self.cells.to_numpy().flat if isinstance(cell, Reported)]
        intervals = [cell for cell in reported if cell.has_interval]
        needs = dict.fromkeys(cell.interval_needs for cell in reported if cell.interval_needs)
        sentences = [self.caption, *(said for heading, said in HEADING_MEANINGS.items() if heading in texts)]
        sentences += ["Square brackets hold 95% intervals."] * bool(intervals)
        sentences += [said for mark, said in MARK_MEANINGS.items() if any(mark in text for text in texts)]
        sentences += [ONE_SEED_MEANS] * any(cell.one_seed for cell in intervals)
        sentences += [f"A score has no interval without {in_words(needs)}."] if needs else []
        sentences += [TOO_WIDE_MEANS] * any(cell.is_too_wide for cell in reported)
        return " ".join(sentences)


Row = tuple[dict[str, Any], dict[str, Any]]
"""A row's cells by their headings, and the values behind them by their columns in the CSV file."""


def table_of(name: str, caption: str, rows: Iterable[Row], section: str | None = None) -> Iterator[Table]:
    """Yield the table of these rows, if there are any. Its section of the page is its name by default."""
    if rows := list(rows):
        cells, values = (pd.DataFrame(part) for part in zip(*rows, strict=True))
        yield Table(name, section or name, caption, cells.fillna(MISSING), values)


def write_table(folder: Path, table: Table, caveat: str) -> None:
    csv, markdown, latex = [folder / f"{table.name}{ending}" for ending in (".csv", ".md", ".tex")]
    caption = f"{table.full_caption} {caveat}".strip()
    write_csv(csv, table.values)
    write_text(markdown, f"{markdown_text(caption)}\n\n{markdown_table(table.rows)}\n")
    write_text(latex, latex_table(table.name, caption, table.parts))
