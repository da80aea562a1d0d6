"""Finding the most of a goal's study that fits into the hours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from stainshift.cohort.folds import dealt
from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import UNKNOWN_PATIENT
from stainshift.config.cluster import Cluster
from stainshift.config.study import NamedSegmenter, Study
from stainshift.config.study_file import resolve_study
from stainshift.core.errors import Problem
from stainshift.launch.cost.estimate import Estimator
from stainshift.launch.cost.machine import Machine
from stainshift.launch.design.goals import Extent, Goal
from stainshift.launch.design.keys import Key, values_of
from stainshift.plan.plan import Plan
from stainshift.plan.planner import make_plan

ENOUGH_PATIENTS = 6
"""With fewer test patients, no difference between two models can be shown."""
FOLDS = 3, 5


def _with_usual_encoder(study: Study) -> Study:
    """Return the study with the size of the usual encoder filled in, so that designing needs no network."""
    named = study.named_segmenters
    segmenters = tuple(
        NamedSegmenter(name=entry.name, settings=entry.settings.for_trial()) for entry in named
    )
    return study.model_copy(update={"segmenters": segmenters})


@dataclass
class Budget:
    """It plans and prices the studies of a goal, on these samples and this machine."""

    goal: Goal
    first_keys: list[Key]
    """The keys that no choice changes, such as `samples`."""
    samples: Sequence[Sample]
    machine: Machine
    cluster: Cluster

    def plan(self, extent: Extent) -> Plan:
        study = resolve_study(values_of([*self.first_keys, *self.goal.keys(extent)]), "study.yaml")
        samples = self.samples
        if study.folds:
            folds = {row.sample: row.fold for row in dealt(self.goal.survey.rows, study.folds)}
            samples = [s.model_copy(update={"fold": folds[s.sample], "split": "test"}) for s in samples]
        return make_plan(_with_usual_encoder(study), samples, {})

    def seconds(self, extent: Extent) -> float:
        """Return the time by the clock, which is infinite for folds that the patients do not allow."""
        try:
            plan = self.plan(extent)
        except Problem:
            if extent.folds:
                return math.inf
            raise
        return self.machine.wall_seconds(plan, Estimator(plan, self.cluster).seconds)

    def patients(self, stain: str, *splits: str) -> int:
        """Return the number of known patients with annotated images of a stain, in these splits or in all."""
        annotated = (s for s in self.samples if s.annotation and s.stain == stain)
        return len({s.patient for s in annotated if not splits or s.split in splits} - {UNKNOWN_PATIENT})

    def useful_folds(self) -> list[int]:
        """Return the numbers of folds that would test more patients, if the split tests too few."""
        stains = self.goal.survey.stains
        few = (s for s in stains if self.patients(s, "test", "adapt") < ENOUGH_PATIENTS)
        most = max(map(self.patients, few), default=0)
        return sorted({min(folds, most) for folds in FOLDS}) if most > 1 else []

    def fitted(self, hours: float, *, may_fold: bool) -> Extent:
        """Return the most that fits or, if nothing does, the least that there is."""

        def fits(extent: Extent) -> bool:
            return self.seconds(extent) <= 3600 * hours

        extent = Extent()
        if not fits(extent):
            shorter = self.goal.shorter() or [extent]
            return next(filter(fits, shorter), shorter[-1])
        for ladder in self.goal.ladders([{"folds": folds} for folds in self.useful_folds() if may_fold]):
            for change in ladder:
                if not fits(larger := replace(extent, **change)):
                    break
                extent = larger
        return extent
