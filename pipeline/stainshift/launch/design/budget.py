"""Finding the most of a goal's study that fits into the hours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from stainshift.cohort.folds import dealt
from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import UNKNOWN_PATIENT, Row
from stainshift.config.cluster import Cluster
from stainshift.config.study import Method, NamedSegmenter, Study
from stainshift.config.study_file import resolve_study
from stainshift.core.errors import Problem
from stainshift.launch.cost.machine import Machine
from stainshift.launch.design.goals import Extent, Goal
from stainshift.launch.design.keys import Key, values_of
from stainshift.plan.plan import Plan
from stainshift.plan.planner import make_plan

if TYPE_CHECKING:
    from stainshift.launch.cost.estimate import Estimator

ENOUGH_PATIENTS = 6
"""With fewer test patients, no difference between two models can be shown."""
FOLDS = 3, 5
NEARLY_AS_QUICK = 1.1
"""Where scoring large slides takes most of the time, cutting the training short saves too little."""
Entry = TypeVar("Entry", Method, NamedSegmenter)


def _for_trial(entry: Entry) -> Entry:
    return entry.model_copy(update={"settings": entry.settings.for_trial()})


def with_usual_encoder(study: Study) -> Study:
    """Return the study with the size of the usual encoder filled in, so that designing needs no network."""
    segmenters = tuple(map(_for_trial, study.named_segmenters))
    return study.with_methods(_for_trial).model_copy(update={"segmenters": segmenters})


@dataclass
class Budget:
    """It plans and prices the studies of a goal, on these samples and this machine."""

    goal: Goal
    first_keys: list[Key]
    """The keys that no choice changes, such as `samples`."""
    samples: Sequence[Sample]
    rows: Sequence[Row]
    """The sheet's rows with their column `fold`."""
    machine: Machine
    cluster: Cluster

    def plan(self, extent: Extent) -> Plan:
        study = resolve_study(values_of([*self.first_keys, *self.goal.keys(extent)]), "study.yaml")
        samples = self.samples
        if study.folds:
            folds = {row.sample: row.fold for row in dealt(self.rows, study.folds)}
            samples = [s.model_copy(update={"fold": folds[s.sample], "split": "test"}) for s in samples]
        return make_plan(with_usual_encoder(study), samples, {})

    def estimator(self, plan: Plan) -> "Estimator":
        from stainshift.launch.cost.estimate import Estimator  # Needs torch, which a draft does without.

        return Estimator(plan, self.cluster)

    def seconds(self, extent: Extent) -> float:
        """Return the time by the clock, which is infinite for folds that the patients do not allow."""
        try:
            plan = self.plan(extent)
        except Problem:
            if extent.folds:
                return math.inf
            raise
        return self.machine.wall_seconds(plan, self.estimator(plan).seconds)

    def patients(self, stain: str, *splits: str) -> int:
        """Return the number of known patients with annotated images of a stain, in these splits or in all."""
        annotated = (s for s in self.samples if s.annotation and s.stain == stain)
        return len({s.patient for s in annotated if not splits or s.split in splits} - {UNKNOWN_PATIENT})

    def useful_folds(self) -> list[int]:
        """Return the number of the sheet's folds or, if the split tests too few patients, some to try."""
        if stated := max((row.fold or 0 for row in self.rows), default=0):
            return [max(2, stated)]
        stains = self.goal.survey.stains
        few = (s for s in stains if self.patients(s, "test", "adapt") < ENOUGH_PATIENTS)
        most = max(map(self.patients, few), default=0)
        return sorted({min(folds, most) for folds in FOLDS}) if most > 1 else []

    def fitted(self, hours: float, *, may_fold: bool) -> Extent:
        """Return the most that fits or, if nothing does, one that takes hardly longer than the least."""
        extent, limit = Extent(), 3600 * hours
        if self.seconds(extent) > limit:
            shorter = [extent, *self.goal.shorter()]
            if (least := self.seconds(shorter[-1])) > limit:
                limit = NEARLY_AS_QUICK * least
            return next(extent for extent in shorter if self.seconds(extent) <= limit)
        for ladder in self.goal.ladders([{"folds": folds} for folds in self.useful_folds() if may_fold]):
            for change in ladder:
                if self.seconds(larger := replace(extent, **change)) > limit:
                    break
                extent = larger
        return extent
