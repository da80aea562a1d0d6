"""From a sheet and the user's wishes to a study file, its cost and its limits."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from stainshift.cohort import consistency
from stainshift.cohort.near_copies import near_copies
from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import conflicts, read_sheet
from stainshift.config.cluster import Cluster
from stainshift.config.presets import Preset
from stainshift.config.study import Study
from stainshift.config.study_file import resolve_study
from stainshift.core.errors import Problem
from stainshift.core.files import write_text
from stainshift.launch.cost.machine import Machine
from stainshift.launch.design.goals import GOALS, Extent, Goal
from stainshift.launch.design.keys import Key, values_of
from stainshift.launch.design.survey import Survey, surveyed
from stainshift.launch.inspection import CACHE, inspect_all, read_cache
from stainshift.plan.jobs import TrainJob
from stainshift.plan.plan import Plan

STUDY = "study.yaml"
HOURS, HOURS_WITH_GPUS = 1, 4
OVERLAP = "The official split has most of its test patients in training too, so its scores are too high."


@dataclass(frozen=True)
class Wishes:
    """What the user has said. A preset without a goal or hours asks for that preset's whole study."""

    goal: str | None = None
    hours: float | None = None
    preset: Preset | None = None
    classes: tuple[str, ...] = ()
    allow_patient_overlap: bool = False
    may_fold: bool = False
    """Whether the split is only a proposal, which folds may replace."""


@dataclass
class Design:
    """A study. With problems, it is only a draft that is not fitted to the hours."""

    goal: str | None
    keys: list[Key]
    problems: list[str] = field(default_factory=list)
    plan: Plan | None = None
    hours: float | None = None
    seconds: float = 0
    advice: list[str] = field(default_factory=list)


def _checked_samples(folder: Path, study: Study, goal: Goal) -> list[Sample]:
    """Return the samples, or raise what `check` would find. The run then need not open them again."""
    rows, cache = list(goal.survey.rows), read_cache(folder)
    problems = conflicts(rows, allow_patient_overlap=study.allow_patient_overlap)
    samples = inspect_all(folder, study, rows, cache, problems)
    write_text(folder / CACHE, cache.model_dump_json())
    problems += consistency.repeated_images(samples) + near_copies(samples)
    problems += consistency.unclear_classes(study, samples, STUDY)
    if problems := problems or consistency.absent_classes(study, samples, STUDY):
        raise Problem(*dict.fromkeys(problems))
    goal.require_material()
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


def design(folder: Path, sheet: str, wishes: Wishes, machine: Machine, cluster: Cluster) -> Design:
    """Return the study for a sheet in this folder."""
    rows, faults = read_sheet(folder, sheet)
    survey = surveyed(folder, read_sheet(folder, sheet, ("image",))[0] if faults else rows, wishes.classes)
    name = _goal_name(survey, wishes)
    first_keys = [Key("samples", sheet, "The sample sheet. Paths are relative to this file.")]
    first_keys += [Key("allow_patient_overlap", True, OVERLAP)] * wishes.allow_patient_overlap
    hours = wishes.hours or (HOURS_WITH_GPUS if machine.gpus else HOURS)
    for preset in _presets(name, wishes, machine):
        goal = (GOALS[name] if name else Goal)(survey, preset)
        draft = Design(name, first_keys + goal.keys(Extent()), faults)
        if faults:
            return draft
        try:
            samples = _checked_samples(folder, resolve_study(values_of(draft.keys), STUDY), goal)
        except Problem as problem:
            return Design(name, draft.keys, problem.messages)
        from stainshift.launch.design import advice, budget  # Needs torch, which a draft does without.

        prices = budget.Budget(goal, first_keys, samples, machine, cluster)
        extent = prices.fitted(hours, may_fold=wishes.may_fold) if goal.has_budget else Extent()
        seconds = prices.seconds(extent)
        if extent.step_share == 1 and seconds <= 3600 * hours:
            break
    limits = [*advice.on_hours(prices, extent, hours)] if goal.has_budget else []
    limits += advice.on_patients(prices, extent, may_fold=wishes.may_fold)
    plan = prices.plan(extent)
    seen_at = {job.method: job.model.mpp for job in reversed(plan.all_of(TrainJob))}
    keys = first_keys + replace(goal, seen_at=seen_at).keys(extent)
    return Design(name, keys, [], plan, hours if goal.has_budget else None, seconds, limits)
