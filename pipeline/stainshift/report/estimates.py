"""Values with intervals, as the report computes and prints them."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import pandas as pd

from stainshift.config.outside import OutsideMethod
from stainshift.report.cells import MISSING, is_learnt
from stainshift.report.directions import Direction
from stainshift.report.marks import ONE_SEED
from stainshift.report.results import Results
from stainshift.scoring.f1 import FINAL
from stainshift.scoring.uncertainty import LEAST_PATIENTS, Estimate, Runs, difference, interval

TOO_WIDE = "too wide"
"""What stands in the place of an interval that rules out next to nothing."""
TOO_WIDE_MEANS = (
    f"An interval that is “{TOO_WIDE}” rules out next to nothing: that takes more patients or seeds."
)


@dataclass(frozen=True)
class Reported:
    """A value with any 95% interval, and what decides how it is printed. By default, it is missing."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    one_seed: bool = False
    """Whether it rests on a model that was trained once, so that its interval holds for that model only."""
    is_difference: bool = False
    interval_needs: str = ""
    """Where there is no interval, what one would need, such as "3 patients"."""
    is_too_wide: bool = False
    """Whether its interval runs from failure to success, or from a great loss to a great gain."""

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)

    def _number(self, value: float) -> str:
        return f"{value:+.3f}" if self.is_difference else f"{value:.3f}"

    def __str__(self) -> str:
        if not self.has_interval:
            return MISSING if math.isnan(self.value) else self._number(self.value)
        ends = TOO_WIDE if self.is_too_wide else f"{self._number(self.low)}, {self._number(self.high)}"
        return f"{self._number(self.value)} [{ends}]{ONE_SEED * self.one_seed}"

    def interval_in_words(self) -> str:
        """Return its interval and what that is about, or why there is none."""
        if not self.has_interval:
            return "no interval" + f", since that needs {self.interval_needs}" * bool(self.interval_needs)
        if self.is_too_wide:
            return "too few patients or seeds for an interval that says anything"
        trained = "these trained models" if self.is_difference else "this trained model"
        ends = f"95% interval {self._number(self.low)} to {self._number(self.high)}"
        return ends + f", for {trained} only" * self.one_seed

    def in_words(self) -> str:
        return f"{self._number(self.value)} ({self.interval_in_words()})"

    def columns(self, name: str) -> dict[str, float]:
        """Return its three cells in a CSV file."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


@dataclass(frozen=True)
class Scored:
    runs: Runs
    one_seed: bool
    """Whether a segmenter or a learnt translator behind it has only one seed."""

    def f1(self) -> Reported:
        return _reported(interval(self.runs), self)

    def minus(self, other: "Scored", *, shared_seeds: bool = True) -> Reported:
        return _reported(difference(self.runs, other.runs, shared_seeds=shared_seeds), self, other)


def _interval_needs(sides: tuple[Scored, ...]) -> str:
    """Return what scores that have no interval lack for one."""
    known = min(side.runs.known_patients for side in sides)
    if not known:
        return "each image's patient to be known"
    if known < LEAST_PATIENTS:
        return f"{LEAST_PATIENTS} patients"
    if any(side.runs.counted_patients < LEAST_PATIENTS for side in sides):
        return f"{LEAST_PATIENTS} patients with objects of each class"
    return "an F1 above 0 and below 1"


def _reported(estimate: Estimate, *sides: Scored) -> Reported:
    least, most = (-0.5, 0.5) if len(sides) > 1 else (0.1, 0.9)
    return Reported(
        *estimate,
        one_seed=any(side.one_seed for side in sides),
        is_difference=len(sides) > 1,
        interval_needs=_interval_needs(sides) if math.isnan(estimate.low) else "",
        is_too_wide=estimate.low < least and estimate.high > most,
    )


def taught(results: Results, teacher: str | None, scores: pd.DataFrame) -> Scored:
    """Return the scores of U-Nets that learnt from the translations of `teacher`, if there is one.

    The teacher's seeds took turns, so several U-Nets may rest on one translator.
    """
    runs = Runs.of(scores.assign(method_seed=1))
    seeds = sorted(set(scores["model_seed"]))
    if teacher and is_learnt(results, teacher):
        seeds = [results.design.method_settings[teacher].seed_for(seed) for seed in seeds]
    return Scored(replace(runs, teachers=tuple(seeds)), len(set(seeds)) == 1)


def scored_method(results: Results, method: str, scores: pd.DataFrame) -> Scored:
    """Return the scores of a method, or of the U-Nets of a recipe, from these rows of counts."""
    if recipe := results.design.recipes.get(method):
        return taught(results, recipe.method.name if recipe.method else None, scores)
    runs = Runs.of(scores)
    translators, unets = runs.counts.shape[:2]
    has_seeds = is_learnt(results, method) or isinstance(
        results.design.method_settings.get(method), OutsideMethod
    )
    return Scored(runs, unets == 1 or (translators == 1 and has_seeds))


@lru_cache(maxsize=256)
def _scored_methods(results: Results, direction: Direction, split: str) -> dict[str, Scored]:
    groups = dict(iter(direction.rows(results.scores.of_unets, split=split, epoch=FINAL).groupby("method")))
    methods = (method for method in results.design.planned_methods(direction) if method in groups)
    return {method: scored_method(results, method, groups[method]) for method in methods}


def scored_methods(results: Results, direction: Direction, split: str) -> dict[str, Scored]:
    """Return the methods and recipes that have scores in this direction and split, in the study's order."""
    return dict(_scored_methods(results, direction, split))


@lru_cache(maxsize=256)
def _scored_segmenters(results: Results, direction: Direction, split: str) -> dict[str, Scored]:
    scored = {}
    for name in results.design.segmenters:
        scores = direction.rows(results.scores.of_segmenters, split=split, method=name)
        if not scores.empty:
            scored[name] = Scored(Runs.of(scores), one_seed=scores["model_seed"].nunique() == 1)
    return scored


def scored_segmenters(results: Results, direction: Direction, split: str) -> dict[str, Scored]:
    """Return the named segmenters that have scores in this direction and split, in the study's order."""
    return dict(_scored_segmenters(results, direction, split))
