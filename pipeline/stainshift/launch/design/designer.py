"""From a sheet and the user's wishes to a study file, its cost and its limits."""

from dataclasses import dataclass, replace
from pathlib import Path

from stainshift.cohort import consistency
from stainshift.cohort.near_copies import near_copies
from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import Row, conflicts, read_sheet
from stainshift.config.cluster import Cluster
from stainshift.config.presets import Preset
from stainshift.config.study import Study
from stainshift.config.study_file import resolve_study
from stainshift.core.errors import Problem
from stainshift.core.files import write_text
from stainshift.launch.cost.machine import Machine
from stainshift.launch.design import advice
from stainshift.launch.design.budget import Budget
from stainshift.launch.design.goals import GOALS, Extent, Goal
from stainshift.launch.design.keys import Key, values_of
from stainshift.launch.design.survey import Survey, surveyed
from stainshift.launch.inspection import CACHE, inspect_all, read_cache
from stainshift.plan.jobs import TrainJob
from stainshift.plan.plan import Plan

STUDY = "study.yaml"
HOURS, HOURS_WITH_GPUS = 1, 4
ABOUT_THE_DATA = (
    *("classes", "region_classes", "ignore_classes", "hole_classes", "background_classes", "other_classes"),
    *("mask_values", "mask_plane", "wkt_origin", "allow_patient_overlap"),
)
"""The keys that only the user can state. A study that is designed anew keeps them."""
SEVERAL_VALUES = (
    "The masks have several values, and every one but 0 is taken as an object. If only some are, name "
    "those under `classes`, in place of `mask_values`."
)


@dataclass(frozen=True)
class Wishes:
    """What the user has said. A preset without a goal or hours asks for that preset's whole study."""

    goal: str | None = None
    hours: float | None = None
    preset: Preset | None = None
    stated: tuple[Key, ...] = ()
    """The user's keys among `ABOUT_THE_DATA`."""
    may_fold: bool = False
    """Whether the split is only a proposal, which folds may replace."""


@dataclass(frozen=True)
class Draft:
    """The least study of a goal, for a sheet that has problems. It is fitted to no hours."""

    keys: list[Key]
    problems: list[str]
    may_need_keys: bool
    """Whether the problems come from opening annotations, so that keys of the study may settle them."""


@dataclass(frozen=True)
class Design:
    goal: str | None
    keys: list[Key]
    plan: Plan
    hours: float | None
    """The budget, if the goal has one."""
    seconds: float
    """The run's time by the clock."""
    device_seconds: float
    disk_bytes: float
    notes: list[str]


def _checked_samples(folder: Path, study: Study, rows: list[Row]) -> list[Sample]:
    """Return the samples, or raise what `check` would find. The run then need not open them again."""
    cache, problems = read_cache(folder), list[str]()
    samples = inspect_all(folder, study, rows, cache, problems)
    write_text(folder / CACHE, cache.model_dump_json())
    problems += consistency.repeated_images(samples) + near_copies(samples)
    problems += consistency.unclear_classes(study, samples, STUDY)
    if problems := problems or consistency.absent_classes(study, samples, STUDY):
        raise Problem(*dict.fromkeys(problems))
    return samples


def _goal_name(survey: Survey, wishes: Wishes) -> str | None:
    if wishes.goal or (wishes.preset and not wishes.hours):
        return wishes.goal
    return "segment" if any(row.annotation for row in survey.rows) else "translate"


def _presets(goal: str | None, wishes: Wishes, machine: Machine) -> list[Preset]:
    """Return the presets to try, the largest first."""
    if wishes.preset or goal == "papers":
        return [wishes.preset or "paper"]
    return ["gpu", "cpu"] if machine.gpus else ["cpu"]


def _fitted(name: str | None, budget: Budget, hours: float, *, may_fold: bool) -> tuple[Design, bool]:
    """Return the design, and whether the hours allow its whole training."""
    goal = budget.goal
    extent = budget.fitted(hours, may_fold=may_fold) if goal.has_budget else Extent()
    on_hours = [*advice.on_hours(budget, extent, hours)] if goal.has_budget else []
    plan = budget.plan(extent)
    seen_at = {job.method: job.model.mpp for job in reversed(plan.all_of(TrainJob))}
    estimator = budget.estimator(plan)
    found = Design(
        goal=name,
        keys=budget.first_keys + replace(goal, seen_at=seen_at).keys(extent),
        plan=plan,
        hours=hours if goal.has_budget else None,
        seconds=budget.seconds(extent),
        device_seconds=sum(map(estimator.seconds, plan.jobs.values())),
        disk_bytes=sum(map(estimator.disk_bytes, plan.jobs.values())),
        notes=[
            *[SEVERAL_VALUES] * goal.survey.has_several_values,
            *on_hours,
            *advice.on_patients(budget, extent),
        ],
    )
    return found, not on_hours


def design(folder: Path, sheet: str, wishes: Wishes, machine: Machine, cluster: Cluster) -> Design | Draft:
    """Return the study for a sheet. `folder` is the study's, and `sheet` is relative to it."""
    first_keys = [Key("samples", sheet, "The sample sheet. Paths are relative to this file."), *wishes.stated]
    stated = resolve_study(values_of(first_keys) | {"source": "any", "mpp": 1, "preset": "smoke"}, STUDY)
    rows, faults = read_sheet(folder, sheet)
    if faults := faults + conflicts(rows, allow_patient_overlap=stated.allow_patient_overlap):
        rows = [row.model_copy(update={"split": "train"}) for row in read_sheet(folder, sheet, ("image",))[0]]
    survey = surveyed(folder, rows, stated.annotation_classes)
    name = _goal_name(survey, wishes)
    hours = wishes.hours or (HOURS_WITH_GPUS if machine.gpus else HOURS)
    for preset in _presets(name, wishes, machine):
        goal = (GOALS[name] if name else Goal)(survey, preset)
        keys = first_keys + goal.keys(Extent())
        if faults:
            return Draft(keys, faults, may_need_keys=False)
        try:
            samples = _checked_samples(folder, resolve_study(values_of(keys), STUDY), rows)
        except Problem as problem:
            return Draft(keys, problem.messages, may_need_keys=any(row.annotation for row in rows))
        if lacking := goal.lacking():
            return Draft(keys, [lacking], may_need_keys=False)
        budget = Budget(goal, first_keys, samples, read_sheet(folder, sheet, folds=True)[0], machine, cluster)
        found, is_whole = _fitted(name, budget, hours, may_fold=wishes.may_fold)
        if is_whole:
            break
    return found
