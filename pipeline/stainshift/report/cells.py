"""A cell of a score table: one method in one direction, or an average of such cells."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from statistics import mean, stdev
from typing import Any

import pandas as pd

from stainshift.core.columns import DIRECTION
from stainshift.report.directions import Direction
from stainshift.report.marks import INCOMPLETE
from stainshift.report.result_types import Counts
from stainshift.report.results import Results
from stainshift.scoring.f1 import CELL, FINAL, summarise

MISSING = "–"
PENDING = "pending"


def number(value: float, digits: int = 3) -> str:
    return MISSING if pd.isna(value) else f"{value:.{digits}f}"


def is_learnt(results: Results, method: str) -> bool:
    """Return whether it is a translator whose seed matters."""
    settings = results.design.method_settings.get(method)
    return settings is not None and settings.recipe is not None


@dataclass(frozen=True)
class Cell:
    mean: float = math.nan
    sd_runs: float = math.nan
    sd_translators: float = math.nan
    sd_cells: float = math.nan
    """For an average of cells, the standard deviation of their means."""
    runs: int = 0
    flags: str = ""
    complete: bool = True
    """False while some of its jobs have not finished."""
    mark: str = ""
    one_seed: bool = False
    """Whether its translator was trained once or, for an average, whether no training was repeated."""

    @property
    def spreads(self) -> list[float]:
        """The standard deviations to print. Beside one training, any would pass for that of repetitions."""
        if self.one_seed:
            return []
        return [sd for sd in (self.sd_runs, self.sd_translators, self.sd_cells) if not math.isnan(sd)]

    def text(self, *, arrow: str = "", spreads: bool = True) -> str:
        if math.isnan(self.mean):
            return MISSING if self.complete else PENDING
        text = number(self.mean) + arrow + self.mark + INCOMPLETE * (not self.complete)
        return f"{text} ({'; '.join(map(number, self.spreads))})" if self.spreads and spreads else text

    def arrow_from(self, other: "Cell") -> str:
        """Whether it is above or below the other, as far as the table's digits show."""
        gain = round(self.mean, 3) - round(other.mean, 3)
        if gain > 0:
            return "↑"
        return "↓" if gain < 0 else ""

    def record(self, **names: str) -> dict[str, Any]:
        return names | {key: value for key, value in asdict(self).items() if key not in ("mark", "one_seed")}


def average(cells: Sequence[Cell]) -> Cell:
    """The mean of the cells' means. It is missing if any is, since it would not compare with other averages.

    It has no flags: those stay with the cells whose translators failed.
    """
    whole = Cell(runs=sum(cell.runs for cell in cells), complete=all(cell.complete for cell in cells))
    means = [cell.mean for cell in cells]
    if any(map(math.isnan, means)):
        return whole
    sd_cells = stdev(means) if len(means) > 1 else math.nan
    return replace(whole, mean=mean(means), sd_cells=sd_cells, one_seed=not any(c.spreads for c in cells))


class Cells:
    """The cells of one measure, from pixel or object counts."""

    def __init__(self, results: Results, counts: Counts, measure: str = "f1") -> None:
        self.results, rows = results, counts.of_unets
        self.found: dict[Any, Any] = summarise(rows, measure).set_index(CELL).to_dict("index")
        self.planned = results.design.planned.groupby([*DIRECTION, "method"]).size().to_dict()
        seeds = rows[rows["epoch"] == FINAL].groupby([*DIRECTION, "method"])["method_seed"]
        self.scored = seeds.nunique(dropna=False).to_dict()

    def __call__(self, direction: Direction, method: str, split: str) -> Cell:
        if split not in self.results.cohort.splits(direction.image_stain):
            return Cell()
        key = *direction, method
        complete = self.scored.get(key, 0) == self.planned.get(key, 0)
        found = self.found.get((*key, split), {})
        flags, mark = self.results.checks.flags(direction, method), self.results.marks.of(direction, method)
        one_seed = self.scored.get(key) == 1 and is_learnt(self.results, method)
        return Cell(**found, flags=flags, complete=complete, mark=mark, one_seed=one_seed)
