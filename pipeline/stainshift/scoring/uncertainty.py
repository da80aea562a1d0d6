"""How far an F1 can be trusted: 95% intervals over patients and seeds, and the variance due to seeds.

Patients, U-Net seeds and translator seeds each give a margin: a jackknife standard error times Student's t
for that source's own degrees of freedom. The margins add in squares (Banerjee 1961). A bootstrap of so few
seeds is far too narrow, and so are Satterthwaite's pooled degrees of freedom when seeds matter most.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit, stdtrit

from stainshift.cohort.sheet import UNKNOWN_PATIENT
from stainshift.core.class_scores import f1_score, mean_of_known
from stainshift.scoring.f1 import COUNTS, with_classes

LEAST_PATIENTS = 3
TAIL = 0.025
"""The chance that a 95% interval misses on one side."""
PATIENTS_TAIL = 0.015
"""Smaller, because F1 is skewed over patients: a few do much worse than the rest."""
Values = NDArray[np.float64]


class Estimate(NamedTuple):
    """A value with its 95% interval, which is missing where none would hold."""

    value: float
    low: float = math.nan
    high: float = math.nan


def _f1(counts: Values) -> Values:
    """Return the mean F1 of the classes that have anything to count."""
    return mean_of_known(f1_score(*(counts[..., start::3] for start in range(3))))


def _mean(f1: Values) -> Values:
    """Return the mean over the seeds, without the runs that have nothing to count."""
    return mean_of_known(f1, axis=(0, 1))


@dataclass(frozen=True)
class Runs:
    """One method in one direction and split."""

    patients: tuple[str, ...]
    counts: Values
    """(translator seeds, U-Net seeds, patients, 3 × classes): tp, fp and fn of one class after another."""
    teachers: tuple[int, ...] = ()
    """For each U-Net, the seed of any translator that it learnt from. Those that share one count once."""
    chosen_among: int = 1
    """If it was chosen as the best, of how many. The best of many tends to have had lucky seeds."""
    chosen_on_these_patients: bool = False
    folds: int = 1

    @classmethod
    def of(cls, scores: pd.DataFrame) -> Self:
        scores = with_classes(scores).fillna({"method_seed": 0})
        axes = ["method_seed", "model_seed", "patient", "class"]
        values = [sorted(set(scores[axis])) for axis in axes]
        sums = scores.groupby(axes)[COUNTS].sum().reindex(pd.MultiIndex.from_product(values), fill_value=0)
        counts = sums.to_numpy(float).reshape(*map(len, values[:3]), -1)
        return cls(
            tuple(values[2]), counts, folds=max(scores["fold"].nunique(), 1) if "fold" in scores else 1
        )

    @property
    def known_patients(self) -> int:
        return 0 if UNKNOWN_PATIENT in self.patients else len(self.patients)

    @property
    def effective_patients(self) -> float:
        """Kish's number: pooled counts in which a few patients dominate are worth fewer patients."""
        by_class = (self.counts.sum(axis=(0, 1)).reshape(len(self.patients), -1, 3) @ [2, 1, 1]).T
        return min(
            (float(sizes.sum() ** 2 / (sizes**2).sum()) for sizes in by_class if sizes.any()), default=0
        )

    def f1(self) -> Values:
        """(translator seeds, U-Net seeds): each run's F1, from counts pooled over the patients."""
        return _f1(self.counts.sum(axis=2))

    @property
    def mean(self) -> float:
        return float(_mean(self.f1()))

    def without_each_patient(self) -> Values:
        return _mean(_f1(self.counts.sum(axis=2, keepdims=True) - self.counts))

    def without_each_translator(self) -> Values:
        kept = ~np.eye(len(self.counts), dtype=bool)
        return _mean(np.where(kept[:, None], self.f1()[..., None], np.nan))

    def without_each_unet(self, groups: NDArray[np.int64]) -> Values:
        """The U-Nets of one group are left out together."""
        kept = groups[:, None] != np.unique(groups)
        return _mean(np.where(kept, self.f1()[..., None], np.nan))


def _margin(left_out: Values, tail: float, units: float | None = None) -> float:
    """The jackknife margin, from the estimates with each patient or seed left out in turn.

    A single seed gives a margin of 0, so the interval does not cover its luck.
    """
    if len(left_out) == 1:
        return 0
    error = math.sqrt((len(left_out) - 1) * left_out.var())
    return float(stdtrit(max((units or len(left_out)) - 1, 1), 1 - tail)) * error


def _shared_unets_margin(signed: list[tuple[int, Runs]]) -> float:
    """Of a sum of F1 that all come from the same U-Net seeds."""
    groupings = [side.teachers for _, side in signed if len(set(side.teachers)) > 1]
    each_alone = range(signed[0][1].counts.shape[1])
    groups = np.array(min(groupings, key=lambda teachers: len(set(teachers)), default=each_alone))
    return _margin(np.sum([sign * side.without_each_unet(groups) for sign, side in signed], axis=0), TAIL)


def _for_folds(folds: int) -> float:
    """What widens the patients' margin, since the folds' models share training patients and so err alike.

    This is the correction of Nadeau and Bengio (2003).
    """
    return math.sqrt(1 + folds / (folds - 1)) if folds > 1 else 1


def _half_width(runs: Runs, minus: Runs | None = None, *, shared_seeds: bool = True) -> float:
    if runs.known_patients < LEAST_PATIENTS:
        return math.nan
    signed = [(1, runs), (-1, minus)] if minus else [(1, runs)]
    sides = [side for _, side in signed]
    sharing_seeds = [signed] if shared_seeds else [[side] for side in signed]
    by_patient = np.sum([sign * side.without_each_patient() for sign, side in signed], axis=0)
    # Choosing the best errs on one side only, so Bonferroni's correction shares out both tails.
    tails = [min(TAIL, 2 * TAIL / side.chosen_among) for side in sides]
    after_the_fact = (tail for tail, side in zip(tails, sides, strict=True) if side.chosen_on_these_patients)
    patients = min(side.effective_patients for side in sides)
    return math.hypot(
        _margin(by_patient, min([PATIENTS_TAIL, *after_the_fact]), patients) * _for_folds(runs.folds),
        *map(_shared_unets_margin, sharing_seeds),
        *(_margin(side.without_each_translator(), tail) for tail, side in zip(tails, sides, strict=True)),
    )


def interval(runs: Runs) -> Estimate:
    """The F1 to expect of this method, trained anew, on other patients.

    Near 0 or 1 the error is lopsided, so each end is the farther of those on F1's own scale and on its logit.
    A small cohort may also lack the rare patient on whom a model fails, so each end allows for one more
    patient, with an F1 of 0 or of 1.
    """
    mean, half_width = runs.mean, _half_width(runs)
    if not (0 < mean < 1 and half_width >= 0):
        return Estimate(mean)
    by_logit = expit(logit(mean) + np.array([-1, 1]) * half_width / (mean * (1 - mean)))
    one_more = np.array([mean, 1 - mean]) / (runs.effective_patients + 1)
    below, above = np.hypot(np.maximum(half_width, np.abs(by_logit - mean)), one_more).tolist()
    return Estimate(mean, max(mean - below, 0), min(mean + above, 1))


def difference(runs: Runs, other: Runs, *, shared_seeds: bool = True) -> Estimate:
    """The difference in F1 to expect between two methods, trained anew, on other patients.

    Both meet the same patients, and their translator seeds are unrelated. With `shared_seeds` they meet the
    same U-Net seeds too. Without, each has segmenters of its own, in any number.
    """
    gain, half_width = runs.mean - other.mean, _half_width(runs, other, shared_seeds=shared_seeds)
    return Estimate(gain, *np.clip([gain - half_width, gain + half_width], -1, 1).tolist())


def variance_components(f1: Values) -> tuple[float, float, float]:
    """The variance of a (translator seeds, U-Net seeds) table due to each seed, and to their interaction.

    These are the estimates of a two-way random-effects analysis of variance, with negative ones set to zero.
    """
    translators, unets = f1.shape
    by_translator, by_unet = f1.mean(axis=1), f1.mean(axis=0)
    left = f1 - by_translator[:, None] - by_unet + f1.mean()
    interaction = float((left**2).sum()) / ((translators - 1) * (unets - 1))
    return (
        max(float(by_translator.var(ddof=1)) - interaction / unets, 0),
        max(float(by_unet.var(ddof=1)) - interaction / translators, 0),
        interaction,
    )
