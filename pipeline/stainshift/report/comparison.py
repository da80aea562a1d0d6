"""Comparing the methods of one direction, and saying no more than the data support."""

from collections.abc import Iterator
from functools import cached_property

from stainshift.report.results import SPLIT_NAMES, Direction, Results
from stainshift.scoring.f1 import FINAL
from stainshift.scoring.uncertainty import Runs, difference
from stainshift.study.config import UNTRANSLATED

PATIENTS_FOR_A_VERDICT = 6
"""Even if a method is better for every patient, fewer cannot show that at the 5% level in a sign test."""
SEEDS_FOR_A_VERDICT = 3


class Comparison:
    """On the test split or, without one, on the adapt split."""

    def __init__(self, results: Results, direction: Direction, split: str) -> None:
        self.results, self.direction, self.split = results, direction, split
        self.runs = self._runs(direction, split)
        self.baseline = self._runs(direction.baseline, split).get(UNTRANSLATED)
        self.has_validation = "val" in results.splits(direction.image_stain)
        planned = direction.rows(results.planned)
        self.complete = sum(len(runs.counts) for runs in self.runs.values()) == len(planned)

    def _runs(self, direction: Direction, split: str) -> dict[str, Runs]:
        scores = direction.rows(self.results.scores, split=split, epoch=FINAL)
        groups = dict(iter(scores.groupby("method")))
        return {
            method: Runs.of(groups[method])
            for method in self.results.planned_methods(direction)
            if method in groups
        }

    @cached_property
    def best(self) -> str | None:
        """By validation F1 or, without validation annotations, after the fact."""
        runs = self._runs(self.direction, "val") if self.has_validation else self.runs
        means = {
            method: own.mean
            for method, own in runs.items()
            if method in self.results.method_settings and own.mean >= 0
        }
        return max(means, key=means.__getitem__) if means and self.complete else None

    def _obstacles(self, best: str) -> list[str]:
        patients = self.runs[best].known_patients
        seeded = (
            name for name in self.results.method_settings if not self.results.method(name).fitted_per_slide
        )
        seeds = min((len(self.runs[m].counts) for m in seeded if m in self.runs), default=SEEDS_FOR_A_VERDICT)
        found = {
            "the patients are unknown": not patients,
            f"there are too few patients ({patients} of the {PATIENTS_FOR_A_VERDICT} needed)": (
                0 < patients < PATIENTS_FOR_A_VERDICT
            ),
            f"there are too few translator seeds ({seeds} of the {SEEDS_FOR_A_VERDICT} needed)": (
                seeds < SEEDS_FOR_A_VERDICT
            ),
            f"the method was chosen after the fact, on the {SPLIT_NAMES[self.split]} split": (
                not self.has_validation and len(self.runs.keys() & self.results.method_settings) > 1
            ),
            "patients may be in several splits": self.results.study["allow_patient_overlap"],
            "the preset is smoke": self.results.study["preset"] == "smoke",
        }
        return [obstacle for obstacle, applies in found.items() if applies]

    def _finding(self, best: str) -> str:
        if obstacles := self._obstacles(best):
            return f"No winner can be named: {'; '.join(obstacles)}."
        leads = {
            method: difference(self.runs[best], runs)
            for method, runs in self.runs.items()
            if method != best and method in self.results.methods
        }
        gain = leads.pop(UNTRANSLATED)
        if not gain.low > 0:
            return f"{best} is {'worse than' if gain.high < 0 else 'not clearly better than'} no translation."
        if rivals := [method for method, lead in leads.items() if not lead.low > 0]:
            return f"{best} is better than no translation, but not clearly better than {', '.join(rivals)}."
        return f"{best} is better than no translation" + (", and than every other method." if leads else ".")

    @property
    def verdict(self) -> str:
        if self.best is None:
            return "No method can be compared." if self.complete else "Not all methods have been scored yet."
        flags = self.results.flags(self.direction, self.best)
        return self._finding(self.best) + (f" A translator of {self.best} {flags}." if flags else "")


def comparisons(results: Results, directions: list[Direction]) -> Iterator[Comparison]:
    for direction in directions:
        splits = [split for split in results.splits(direction.image_stain) if split != "val"]
        if splits and results.planned_methods(direction):
            yield Comparison(results, direction, splits[0])
