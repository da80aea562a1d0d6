"""Comparing the methods of one direction, and saying no more than the data support."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from stainshift.config.study import UNTRANSLATED
from stainshift.report.cells import is_learnt
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.directions import Direction
from stainshift.report.estimates import Reported, Scored, scored_methods
from stainshift.report.results import Results

PATIENTS_FOR_A_VERDICT = 6
"""Even if a method is better for every patient, fewer cannot show that at the 5% level in a sign test."""
SEEDS_FOR_A_VERDICT = 3


class Comparison:
    """The methods of one direction, compared on the test split or, without one, on the adapt split."""

    def __init__(self, results: Results, direction: Direction, split: str) -> None:
        self.results, self.direction, self.split = results, direction, split
        self._unchosen = scored_methods(results, direction, split)
        """The scores without the wider interval that the best gets."""
        self.baseline = scored_methods(results, direction.baseline, split).get(UNTRANSLATED)
        self.chance = results.scores.chance(direction.image_stain, split)
        self.has_validation = "val" in results.cohort.splits(direction.image_stain)
        self.candidates = [method for method in self._unchosen if method in results.design.methods]
        """What can be the best: leaving the images untranslated, or a method. An adapted U-Net cannot."""
        planned = direction.rows(results.design.planned)
        self.complete = sum(len(scores.runs.counts) for scores in self._unchosen.values()) == len(planned)
        self.best = self._best(self.candidates)
        self.translator = self._best([method for method in self.candidates if method != UNTRANSLATED])
        """The best of the methods, even if it is worse than none."""
        self.scored = self._unchosen | ({self.best: self._as_chosen(self.best)} if self.best else {})

    def _as_chosen(self, method: str) -> Scored:
        runs = replace(
            self._unchosen[method].runs,
            chosen_among=len(self.candidates),
            # One fold's validation patients are tested in another.
            chosen_on_these_patients=not self.has_validation or bool(self.results.study.folds),
        )
        return replace(self._unchosen[method], runs=runs)

    @property
    def after(self) -> Scored | None:
        """The scores with the best translator."""
        return self._as_chosen(self.translator) if self.translator else None

    @cached_property
    def gain(self) -> Reported | None:
        """Of the best translator, over no translation."""
        before, after = self._unchosen.get(UNTRANSLATED), self.after
        return after.minus(before) if after and before else None

    def _best(self, among: list[str]) -> str | None:
        """By validation F1 or, without validation annotations, after the fact. No translation wins a tie."""
        if not self.complete or len(self.candidates) < 2:
            return None
        scored = scored_methods(self.results, self.direction, "val" if self.has_validation else self.split)
        means = {
            method: scores.runs.mean
            for method, scores in scored.items()
            if method in among and scores.runs.mean >= 0
        }
        return max(means, key=means.__getitem__, default=None)

    @property
    def obstacles(self) -> list[str]:
        """The reasons for which no winner can be named."""
        runs, study = self.scored[self.candidates[0]].runs, self.results.study
        patients, unets = runs.known_patients, runs.counts.shape[1]
        learnt = [scores for method, scores in self.scored.items() if is_learnt(self.results, method)]
        seeds = min((len(scores.runs.counts) for scores in learnt), default=SEEDS_FOR_A_VERDICT)
        obstacles = []
        if not patients:
            obstacles.append("the patients are unknown")
        elif patients < PATIENTS_FOR_A_VERDICT:
            obstacles.append(
                f"there are too few patients ({patients} of the {PATIENTS_FOR_A_VERDICT} needed)"
            )
        if seeds < SEEDS_FOR_A_VERDICT:
            obstacles.append(f"a translator has too few seeds ({seeds} of the {SEEDS_FOR_A_VERDICT} needed)")
        if unets == 1 and self.direction.model_stain not in self.results.design.stand_ins:
            obstacles.append("there is only one U-Net seed")
        if not self.has_validation and len(self.candidates) > 2:
            obstacles.append(f"the method was chosen after the fact, on the {SPLIT_NAMES[self.split]} split")
        if study.allow_patient_overlap:
            obstacles.append("patients may be in several splits")
        if study.preset == "smoke":
            obstacles.append("the preset is smoke")
        return obstacles

    def _finding(self, best: str) -> str:
        if self.obstacles:
            return f"The study is too weak to name a winner: {'; '.join(self.obstacles)}."
        rivals = (method for method in self.candidates if method != best)
        leads = {method: self.scored[best].minus(self.scored[method]) for method in rivals}
        close = ", ".join(self.results.titles[method] for method, lead in leads.items() if not lead.low > 0)
        if best == UNTRANSLATED:
            how = f"not clearly better than {close}" if close else "better than every translator"
            return f"On the {SPLIT_NAMES[self.split]} split, leaving the images untranslated is {how}."
        gain, name = leads.pop(UNTRANSLATED), self.results.titles[best]
        if not gain.low > 0:
            return f"{name} is {'worse than' if gain.high < 0 else 'not clearly better than'} no translation."
        if close:
            return f"{name} is better than no translation, but not clearly better than {close}."
        return f"{name} is better than no translation" + (", and than every other method." if leads else ".")

    @property
    def verdict(self) -> str:
        if self.best is None:
            return "No method can be compared." if self.complete else "Not all methods have been scored yet."
        sentences = []
        if self.best == UNTRANSLATED:
            chosen_on = SPLIT_NAMES["val" if self.has_validation else self.split]
            sentences.append(f"No translator beat the untranslated images on the {chosen_on} split.")
        sentences.append(self._finding(self.best))
        if self.scored[self.best].runs.mean <= self.chance:
            sentences.append(f"Even the best F1 is not above that of marking all tissue, {self.chance:.3f}.")
        if self.translator and (flags := self.results.checks.flags(self.direction, self.translator)):
            mark = self.results.marks.of(self.direction, self.translator)
            sentences.append(f"A translator of {self.results.titles[self.translator]} {flags}{mark}.")
        return " ".join(sentences)


def comparisons(results: Results, directions: list[Direction]) -> Iterator[Comparison]:
    for direction in directions:
        split = results.cohort.testing_split(direction.image_stain)
        if split and results.design.planned_methods(direction):
            yield Comparison(results, direction, split)
