"""A cell of a score table: one method in one direction, or an average of such cells."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from statistics import mean, stdev
from typing import Any

import pandas as pd

from stainshift.report.results import FLAGGED, Direction, Results
from stainshift.scoring.f1 import CELL, FINAL, summarise

MISSING = "–"
PENDING = "pending"
INCOMPLETE = "‡"
ONE_SEED = "°"


def number(value: float, digits: int = 3) -> str:
    return MISSING if pd.isna(value) else f"{value:.{digits}f}"


@dataclass(frozen=True)
class Cell:
    mean: float = math.nan
    sd_runs: float = math.nan
    sd_translators: float = math.nan
    sd_cells: float = math.nan
    """Of an average, over the means that it averages."""
    runs: int = 0
    flags: str = ""
    complete: bool = True
    """False while some of its jobs have not finished."""

    def text(self, *, arrow: str = "", spreads: bool = True) -> str:
        if math.isnan(self.mean):
            return MISSING if self.complete else PENDING
        known = [
            number(sd) for sd in (self.sd_runs, self.sd_translators, self.sd_cells) if not math.isnan(sd)
        ]
        marks = (FLAGGED if self.flags else "") + ("" if self.complete else INCOMPLETE)
        return f"{number(self.mean)}{arrow}{marks}" + (f" ({'; '.join(known)})" if known and spreads else "")

    def arrow_from(self, other: "Cell") -> str:
        """Whether it is above or below the other, as far as the table's digits show."""
        gain = round(self.mean, 3) - round(other.mean, 3)
        return "↑" if gain > 0 else "↓" if gain < 0 else ""

    def record(self, **names: str) -> dict[str, Any]:
        return names | asdict(self)


def average(cells: Sequence[Cell]) -> Cell:
    """An average with a hole in it would not compare with the others, so there is none.

    It has no flags: those stay with the cells that earned them.
    """
    whole = Cell(runs=sum(cell.runs for cell in cells), complete=all(cell.complete for cell in cells))
    means = [cell.mean for cell in cells]
    if any(map(math.isnan, means)):
        return whole
    return replace(whole, mean=mean(means), sd_cells=stdev(means) if len(means) > 1 else math.nan)


class Cells:
    """The cells of one measure, from pixel or object counts."""

    def __init__(self, results: Results, counts: pd.DataFrame, measure: str = "f1") -> None:
        self.results = results
        self.found: dict[Any, Any] = summarise(counts, measure).set_index(CELL).to_dict("index")
        self.planned = results.planned.groupby(CELL[:3]).size().to_dict()
        seeds = counts[counts["epoch"] == FINAL].groupby(CELL[:3])["method_seed"]
        self.scored = seeds.nunique(dropna=False).to_dict()

    def __call__(self, direction: Direction, method: str, split: str) -> Cell:
        if split not in self.results.splits(direction.image_stain):
            return Cell()
        key = *direction, method
        complete = self.scored.get(key, 0) == self.planned.get(key, 0)
        found = self.found.get((*key, split), {})
        return Cell(**found, flags=self.results.flags(direction, method), complete=complete)
