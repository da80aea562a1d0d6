"""Synthetic studies whose true F1 is known, to count how often an interval holds it.

A patient's F1 is the logistic function of a sum: the design's level, the patient's ease, the luck of each
seed, and what is particular to each pair of those. The truth is the F1 on endlessly many patients. It is the
mean over all seeds of a model that has several, and keeps the luck of a model that has one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import spearmanr

from stainshift.scoring.ranking import ranking_accuracy
from stainshift.scoring.uncertainty import Runs, difference, interval

PATIENTS = 3, 4, 5, 6, 8, 10, 13, 20, 30, 50
SEEDS = 1, 1, 2, 3, 3, 5, 10
RIVALS = 4
POPULATION = 100_000


@dataclass(frozen=True)
class Design:
    """All deviations are of the logit of F1, except that of the areas, which is of their logarithm."""

    patients: int
    translators: int = 3
    segmenters: int = 3
    typical_f1: float = 0.8
    patient_sd: float = 0.7
    is_skewed: bool = False
    """Whether a few patients do much worse than the rest, even on the logit scale."""
    area_sd: float = 0.5
    method_by_patient_sd: float = 0.3
    seed_by_patient_sd: float = 0.15
    segmenter_sd: float = 0.1
    translator_sd: float = 0.2
    training_sd: float = 0.1
    """By how much a fold's models differ from another's, for having learnt from other patients."""
    gain: float = 0.3

    @classmethod
    def drawn(cls, rng: np.random.Generator, patients: int) -> Self:
        return cls(
            patients,
            translators=rng.choice(SEEDS),
            segmenters=rng.choice(SEEDS),
            typical_f1=rng.choice([0.1, 0.4, 0.6, 0.8, 0.9, 0.95, 0.98]),
            patient_sd=rng.uniform(0.25, 1),
            is_skewed=rng.random() < 0.5,
            area_sd=rng.uniform(0.2, 1.2),
            method_by_patient_sd=rng.uniform(0.15, 0.5),
            seed_by_patient_sd=rng.uniform(0.05, 0.3),
            segmenter_sd=np.exp(rng.uniform(np.log(0.02), np.log(0.3))),
            translator_sd=np.exp(rng.uniform(np.log(0.05), np.log(0.5))),
            training_sd=rng.uniform(0, 0.2),
            gain=rng.uniform(0, 0.6),
        )


class Side(NamedTuple):
    """One method in each of many studies."""

    counts: np.ndarray
    """(studies, translator seeds, segmenter seeds, patients, 3 × classes)"""
    truth: np.ndarray
    facts: dict[str, Any]
    """The other fields of its `Runs`."""

    def runs(self) -> list[Runs]:
        patients = tuple(map(str, range(self.counts.shape[3])))
        return [Runs(patients, counts, **self.facts) for counts in self.counts]


class Studies:
    """Many studies of one design. Within each, the methods meet the same patients and segmenter seeds."""

    def __init__(self, design: Design, count: int, rng: np.random.Generator, folds: int = 1) -> None:
        self.design, self.count, self.rng, self.folds = design, count, rng, min(folds, design.patients)
        self.areas = rng.lognormal(0, design.area_sd, (count, 1, 1, design.patients))
        self.ease = self._ease(self.areas.shape)
        self.segmenter_luck = self._luck(design.segmenter_sd, 1, design.segmenters)

    def _ease(self, shape: tuple[int, ...]) -> np.ndarray:
        skewed = (np.euler_gamma - self.rng.gumbel(size=shape)) * np.sqrt(6) / np.pi
        return self.design.patient_sd * (skewed if self.design.is_skewed else self.rng.normal(size=shape))

    def _luck(self, sd: float, translators: int, segmenters: int) -> np.ndarray:
        return self.rng.normal(0, sd, (self.count, translators, segmenters, self.folds))

    def _training_luck(self) -> np.ndarray:
        """Each fold's patients make the models of the other folds better or worse."""
        helpfulness = self._luck(self.design.training_sd, 1, 1)
        return (helpfulness.sum(axis=3, keepdims=True) - helpfulness) / np.sqrt(max(self.folds - 1, 1))

    def _side(self, level: float, lucks: list[tuple[np.ndarray, float]], **facts: Any) -> Side:
        """Return a method with these lucks of its seeds, each with its deviation."""
        design, rng = self.design, self.rng
        fold_of = np.arange(design.patients) % self.folds
        kept = logit(design.typical_f1) + level + self._training_luck()
        logits = self.ease + kept[..., fold_of] + rng.normal(0, design.method_by_patient_sd, self.ease.shape)
        averaged_variance = design.method_by_patient_sd**2
        for luck, sd in lucks:
            by_patient = rng.normal(0, design.seed_by_patient_sd, (*luck.shape[:3], design.patients))
            by_seed = luck[..., fold_of] + by_patient
            averaged_variance += design.seed_by_patient_sd**2
            if luck[0, ..., 0].size == 1:
                kept = kept + luck
            else:
                averaged_variance += sd**2
            if "teachers" in facts and luck.shape[1] > 1:
                by_seed = by_seed[:, list(facts["teachers"])].swapaxes(1, 2)
            logits = logits + by_seed
        f1 = expit(logits)
        counts = np.stack([f1, 1 - f1, 1 - f1], axis=-1) * self.areas[..., None]
        return Side(counts, self._truth(kept[:, 0, 0], averaged_variance)[:, fold_of].mean(axis=1), facts)

    def _truth(self, kept: np.ndarray, averaged_variance: float) -> np.ndarray:
        others = self._ease((POPULATION,)) + self.rng.normal(0, np.sqrt(averaged_variance), POPULATION)
        strata = np.sort(others - others.mean()).reshape(2000, -1).mean(axis=1)
        grid = np.linspace(kept.min(), kept.max(), 50)
        return np.interp(kept, grid, expit(grid[:, None] + strata).mean(axis=1))

    def untranslated(self) -> Side:
        return self._side(0, [(self.segmenter_luck, self.design.segmenter_sd)])

    def other_segmenter(self) -> Side:
        """Return a segmenter whose seeds have nothing to do with those of the others."""
        sd = self.design.segmenter_sd
        return self._side(self.design.gain, [(self._luck(sd, 1, self.design.segmenters), sd)])

    def translated(self, luck: np.ndarray | None = None, **facts: Any) -> Side:
        design = self.design
        if luck is None:
            luck = self._luck(design.translator_sd, design.translators, 1)
        lucks = [(self.segmenter_luck, design.segmenter_sd), (luck, design.translator_sd)]
        return self._side(design.gain, lucks, **facts)

    def adapted(self) -> Side:
        """Return U-Nets that the translator's seeds have taken turns in teaching."""
        design = self.design
        teachers = np.arange(design.segmenters) % design.translators
        luck = self._luck(design.translator_sd, teachers.max() + 1, 1)
        return self.translated(luck, teachers=tuple(teachers))

    def two_classes(self) -> Side:
        """Return the mean of two classes. Beyond three patients, every other one lacks the second."""
        first, second = (
            self.untranslated(),
            self._side(-0.5, [(self.segmenter_luck, self.design.segmenter_sd)]),
        )
        has_it = np.array([[patient < 3 or patient % 2] for patient in range(self.design.patients)])
        counts = np.concatenate([first.counts, second.counts * has_it], axis=4)
        return Side(counts, (first.truth + second.truth) / 2, {})

    def best_on_validation(self) -> Side:
        """Return the best of equally good methods, by the F1 of four validation patients."""
        design = self.design
        lucks = np.stack([self._luck(design.translator_sd, design.translators, 1) for _ in range(RIVALS)])
        seen = self.rng.normal(lucks.mean(axis=(2, 3, 4)), design.method_by_patient_sd / 2)
        return self.translated(lucks[seen.argmax(axis=0), np.arange(self.count)], chosen_among=RIVALS + 1)

    def best_after_the_fact(self) -> Side:
        """Return the best of equally good methods, by the very patients that test it."""
        counts, truths, _ = map(np.stack, zip(*(self.translated() for _ in range(RIVALS)), strict=True))
        best = counts[..., 0].sum(axis=(2, 3, 4)).argmax(axis=0), np.arange(self.count)
        return Side(
            counts[best], truths[best], {"chosen_among": RIVALS + 1, "chosen_on_these_patients": True}
        )


class Kind(NamedTuple):
    """What an interval is about: the F1 of a method, or that minus the F1 of another."""

    side: Callable[[Studies], Side]
    minus: Callable[[Studies], Side] | None = None
    folds: int = 1
    shared_seeds: bool = True

    def sides(self, design: Design, count: int, rng: np.random.Generator) -> list[Side]:
        studies = Studies(design, count, rng, self.folds)
        return [draw(studies) for draw in (self.side, self.minus) if draw]


KINDS = {
    "F1 of a segmenter": Kind(Studies.untranslated),
    "F1 after translation": Kind(Studies.translated),
    "F1 of adapted U-Nets": Kind(Studies.adapted),
    "F1 of two classes": Kind(Studies.two_classes),
    "F1 in five folds": Kind(Studies.translated, folds=5),
    "Gain by translation": Kind(Studies.translated, Studies.untranslated),
    "Gain by adaptation": Kind(Studies.adapted, Studies.untranslated),
    "Gain in five folds": Kind(Studies.translated, Studies.untranslated, folds=5),
    "One segmenter minus another": Kind(Studies.other_segmenter, Studies.untranslated, shared_seeds=False),
    "F1 of the best on validation": Kind(Studies.best_on_validation),
    "Gain of the best on validation": Kind(Studies.best_on_validation, Studies.untranslated),
    "F1 of the best after the fact": Kind(Studies.best_after_the_fact),
    "Gain of the best after the fact": Kind(Studies.best_after_the_fact, Studies.untranslated),
}


class Outcome(NamedTuple):
    coverage: float
    """The share of the intervals that hold the truth."""
    width: float
    """Their median width."""


def outcome(sides: list[Side], *, shared_seeds: bool = True) -> Outcome:
    """Return how the report's intervals do, for the F1 of one side or the difference of two."""
    if len(sides) == 1:
        truth, estimates = sides[0].truth, list(map(interval, sides[0].runs()))
    else:
        truth, pairs = sides[0].truth - sides[1].truth, zip(*(side.runs() for side in sides), strict=True)
        estimates = [difference(*pair, shared_seeds=shared_seeds) for pair in pairs]
    _, low, high = np.transpose(estimates)
    return Outcome(float(np.mean((low <= truth) & (truth <= high))), float(np.nanmedian(high - low)))


def simulate(kind: str, design: Design, count: int, rng: np.random.Generator) -> Outcome:
    return outcome(KINDS[kind].sides(design, count, rng), shared_seeds=KINDS[kind].shared_seeds)


def _candidates(methods: int, score_sd: float, rng: np.random.Generator) -> pd.DataFrame:
    """Return methods with three seeds of three snapshots. The score errs alike for all of a method's."""
    shape = methods, 3, 3
    f1 = rng.normal(0.5, 0.1, (methods, 1, 1)) + rng.normal(0, 0.04, (methods, 3, 1))
    f1 = f1 + rng.normal(0, 0.01, shape)
    score = f1 + rng.normal(0, score_sd, (methods, 1, 1)) + rng.normal(0, 0.01, shape)
    measured = f1 + rng.normal(0, 0.03, (methods, 1, 1))
    method, seed, _ = np.indices(shape).reshape(3, -1)
    return pd.DataFrame(
        {"method": method, "method_seed": seed, "agreement": score.ravel(), "f1": measured.ravel()}
    )


def rank_coverage(methods: int, score_sd: float, count: int, rng: np.random.Generator) -> float:
    """Return how often the interval of a label-free score's rank correlation with F1 holds the truth."""
    many = _candidates(5000, score_sd, rng)
    truth = spearmanr(many["agreement"], many["f1"]).statistic
    found = (ranking_accuracy(_candidates(methods, score_sd, rng), "agreement") for _ in range(count))
    return float(np.mean([each.correlation.low <= truth <= each.correlation.high for each in found]))
