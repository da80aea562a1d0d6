"""What a model's card tells, gathered from the plan, the results and the model's folder."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from stainshift.cohort.samples import Sample
from stainshift.config.encoder import OnEncoder
from stainshift.config.model_spec import ModelSpec
from stainshift.config.models import ModelSettings
from stainshift.config.study import Study
from stainshift.config.tasks import SegmentationSettings
from stainshift.plan.jobs import PatchesJob, QualityCheckJob, TrainJob, WindowsJob
from stainshift.plan.plan import Plan
from stainshift.report.directions import Direction
from stainshift.report.results import Results
from stainshift.steps.cards.scores import Score
from stainshift.store.encoders import hub_name
from stainshift.store.models import README, StoredModel

METADATA = re.compile(r"(?s)\s*---\n(.*?)\n---")
TRAINING, VALIDATION, TEACHING = "Training", "Choosing the epoch", "Training another model that taught it"


class Learnt(NamedTuple):
    """The images of one stain that served one purpose."""

    stain: str
    purpose: str
    patients: frozenset[str]
    """They are there to be counted, and never shown."""
    images: int


class Encoder(NamedTuple):
    hub_name: str | None
    licence: str | None
    """As the encoder's own card states it."""


@dataclass(frozen=True)
class CardFacts:
    study: Study
    model: ModelSpec
    needs_normalising: bool
    """Whether it is a U-Net that learnt from normalised images alone."""
    learnt: list[Learnt] | None
    """None for a model that was made elsewhere."""
    scores: list[Score]
    failed_checks: dict[Direction, str]
    encoder: Encoder | None


def _samples_in(plan: Plan, names: tuple[str, ...]) -> set[str]:
    """Return the samples from which these jobs' patches were cut."""
    behind = {*names}.union(*(plan.upstream(plan.jobs[name]) for name in names))
    cutting = (job for name in behind if isinstance(job := plan.jobs[name], PatchesJob | WindowsJob))
    return {sample for job in cutting for sample in job.samples}


def _uses(plan: Plan, job: TrainJob) -> Iterator[tuple[str, str]]:
    """Yield each sample that has shaped the model, with its purpose. Its own samples come first."""
    trained_on = _samples_in(plan, tuple(name for names in job.train for name in names))
    yield from ((sample, TRAINING) for sample in trained_on)
    yield from ((sample, VALIDATION) for sample in _samples_in(plan, job.val))
    for teacher in plan.all_of(TrainJob, tuple(plan.trainings_behind(job))):
        yield from ((sample, TEACHING) for sample, _ in _uses(plan, teacher))


def _learnt(plan: Plan, job: TrainJob) -> list[Learnt]:
    purposes: dict[str, str] = {}
    for name, purpose in _uses(plan, job):
        purposes.setdefault(name, purpose)
    groups: dict[tuple[str, str], list[Sample]] = defaultdict(list)
    for name, purpose in purposes.items():
        groups[plan.samples[name].stain, purpose].append(plan.samples[name])
    learnt = [
        Learnt(stain, purpose, frozenset(sample.patient for sample in samples), len(samples))
        for (stain, purpose), samples in groups.items()
    ]
    return sorted(learnt, key=lambda row: ((TRAINING, VALIDATION, TEACHING).index(row.purpose), row.stain))


def _failed_checks(plan: Plan, results: Results, job: TrainJob) -> dict[Direction, str]:
    """Return, for each direction in which the finished translator failed quality checks, what it does."""
    failed: dict[Direction, str] = {}
    for check in plan.all_of(QualityCheckJob):
        for t in (probe.translation for probe in check.probes if probe.translation.model == job.name):
            way = Direction(t.image_stain, t.model_stain)
            rows = way.rows(results.checks.finished, method=t.method, method_seed=t.method_seed)
            rows = rows[rows["fold"] == check.fold] if check.fold else rows
            if flags := next(filter(None, rows["flags"]), None):
                failed.setdefault(way, flags)
    return failed


def stated_licence(encoder_folder: Path) -> str | None:
    """Return the licence in the metadata of an encoder's own card, if it has a card that states one."""
    try:
        metadata = METADATA.match((encoder_folder / README).read_text("utf-8-sig"))
        stated = metadata and YAML(typ="base").load(metadata[1])
    except (OSError, ValueError, YAMLError):
        return None
    if not isinstance(stated, dict):
        return None
    licence = stated.get("license_name") or stated.get("license")
    names = licence if isinstance(licence, list) else [licence]
    return (
        ", ".join(name for name in names if isinstance(name, str) and name not in ("other", "unknown"))
        or None
    )


def card_facts(
    plan: Plan, results: Results, job: TrainJob, settings: ModelSettings, scores: list[Score]
) -> CardFacts:
    """Return the facts of a model whose `model.json` has these settings, which may differ from the plan's."""
    stored = StoredModel(plan.model_folder(job.name))
    encoder = None
    if isinstance(settings, OnEncoder):
        encoder = Encoder(hub_name(Path(), settings), stated_licence(stored.encoder_folder))
    return CardFacts(
        study=plan.study,
        model=job.model.model_copy(update={"settings": settings}),
        needs_normalising=isinstance(settings, SegmentationSettings) and bool(plan.trainings_behind(job)),
        learnt=None if job.borrowed_from else _learnt(plan, job),
        scores=scores,
        failed_checks=_failed_checks(plan, results, job),
        encoder=encoder,
    )
