"""Models that learn from other models: adapted U-Nets, StainNet, and those that see normalised images.

Each notes the weights that it learnt from. When those are replaced it is trained again, and its folder goes
to `models/superseded/`, from where it comes back if they do.
"""

import logging
from contextlib import suppress
from pathlib import Path

from stainshift.config.model_spec import STORE
from stainshift.core.hashing import digest
from stainshift.plan.jobs import TrainJob
from stainshift.plan.plan import SUPERSEDED
from stainshift.store import model_owners
from stainshift.store.models import StoredModel, Teachers
from stainshift.store.weights_used import StoredWeights

log = logging.getLogger(__name__)


def _teachers(store: StoredWeights, job: TrainJob) -> Teachers:
    plan = store.plan
    return {plan.model(name).key: store.final(name) for name in plan.trainings_behind(job)}


def _has_learnt(stored: StoredModel) -> bool:
    return stored.finished or bool(stored.checkpoint_steps())


def outdated(store: StoredWeights) -> dict[str, str]:
    """The models that learnt from weights which are replaced or about to be, each with such a teacher."""
    plan = store.plan
    found: dict[str, str] = {}
    for job in plan.all_of(TrainJob):  # Teachers come first.
        stored = store.stored(job.name)
        if not _has_learnt(stored):
            continue
        for teacher in plan.trainings_behind(job):
            present = store.final(teacher)
            learnt = stored.teachers().get(plan.model(teacher).key, present)
            if teacher in found or present is None or learnt != present:
                found[job.name] = teacher
    return found


def announcements(store: StoredWeights) -> list[str]:
    return [
        f"{name} learnt from weights of {teacher} that are replaced, gone or outdated. Unless the same "
        f"weights come back, it is trained again and its present folder moves to {SUPERSEDED}/."
        for name, teacher in outdated(store).items()
    ]


def note_missing_teachers(store: StoredWeights) -> None:
    """Note the teachers of models that have no such note, taking the weights that are in the store now."""
    for job in store.plan.all_of(TrainJob):
        stored = store.stored(job.name)
        unnoted = _has_learnt(stored) and not stored.teachers() and store.plan.trainings_behind(job)
        if unnoted and not model_owners.is_anothers(store.folder, stored):
            with suppress(PermissionError):
                stored.note_teachers(_teachers(store, job))


def prepare(store: StoredWeights, job: TrainJob) -> None:
    """Before a training: make sure that its folder holds nothing that was learnt from other weights."""
    stored, teachers = store.stored(job.name), _teachers(store, job)

    def learnt_from_others() -> bool:
        return _has_learnt(stored) and stored.teachers() not in ({}, teachers)

    if teachers and learnt_from_others():
        with stored.lock(wait=True):
            if learnt_from_others():  # Or a job that held the lock has seen to it.
                _supersede(store.folder, job, stored, teachers)
    if teachers and not _has_learnt(stored):
        stored.note_teachers(teachers)


def _supersede(folder: Path, job: TrainJob, stored: StoredModel, teachers: Teachers) -> None:
    """Move the model aside, and bring back a superseded one that learnt from these teachers, if any."""

    def versions(learnt: Teachers) -> tuple[str, list[Path]]:
        key = digest(job.model.key, learnt)
        return key, sorted((folder / SUPERSEDED).glob(f"*-{key}"))

    key, earlier = versions(stored.teachers())
    number = f"-{len(earlier) + 1}" if earlier else ""
    aside = folder / SUPERSEDED / f"{job.model.name}{number}-{key}"
    model_owners.move(folder, stored, aside)
    log.warning("%s learnt from other weights than those in %s/. It is kept as %s.", job.name, STORE, aside)
    _, fitting = versions(teachers)
    if fitting:
        model_owners.move(folder, StoredModel(fitting[0]), stored.folder)
        log.info("%s learnt from the present weights, and takes its place again.", fitting[0])
