"""Values with intervals, as the report computes and prints them."""

import math
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from stainshift.config.outside import OutsideMethod
from stainshift.report.cells import MISSING, number
from stainshift.report.marks import ONE_SEED
from stainshift.report.results import Direction, Results
from stainshift.scoring.f1 import FINAL
from stainshift.scoring.uncertainty import Estimate, Runs, difference, interval


class OneSeedEstimate(Estimate):
    """Rests on a model that was trained once, so its interval holds for that model and not for its method."""


@dataclass(frozen=True)
class Scored:
    runs: Runs
    one_seed: bool
    """Whether a segmenter or a learnt translator behind it has only one seed."""

    def f1(self) -> Estimate:
        estimate = interval(self.runs)
        return OneSeedEstimate(*estimate) if self.one_seed else estimate

    def minus(self, other: "Scored", *, shared_seeds: bool = True) -> Estimate:
        estimate = difference(self.runs, other.runs, shared_seeds=shared_seeds)
        return OneSeedEstimate(*estimate) if self.one_seed or other.one_seed else estimate


def is_learnt(results: Results, method: str) -> bool:
    """Whether it is a translator whose seed matters."""
    return method in results.method_settings and results.method_settings[method].recipe is not None


def taught(results: Results, teacher: str | None, scores: pd.DataFrame) -> Scored:
    """The scores of U-Nets that learnt from the translations of the method `teacher`, if there is one.

    The teacher's seeds took turns, so several U-Nets may rest on one translator.
    """
    runs = Runs.of(scores.assign(method_seed=1))
    seeds = sorted(set(scores["model_seed"]))
    if teacher and is_learnt(results, teacher):
        seeds = [results.method_settings[teacher].seed_for(seed) for seed in seeds]
    return Scored(replace(runs, teachers=tuple(seeds)), len(set(seeds)) == 1)


def _scored(results: Results, method: str, scores: pd.DataFrame) -> Scored:
    if recipe := results.recipes.get(method):
        return taught(results, recipe.method.name if recipe.method else None, scores)
    runs = Runs.of(scores)
    translators, unets = runs.counts.shape[:2]
    has_seeds = is_learnt(results, method) or isinstance(results.method_settings.get(method), OutsideMethod)
    return Scored(runs, unets == 1 or (translators == 1 and has_seeds))


def scored_methods(results: Results, direction: Direction, split: str) -> dict[str, Scored]:
    """The methods and recipes that have scores in this direction and split, in the study's order."""
    groups = dict(iter(direction.rows(results.scores, split=split, epoch=FINAL).groupby("method")))
    methods = (method for method in results.planned_methods(direction) if method in groups)
    return {method: _scored(results, method, groups[method]) for method in methods}


def scored_segmenters(results: Results, direction: Direction, split: str) -> dict[str, Scored]:
    """The pretrained segmenters that have scores in this direction and split, in the study's order."""
    scored = {}
    for name in results.segmenters:
        scores = direction.rows(results.segmenter_scores, split=split, method=name)
        if not scores.empty:
            scored[name] = Scored(Runs.of(scores), one_seed=scores["model_seed"].nunique() == 1)
    return scored


def estimate_text(value: Any, *, signed: bool) -> str:
    if not isinstance(value, Estimate):
        return MISSING if value is None else str(value)
    shown = [f"{part:+.3f}" if signed else number(part) for part in value if not math.isnan(part)]
    if len(shown) < 3:
        return "".join(shown) or MISSING
    mark = ONE_SEED if isinstance(value, OneSeedEstimate) else ""
    return f"{shown[0]} [{shown[1]}, {shown[2]}]{mark}"


def estimate_in_words(estimate: Estimate) -> str:
    within = "" if math.isnan(estimate.low) else f" (95% interval {estimate.low:.3f} to {estimate.high:.3f})"
    return f"{estimate.value:.3f}{within}"


def estimate_columns(name: str, estimate: Estimate) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
