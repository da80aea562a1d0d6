"""Studies whose true F1 is known, to count how often an interval holds it.

Run this file for the coverage table of docs/report.md.
"""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import spearmanr

from stainshift.scoring.ranking import ranking_accuracy
from stainshift.scoring.uncertainty import Runs, difference, interval

PATIENT_LOGIT_SD, PATIENT_BY_METHOD_LOGIT_SD, LOG_AREA_SD = 0.8, 0.5, 0.6
UNET_SD, INTERACTION_SD, SEGMENTER_SD = 0.02, 0.01, 0.04
RIVALS, FOLDS = 7, 3
TRAINING_SD = 0.03
"""By how much the F1 of a method differs between two sets of training patients."""


@dataclass(frozen=True)
class Design:
    """Patients differ in annotated area and, with a skew, in F1. A seed moves all of them alike."""

    patients: int
    translator_sd: float
    translators: int = 3
    unets: int = 5
    logit: float = 0.8
    segmenters: int = 3

    @property
    def true_f1(self):
        nodes, weights = np.polynomial.hermite_e.hermegauss(20)
        sd = np.hypot(PATIENT_LOGIT_SD, PATIENT_BY_METHOD_LOGIT_SD)
        return expit(self.logit + sd * nodes) @ weights / weights.sum()


class Cohort:
    """One draw of the patients and U-Nets that the methods share. A model with one seed has no luck."""

    def __init__(self, design, rng):
        self.design, self.rng = design, rng
        self.areas = rng.lognormal(0, LOG_AREA_SD, design.patients)
        self.logits = rng.normal(design.logit, PATIENT_LOGIT_SD, design.patients)
        self.unets = self.luck(UNET_SD, design.unets)

    @cached_property
    def unets_of_folds(self):
        return np.stack([self.luck(UNET_SD, self.design.unets) for _ in range(FOLDS)], axis=1)

    def luck(self, sd, seeds):
        return self.rng.normal(0, sd * (seeds > 1), seeds)

    def runs(self, luck):
        """`luck` is (translator seeds, U-Net seeds or 1)."""
        by_patient = expit(self.rng.normal(self.logits, PATIENT_BY_METHOD_LOGIT_SD))
        seeds = luck + self.unets + [self.luck(INTERACTION_SD, len(self.unets)) for _ in luck]
        return self.counted(by_patient + seeds[..., None])

    def counted(self, f1):
        """It is not clipped, so that the truth is exact."""
        counts = np.stack([f1, 1 - f1, 1 - f1], axis=-1) * self.areas[:, None]
        return Runs(tuple(map(str, range(len(self.areas)))), counts)

    def untranslated(self):
        return self.runs(np.zeros((1, 1)))

    def translated(self):
        return self.runs(self.luck(self.design.translator_sd, self.design.translators)[:, None])

    def adapted(self):
        """The translator's seeds take turns in teaching the U-Nets."""
        teachers = np.arange(self.design.unets) % self.design.translators
        luck = self.luck(self.design.translator_sd, self.design.translators)[teachers]
        return replace(self.runs(luck[None]), teachers=tuple(teachers))

    def with_own_unets(self):
        """As in the segmentation task, where no two methods share a U-Net."""
        self.unets = self.luck(UNET_SD, self.design.unets)
        return self.adapted()

    def segmenter(self):
        """A pretrained one, whose seeds have nothing to do with the U-Nets'."""
        by_patient = expit(self.rng.normal(self.logits, PATIENT_BY_METHOD_LOGIT_SD))
        return self.counted(by_patient + self.luck(SEGMENTER_SD, self.design.segmenters)[None, :, None])

    def in_folds(self, seeds=None):
        """Each fold's models have luck of their own, and learn from the other folds' patients.

        Each patient makes the models of the other folds better or worse, for all of their seeds.
        """
        design = self.design
        folds, seeds = np.arange(design.patients) % FOLDS, seeds or design.translators
        helpfulness = self.rng.normal(0, TRAINING_SD, design.patients)
        learnt = np.array([helpfulness[folds != f].sum() / np.sqrt((folds != f).sum()) for f in range(FOLDS)])
        luck = self.rng.normal(0, design.translator_sd * (seeds > 1), (seeds, 1, FOLDS)) + learnt
        by_patient = expit(self.rng.normal(self.logits, PATIENT_BY_METHOD_LOGIT_SD))
        return replace(self.counted(by_patient + (luck + self.unets_of_folds)[..., folds]), folds=FOLDS)

    def untranslated_in_folds(self):
        return self.in_folds(seeds=1)

    def best_in_folds(self):
        best = max((self.in_folds() for _ in range(RIVALS)), key=lambda runs: runs.mean)
        return replace(best, chosen_among=RIVALS + 1, chosen_on_these_patients=True)

    def two_classes(self):
        """The second is missing in half of the patients."""
        first, second = self.translated(), self.translated()
        has_it = (np.arange(self.design.patients) % 2 == 0)[:, None]
        return replace(first, counts=np.concatenate([first.counts, second.counts * has_it], axis=3))

    def best(self):
        """Of equally good methods. Validation is taken to show the seeds' luck exactly: the worst case."""
        lucks = (self.luck(self.design.translator_sd, self.design.translators) for _ in range(RIVALS))
        return replace(self.runs(max(lucks, key=np.mean)[:, None]), chosen_among=RIVALS + 1)

    def best_after_the_fact(self):
        best = max((self.translated() for _ in range(RIVALS)), key=lambda runs: runs.mean)
        return replace(best, chosen_among=RIVALS + 1, chosen_on_these_patients=True)


CELLS = {
    "F1, untranslated": Cohort.untranslated,
    "F1, translated": Cohort.translated,
    "F1, adapted": Cohort.adapted,
    "F1 of the best": Cohort.best,
    "F1 of the best after the fact": Cohort.best_after_the_fact,
    "F1, pretrained segmenter": Cohort.segmenter,
    "F1 in folds": Cohort.in_folds,
    "F1 of two classes": Cohort.two_classes,
}
DIFFERENCES = {
    "Translated minus untranslated": (Cohort.translated, Cohort.untranslated),
    "Best minus untranslated": (Cohort.best, Cohort.untranslated),
    "Best after the fact minus untranslated": (Cohort.best_after_the_fact, Cohort.untranslated),
    "Translated minus the best": (Cohort.translated, Cohort.best),
    "In folds, translated minus untranslated": (Cohort.in_folds, Cohort.untranslated_in_folds),
    "In folds, best minus untranslated": (Cohort.best_in_folds, Cohort.untranslated_in_folds),
    "Adapted minus control": (Cohort.adapted, Cohort.untranslated),
    "Segmentation task": (Cohort.untranslated, Cohort.with_own_unets),
    "Segmenter minus untranslated": (Cohort.segmenter, Cohort.untranslated),
    "Segmenter minus the best": (Cohort.segmenter, Cohort.best),
    "Segmenter minus the best after the fact": (Cohort.segmenter, Cohort.best_after_the_fact),
}


def coverage(kind, design, trials):
    """No method is truly better than another."""
    rng, held, truth = np.random.default_rng(0), 0, design.true_f1 if kind in CELLS else 0
    for _ in range(trials):
        cohort = Cohort(design, rng)
        if kind in CELLS:
            _, low, high = interval(CELLS[kind](cohort))
        else:
            draws = DIFFERENCES[kind]
            shared_seeds = Cohort.segmenter not in draws
            _, low, high = difference(*(draw(cohort) for draw in draws), shared_seeds=shared_seeds)
        held += low <= truth <= high
    return held / trials


def candidates(design, methods, score_sd, rng):
    """Methods with three snapshots of each seed. The score errs alike for all candidates of a method."""
    shape = methods, design.translators, 3
    f1 = rng.normal(0.5, 0.1, (methods, 1, 1)) + rng.normal(0, design.translator_sd, (*shape[:2], 1))
    f1 = f1 + rng.normal(0, 0.01, shape)
    score = f1 + rng.normal(0, score_sd, (methods, 1, 1)) + rng.normal(0, 0.01, shape)
    measured = f1 + rng.normal(0, 0.1 / np.sqrt(design.patients), (methods, 1, 1))
    method, seed, _ = np.indices(shape).reshape(3, -1)
    return pd.DataFrame(
        {"method": method, "method_seed": seed, "agreement": score.ravel(), "f1": measured.ravel()}
    )


def rank_coverage(design, methods, score_sd, trials):
    rng = np.random.default_rng(0)
    many = candidates(design, 5000, score_sd, rng)
    truth = spearmanr(many["agreement"], many["f1"]).statistic
    found = (ranking_accuracy(candidates(design, methods, score_sd, rng), "agreement") for _ in range(trials))
    return np.mean([each.correlation.low <= truth <= each.correlation.high for each in found])


if __name__ == "__main__":
    grid = list(itertools.product((3, 6, 13, 30), (0, 0.04, 0.08)))
    seeds = (3, 5, 0.8), (2, 2, 0.8), (1, 1, 1.5)
    for kind in (*CELLS, *DIFFERENCES):
        designs = (Design(*point, *own) for point in grid for own in seeds if own[0] > 1 or not point[1])
        shares = {design: coverage(kind, design, 1000) for design in designs}
        worst = min(shares, key=shares.get)
        print(f"{kind}: {shares[worst]:.1%} to {max(shares.values()):.1%}, least at {worst}", flush=True)
    shares = [
        rank_coverage(Design(*point), methods, score_sd, 500)
        for point in itertools.product((6, 30), (0, 0.08))
        for methods, score_sd in itertools.product((5, 9, 20), (0.02, 0.1, 1))
    ]
    print(f"Rank correlation: {min(shares):.1%} to {max(shares):.1%}")
