"""How far an F1 can be trusted: 95% intervals over patients and seeds, and the variance due to seeds.

An F1 has the interval of Korn and Graubard (1998) for a proportion among clusters, and a difference has
Student's. Both rest on the jackknife over patients and over seeds, and allow for one more, harder patient.

They hold the F1 to expect on new patients of models that learn from this study's training patients. Where a
model has several seeds, that is the mean over all possible seeds. Where it has one, it is that of the very
model. `benchmarks/coverage.py` counts how often they do.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri, stdtrit

from stainshift.cohort.sheet import UNKNOWN_PATIENT
from stainshift.core.class_scores import f1_score, mean_of_known
from stainshift.scoring.f1 import COUNTS, with_classes

LEAST_PATIENTS = 3
TAIL = 0.025
"""The chance that a 95% interval misses on one side."""
HARDER_PATIENT = 5
"""How many times the errors per right pixel an unseen patient is given, for the interval of an F1.

F1 is skewed over patients, and a small cohort often lacks the few on whom a model does much worse.
"""
HARDER_FOR_ONE_SIDE = 2.5
"""The same for a difference. It is less, since a patient who is hard for one side tends to be so for both."""
ROUNDING_ERROR = 1e-7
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

    @classmethod
    def of(cls, scores: pd.DataFrame) -> Self:
        """Return the counts in these rows of `scores.csv`, summed over each patient's images."""
        scores = with_classes(scores)
        axes = scores["method_seed"].fillna(0), scores["model_seed"], scores["patient"], scores["class"]
        places, values = zip(*(pd.factorize(axis, sort=True) for axis in axes), strict=True)
        counts = np.zeros((*map(len, values), len(COUNTS)))
        np.add.at(counts, places, scores[COUNTS].to_numpy(float))
        return cls(tuple(values[2]), counts.reshape(*counts.shape[:3], -1))

    @property
    def known_patients(self) -> int:
        return 0 if UNKNOWN_PATIENT in self.patients else len(self.patients)

    @cached_property
    def _sizes(self) -> list[Values]:
        """For each class that has anything to count, each patient's weight in its pooled F1."""
        by_class = self.counts.sum(axis=(0, 1)).reshape(len(self.patients), -1, 3) @ [2, 1, 1]
        return [sizes for sizes in by_class.T if sizes.any()]

    @property
    def counted_patients(self) -> int:
        """How many known patients have anything annotated or predicted, of the rarest class."""
        return min(self.known_patients, min((int((sizes > 0).sum()) for sizes in self._sizes), default=0))

    @property
    def effective_patients(self) -> float:
        """Kish's number: pooled counts in which a few patients dominate are worth fewer patients."""
        return min((float(sizes.sum() ** 2 / (sizes**2).sum()) for sizes in self._sizes), default=0)

    def f1(self) -> Values:
        """(translator seeds, U-Net seeds): each run's F1, from counts pooled over the patients."""
        return _f1(self.counts.sum(axis=2))

    @cached_property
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


class _Source(NamedTuple):
    """What the patients, or one kind of seed, add to the variance of an estimate."""

    variance: float
    degrees_of_freedom: float


def _t(degrees_of_freedom: float, tail: float = TAIL) -> float:
    return float(stdtrit(degrees_of_freedom, 1 - tail))


def tail_of_best(chosen_among: int) -> float:
    """Return Bonferroni's tail. Choosing the best errs on one side only, so both tails are shared out."""
    return min(TAIL, 2 * TAIL / chosen_among)


def _jackknife(left_out: Values, *, chosen_among: int = 1, degrees_of_freedom: float = 0) -> _Source:
    """Return the variance of an estimate, from its values with each patient or seed left out in turn.

    It is raised if their luck took part in choosing the best. A single seed gives none.
    """
    degrees_of_freedom = degrees_of_freedom or max(len(left_out) - 1, 1)
    for_choice = _t(degrees_of_freedom, tail_of_best(chosen_among)) / _t(degrees_of_freedom)
    return _Source((len(left_out) - 1) * float(left_out.var()) * for_choice**2, degrees_of_freedom)


Signed = list[tuple[int, Runs]]
"""The terms of a sum of F1, each with its sign."""


def _patients(signed: Signed) -> _Source:
    sides = [side for _, side in signed]
    return _jackknife(
        np.sum([sign * side.without_each_patient() for sign, side in signed], axis=0),
        chosen_among=max(side.chosen_among if side.chosen_on_these_patients else 1 for side in sides),
        degrees_of_freedom=min(min(side.counted_patients - 1, side.effective_patients) for side in sides),
    )


def _unets(signed: Signed) -> _Source:
    """Return the variance due to U-Net seeds that all of the terms share."""
    groupings = [side.teachers for _, side in signed if len(set(side.teachers)) > 1]
    each_alone = range(signed[0][1].counts.shape[1])
    groups = np.array(min(groupings, key=lambda teachers: len(set(teachers)), default=each_alone))
    return _jackknife(np.sum([sign * side.without_each_unet(groups) for sign, side in signed], axis=0))


def _sources(signed: Signed, *, shared_seeds: bool) -> Iterator[_Source]:
    yield _patients(signed)
    yield from map(_unets, [signed] if shared_seeds else [[term] for term in signed])
    for _, side in signed:
        yield _jackknife(side.without_each_translator(), chosen_among=side.chosen_among)


def _margin(signed: Signed, *, shared_seeds: bool = True) -> float:
    """Return Student's margin of a sum of F1, or NaN if it has too few patients.

    The degrees of freedom are a lower bound on Satterthwaite's, which are too many where two seeds that
    happen to agree hide the largest source of variance.
    """
    if any(side.counted_patients < LEAST_PATIENTS for _, side in signed):
        return math.nan
    sources = [source for source in _sources(signed, shared_seeds=shared_seeds) if source.variance > 0]
    if not sources:
        return 0
    variance = sum(source.variance for source in sources)
    degrees_of_freedom = min(source.degrees_of_freedom * variance / source.variance for source in sources)
    return _t(degrees_of_freedom) * math.sqrt(variance)


def _harder_patient(runs: Runs, times_the_errors: float) -> float:
    """Return how far F1 would fall with one more patient, with so many times the errors per right pixel."""
    f1 = runs.mean
    return (f1 - f1 / (f1 + times_the_errors * (1 - f1))) / (runs.effective_patients + 1)


def _korn_graubard(f1: float, margin: float) -> tuple[float, float]:
    """Return Clopper and Pearson's ends, for as many trials as would give a proportion this margin."""
    if margin < ROUNDING_ERROR:
        return f1, f1
    trials = f1 * (1 - f1) * (ndtri(1 - TAIL) / margin) ** 2
    right, wrong = trials * f1, trials * (1 - f1)
    return float(betaincinv(right, wrong + 1, TAIL)), float(betaincinv(right + 1, wrong, 1 - TAIL))


def interval(runs: Runs) -> Estimate:
    """Return the F1 with its interval. There is none for too few patients, or an F1 of exactly 0 or 1."""
    f1, margin = runs.mean, _margin([(1, runs)])
    if not (0 < f1 < 1 and margin >= 0):
        return Estimate(f1)
    low, high = _korn_graubard(f1, margin)
    return Estimate(f1, max(f1 - math.hypot(f1 - low, _harder_patient(runs, HARDER_PATIENT)), 0), high)


def difference(runs: Runs, other: Runs, *, shared_seeds: bool = True) -> Estimate:
    """Return the F1 of one method minus that of another on the same patients, with its interval.

    Their translator seeds are unrelated. With `shared_seeds` they meet the same U-Net seeds. Without, each
    has segmenters of its own, in any number.
    """
    gain, margin = runs.mean - other.mean, _margin([(1, runs), (-1, other)], shared_seeds=shared_seeds)
    if math.isnan(margin):
        return Estimate(gain)
    below, above = (math.hypot(margin, _harder_patient(side, HARDER_FOR_ONE_SIDE)) for side in (runs, other))
    return Estimate(gain, max(gain - below, -1), min(gain + above, 1))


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
