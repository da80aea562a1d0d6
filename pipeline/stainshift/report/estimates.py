"""Values with intervals, as the report computes and prints them."""

import math
from dataclasses import dataclass, replace

import pandas as pd

from stainshift.config.outside import OutsideMethod
from stainshift.report.cells import MISSING
from stainshift.report.directions import Direction
from stainshift.report.marks import ONE_SEED
from stainshift.report.results import Results
from stainshift.scoring.f1 import FINAL
from stainshift.scoring.uncertainty import Runs, difference, interval


@dataclass(frozen=True)
class Reported:
    """A value with any 95% interval, and what decides how it is printed. By default, it is missing."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    one_seed: bool = False
    """Whether it rests on a model that was trained once, so that its interval holds for that model only."""
    is_difference: bool = False

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)

    def __str__(self) -> str:
        form = "+.3f" if self.is_difference else ".3f"
        if not self.has_interval:
            return MISSING if math.isnan(self.value) else f"{self.value:{form}}"
        return f"{self.value:{form}} [{self.low:{form}}, {self.high:{form}}]{ONE_SEED * self.one_seed}"

    def in_words(self) -> str:
        return f"{self.value:.3f}" + f" (95% interval {self.low:.3f} to {self.high:.3f})" * self.has_interval

    def columns(self, name: str) -> dict[str, float]:
        """Return its three cells in a CSV file."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


@dataclass(frozen=True)
class Scored:
    runs: Runs
    one_seed: bool
    """Whether a segmenter or a learnt translator behind it has only one seed."""

    def f1(self) -> Reported:
        return Reported(*interval(self.runs), one_seed=self.one_seed)

    def minus(self, other: "Scored", *, shared_seeds: bool = True) -> Reported:
        estimate = difference(self.runs, other.runs, shared_seeds=shared_seeds)
        return Reported(*estimate, one_seed=self.one_seed or other.one_seed, is_difference=True)


def is_learnt(results: Results, method: str) -> bool:
    """Return whether it is a translator whose seed matters."""
    settings = results.design.method_settings.get(method)
    return settings is not None and settings.recipe is not None


def taught(results: Results, teacher: str | None, scores: pd.DataFrame) -> Scored:
    """Return the scores of U-Nets that learnt from the translations of `teacher`, if there is one.

    The teacher's seeds took turns, so several U-Nets may rest on one translator.
    """
    runs = Runs.of(scores.assign(method_seed=1))
    seeds = sorted(set(scores["model_seed"]))
    if teacher and is_learnt(results, teacher):
        seeds = [results.design.method_settings[teacher].seed_for(seed) for seed in seeds]
    return Scored(replace(runs, teachers=tuple(seeds)), len(set(seeds)) == 1)


def _scored(results: Results, method: str, scores: pd.DataFrame) -> Scored:
    if recipe := results.design.recipes.get(method):
        return taught(results, recipe.method.name if recipe.method else None, scores)
    runs = Runs.of(scores)
    translators, unets = runs.counts.shape[:2]
    has_seeds = is_learnt(results, method) or isinstance(
        results.design.method_settings.get(method), OutsideMethod
    )
    return Scored(runs, unets == 1 or (translators == 1 and has_seeds))


def scored_methods(results: Results, direction: Direction, split: str) -> dict[str, Scored]:
    """Return the methods and recipes that have scores in this direction and split, in the study's order."""
    groups = dict(iter(direction.rows(results.scores.of_unets, split=split, epoch=FINAL).groupby("method")))
    methods = (method for method in results.design.planned_methods(direction) if method in groups)
    return {method: _scored(results, method, groups[method]) for method in methods}


def scored_segmenters(results: Results, direction: Direction, split: str) -> dict[str, Scored]:
    """Return the named segmenters that have scores in this direction and split, in the study's order."""
    scored = {}
    for name in results.design.segmenters:
        scores = direction.rows(results.scores.of_segmenters, split=split, method=name)
        if not scores.empty:
            scored[name] = Scored(Runs.of(scores), one_seed=scores["model_seed"].nunique() == 1)
    return scored
