"""How far an F1 can be trusted: intervals from resampling patients, and the variance due to seeds."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stainshift.scoring.f1 import COUNTS
from stainshift.study.sheet import UNKNOWN_PATIENT

RESAMPLES = 2000
LEAST_PATIENTS = 3
Values = NDArray[np.float64]


class Estimate(NamedTuple):
    """A value with its 95% percentile interval, which is missing without enough known patients."""

    value: float
    low: float
    high: float


def _weights(count: int, stream: int) -> Values:
    """(RESAMPLES, count): how often each is drawn. The same stream gives the same draws, which pairs them."""
    return (
        np.random.default_rng(stream).multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(float)
    )


def _mean(f1: Values, weights: Values) -> Values:
    """Over the last two axes, without the runs that have nothing to count."""
    weights = np.where(np.isnan(f1), 0, weights)
    with np.errstate(invalid="ignore"):
        return (np.nan_to_num(f1) * weights).sum(axis=(-2, -1)) / weights.sum(axis=(-2, -1))


@dataclass(frozen=True)
class Runs:
    """One method in one direction and split."""

    patients: tuple[str, ...]
    counts: Values
    """(translator seeds, U-Net seeds, patients, 3): true positives, false positives, false negatives."""

    @classmethod
    def of(cls, scores: pd.DataFrame) -> Self:
        axes = ["method_seed", "model_seed", "patient"]
        sums = scores.groupby(axes, dropna=False)[COUNTS].sum()
        shape = [scores[axis].nunique(dropna=False) for axis in axes]
        return cls(tuple(sorted(set(scores["patient"]))), sums.to_numpy(float).reshape(*shape, 3))

    @property
    def known_patients(self) -> int:
        return 0 if UNKNOWN_PATIENT in self.patients else len(self.patients)

    def f1(self, patient_weights: Values | None = None) -> Values:
        """(..., translator seeds, U-Net seeds)."""
        weights = np.ones(len(self.patients)) if patient_weights is None else patient_weights
        tp, fp, fn = np.einsum("tupc,...p->c...tu", self.counts, weights)
        with np.errstate(invalid="ignore"):
            return 2 * tp / (2 * tp + fp + fn)

    @property
    def mean(self) -> float:
        return float(_mean(self.f1(), np.ones(1)))

    def resampled(self, translator_stream: int | None) -> Values:
        """The mean F1 with the patients drawn anew and, given a stream, the seeds as well."""
        translators, unets, patients, _ = self.counts.shape
        weights = np.ones(1)
        if translator_stream is not None:
            weights = _weights(translators, translator_stream)[:, :, None] * _weights(unets, 1)[:, None]
        return _mean(self.f1(_weights(patients, 0)), weights)


def _estimate(value: float, resampled: Values, patients: int) -> Estimate:
    if patients < LEAST_PATIENTS or np.isnan(resampled).all():
        return Estimate(value, math.nan, math.nan)
    return Estimate(value, *np.nanpercentile(resampled, [2.5, 97.5]).tolist())


def interval(runs: Runs) -> Estimate:
    """For these trained models on other patients."""
    return _estimate(runs.mean, runs.resampled(None), runs.known_patients)


def difference(runs: Runs, other: Runs) -> Estimate:
    """For these two methods, trained anew, on other patients.

    Both meet the same patients and U-Nets in each resample. Their translator seeds are unrelated.
    """
    return _estimate(runs.mean - other.mean, runs.resampled(2) - other.resampled(3), runs.known_patients)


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
