"""Ranking translators by a label-free score, and testing that ranking against F1."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from stainshift.scoring.uncertainty import RESAMPLES, Estimate, Values

HIGHER_IS_BETTER = {
    "domain_shift": False,
    "agreement": True,
    "likelihood_distance": False,
    "cycle_ssim": True,
}
LEAST_CANDIDATES = 4
LEAST_TRAININGS = 5


def choosing_score(unet_seeds: int) -> str:
    """Agreement did best on the validation split of our kidney study, but needs two U-Nets."""
    return "agreement" if unet_seeds > 1 else "domain_shift"


def merit(candidates: pd.DataFrame, score: str) -> pd.Series:
    """The score, signed so that more is better."""
    return candidates[score] * (1 if HIGHER_IS_BETTER[score] else -1)


def _spearman(first: Values, second: Values) -> float:
    a, b = (rankdata(values) - (len(values) + 1) / 2 for values in (first, second))
    scale = math.sqrt((a @ a) * (b @ b))
    return float(a @ b) / scale if scale else math.nan


@dataclass(frozen=True)
class Trial:
    """How well one score ranks the candidates that have both it and an F1."""

    candidates: int
    correlation: Estimate
    lost: float
    """The best F1 minus that of the score's first choice, or the mean of those that tie."""
    lost_at_random: float


def trial(candidates: pd.DataFrame, score: str) -> Trial | None:
    """The interval resamples whole trainings, since the snapshots of one are alike."""
    known = candidates.dropna(subset=[score, "f1"])
    if len(known) < LEAST_CANDIDATES:
        return None
    merits, f1 = merit(known, score).to_numpy(float), known["f1"].to_numpy(float)
    trainings = list(known.groupby(["method", "method_seed"], dropna=False).indices.values())
    correlation = Estimate(_spearman(merits, f1), math.nan, math.nan)
    if len(trainings) >= LEAST_TRAININGS and not math.isnan(correlation.value):
        draws = np.random.default_rng(0).integers(len(trainings), size=(RESAMPLES, len(trainings)))
        drawn = (np.concatenate([trainings[index] for index in draw]) for draw in draws)
        resampled = [_spearman(merits[rows], f1[rows]) for rows in drawn]
        correlation = Estimate(correlation.value, *np.nanpercentile(resampled, [2.5, 97.5]).tolist())
    return Trial(len(known), correlation, f1.max() - f1[merits == merits.max()].mean(), f1.max() - f1.mean())
