"""Ranking translators by a label-free score, and testing that ranking against F1."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from scipy.stats import spearmanr

from stainshift.scoring.uncertainty import TAIL, Estimate, Values


@dataclass(frozen=True)
class LabelFreeScore:
    title: str
    """Its name in the report."""
    higher_is_better: bool
    meaning: str = ""
    """What it measures, in a sentence for the page's list of terms."""
    definition: str = ""
    """How it is computed, for the methods text. Only a score that can rank needs one."""


PATCH_SCORES = {
    "domain_shift": LabelFreeScore(
        "Domain shift",
        higher_is_better=False,
        meaning="How far the U-Net's inner signals on translated patches are from those on real ones.",
        definition="domain shift: the Wasserstein distance between the patch means of each of the "
        "segmenter's innermost filters on real and on translated patches, averaged over the filters",
    ),
    "agreement": LabelFreeScore(
        "Agreement",
        higher_is_better=True,
        meaning="How well U-Nets of different seeds agree with each other on the translated patches.",
        definition="agreement: the mean Cohen's kappa between the U-Nets on translated patches, scaled "
        "down in proportion if they found less there than on real patches of their stain",
    ),
    "likelihood_distance": LabelFreeScore(
        "Likelihood distance",
        higher_is_better=False,
        meaning="How differently a model of the real stain rates translated and real tiles.",
        definition="the Wasserstein distance between the bits per dimension of real and of translated tiles",
    ),
    "cycle_ssim": LabelFreeScore(
        "Cycle SSIM",
        higher_is_better=True,
        meaning="How like the original a patch is after translation there and back.",
    ),
}
"""By their columns in `label_free.csv`, in that order. They read held-out patches."""
REALISM_SCORES = {
    "encoder_kid": LabelFreeScore(
        "Encoder KID",
        higher_is_better=False,
        meaning="How far translated tissue is from real tissue, in the eyes of the pretrained network.",
    ),
    "encoder_frechet": LabelFreeScore(
        "Encoder Fréchet distance", higher_is_better=False, meaning="Another measure of the same distance."
    ),
}
OUTLINE_F1, CEILING = "outline_f1", "labelled_f1"
FIELD_SCORES = {
    OUTLINE_F1: LabelFreeScore(
        "Outline F1",
        higher_is_better=True,
        definition="the F1 between the pretrained segmenter's outlines on real fields and those of the "
        "imitated stain's segmenters on their translation",
    ),
    CEILING: LabelFreeScore("True labels (ceiling)", higher_is_better=True),
    **REALISM_SCORES,
}
"""They read fields, and need a pretrained segmenter. The ceiling alone reads labels, and so never ranks."""
SCORES = FIELD_SCORES | PATCH_SCORES
LEAST_CANDIDATES = 4
LEAST_METHODS = 5


def ranking_score(candidates: pd.DataFrame, segmenter_seeds: int) -> str:
    """The label-free score that ranks the candidates of one direction.

    Of those that need no pretrained segmenter, agreement did best on the validation split of our kidney
    study, but needs two U-Nets.
    """
    if candidates[OUTLINE_F1].notna().any():
        return OUTLINE_F1
    if segmenter_seeds > 1:
        return "agreement"
    shows_features = candidates["domain_shift"].notna().any()  # An exported network does not.
    return "domain_shift" if shows_features else "likelihood_distance"


def merit(candidates: pd.DataFrame, score: str) -> pd.Series:
    """The score, signed so that more is better."""
    return candidates[score] * (1 if SCORES[score].higher_is_better else -1)


def _spearman(first: Values, second: Values) -> float:
    """Return the rank correlation. It is NaN, without SciPy's warning, if either side is constant."""
    if not (np.ptp(first) and np.ptp(second)):
        return math.nan
    return round(float(spearmanr(first, second).statistic), 12) + 0  # So that 0 is never printed as -0.000.


def _with_interval(correlation: float, units: int) -> Estimate:
    """Fisher's z with the standard error of Bonett and Wright (2000) for so many independent units."""
    if units < LEAST_METHODS or math.isnan(correlation):
        return Estimate(correlation)
    # A perfect ranking has no finite z, and is one swap of neighbours away from this.
    nearly_perfect = 1 - 12 / (units**3 - units)
    z = math.atanh(np.clip(correlation, -nearly_perfect, nearly_perfect))
    margin = stdtrit(units - 1, 1 - TAIL) * math.sqrt((1 + correlation**2 / 2) / (units - 3))
    low, high = math.tanh(z - margin), math.tanh(z + margin)
    return Estimate(correlation, min(low, correlation), max(high, correlation))


@dataclass(frozen=True)
class RankingAccuracy:
    """How well one score ranks the candidates that have both it and an F1."""

    candidates: int
    correlation: Estimate
    lost: float
    """The best F1 minus that of the candidate ranked first, or minus the mean of those that tie."""
    lost_at_random: float
    """The best F1 minus the mean F1."""


def ranking_accuracy(candidates: pd.DataFrame, score: str) -> RankingAccuracy | None:
    """The interval counts methods, not candidates, since the seeds and snapshots of one method are alike."""
    known = candidates.dropna(subset=[score, "f1"])
    if len(known) < LEAST_CANDIDATES:
        return None
    merits, f1 = merit(known, score).to_numpy(float), known["f1"].to_numpy(float)
    correlation = _with_interval(_spearman(merits, f1), known["method"].nunique())
    ranked_first = f1[merits == merits.max()]
    return RankingAccuracy(
        candidates=len(known),
        correlation=correlation,
        lost=f1.max() - ranked_first.mean(),
        lost_at_random=f1.max() - f1.mean(),
    )
