"""Comparing the methods of one direction, and saying no more than the data support."""

from collections.abc import Iterator
from dataclasses import replace

from stainshift.config.study import UNTRANSLATED
from stainshift.report.estimates import is_learnt, scored_methods
from stainshift.report.results import SPLIT_NAMES, Direction, Results

PATIENTS_FOR_A_VERDICT = 6
"""Even if a method is better for every patient, fewer cannot show that at the 5% level in a sign test."""
SEEDS_FOR_A_VERDICT = 3


class Comparison:
    """The methods of one direction, compared on the test split or, without one, on the adapt split."""

    def __init__(self, results: Results, direction: Direction, split: str) -> None:
        self.results, self.direction, self.split = results, direction, split
        self.scored = scored_methods(results, direction, split)
        self.baseline = scored_methods(results, direction.baseline, split).get(UNTRANSLATED)
        self.chance = results.chance(direction.image_stain, split)
        self.has_validation = "val" in results.splits(direction.image_stain)
        self.candidates = [method for method in self.scored if method in results.methods]
        """What can be the best: leaving the images untranslated, or a method. An adapted U-Net cannot."""
        planned = direction.rows(results.planned)
        self.complete = sum(len(own.runs.counts) for own in self.scored.values()) == len(planned)
        self.best = self._best()
        if self.best:
            chosen = self.scored[self.best]
            runs = replace(
                chosen.runs,
                chosen_among=len(self.candidates),
                # One fold's validation patients are tested in another.
                chosen_on_these_patients=not self.has_validation or bool(results.study.folds),
            )
            self.scored[self.best] = replace(chosen, runs=runs)

    def _best(self) -> str | None:
        """By validation F1 or, without validation annotations, after the fact. No translation wins a tie."""
        if not self.complete or len(self.candidates) < 2:
            return None
        scored = scored_methods(self.results, self.direction, "val") if self.has_validation else self.scored
        means = {
            method: own.runs.mean
            for method, own in scored.items()
            if method in self.candidates and own.runs.mean >= 0
        }
        return max(means, key=means.__getitem__, default=None)

    def _obstacles(self, best: str) -> list[str]:
        """The reasons for which no winner can be named."""
        runs, study = self.scored[best].runs, self.results.study
        patients, unets = runs.known_patients, runs.counts.shape[1]
        learnt = [own for method, own in self.scored.items() if is_learnt(self.results, method)]
        seeds = min((len(own.runs.counts) for own in learnt), default=SEEDS_FOR_A_VERDICT)
        obstacles = []
        if not patients:
            obstacles.append("the patients are unknown")
        elif patients < PATIENTS_FOR_A_VERDICT:
            obstacles.append(
                f"there are too few patients ({patients} of the {PATIENTS_FOR_A_VERDICT} needed)"
            )
        if seeds < SEEDS_FOR_A_VERDICT:
            obstacles.append(
                f"there are too few translator seeds ({seeds} of the {SEEDS_FOR_A_VERDICT} needed)"
            )
        if unets == 1 and self.direction.model_stain not in self.results.stand_ins:
            obstacles.append("there is only one U-Net seed")
        if not self.has_validation and len(self.candidates) > 2:
            obstacles.append(f"the method was chosen after the fact, on the {SPLIT_NAMES[self.split]} split")
        if study.allow_patient_overlap:
            obstacles.append("patients may be in several splits")
        if study.preset == "smoke":
            obstacles.append("the preset is smoke")
        return obstacles

    def _finding(self, best: str) -> str:
        if obstacles := self._obstacles(best):
            return f"No winner can be named: {'; '.join(obstacles)}."
        rivals = (method for method in self.candidates if method != best)
        leads = {method: self.scored[best].minus(self.scored[method]) for method in rivals}
        close = ", ".join(method for method, lead in leads.items() if not lead.low > 0)
        if best == UNTRANSLATED:
            how = f"not clearly better than {close}" if close else "better than every translator"
            return f"On the {SPLIT_NAMES[self.split]} split, leaving the images untranslated is {how}."
        gain = leads.pop(UNTRANSLATED)
        if not gain.low > 0:
            return f"{best} is {'worse than' if gain.high < 0 else 'not clearly better than'} no translation."
        if close:
            return f"{best} is better than no translation, but not clearly better than {close}."
        return f"{best} is better than no translation" + (", and than every other method." if leads else ".")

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
            sentences.append(
                f"The F1 of {self.best} is not above that of predicting all foreground, {self.chance:.3f}."
            )
        if flags := self.results.flags(self.direction, self.best):
            sentences.append(f"A translator of {self.best} {flags}.")
        return " ".join(sentences)


def comparisons(results: Results, directions: list[Direction]) -> Iterator[Comparison]:
    for direction in directions:
        splits = [split for split in results.splits(direction.image_stain) if split != "val"]
        if splits and results.planned_methods(direction):
            yield Comparison(results, direction, splits[0])
