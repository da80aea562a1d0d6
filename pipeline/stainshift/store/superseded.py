"""Keeping the earlier self of a model that learnt from other models, when their weights are replaced.

Its folder goes to `models/superseded/`, from where it comes back if those weights do.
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
from stainshift.store.study_outputs import StudyOutputs

log = logging.getLogger(__name__)


def _versions(folder: Path, job: TrainJob, teachers: Teachers) -> tuple[str, list[Path]]:
    """Return the key of a superseded model that learnt from these weights, and the folders that have it."""
    key = digest(job.model.key, teachers)
    return key, sorted((folder / SUPERSEDED).glob(f"*-{key}"))


def returning(outputs: StudyOutputs, job: TrainJob) -> list[Path]:
    """Return the superseded folder that would take a stale model's place without training, if any."""
    if not outputs.why_stale(job.name):
        return []
    return _versions(outputs.folder, job, outputs.teachers(job.name))[1][:1]


def announcements(outputs: StudyOutputs) -> list[str]:
    return [
        f"{job.name} learnt from weights of {teacher} that are replaced, gone or outdated. Unless the same "
        f"weights come back, it is trained again and its present folder moves to {SUPERSEDED}/."
        for job in outputs.plan.all_of(TrainJob)
        if (teacher := outputs.changed_model(outputs.why_stale(job.name)))
    ]


def note_missing_teachers(outputs: StudyOutputs) -> None:
    """Note the teachers of models that have no such note, taking the weights that are in the store now."""
    for job in outputs.plan.all_of(TrainJob):
        stored, teachers = outputs.stored(job.name), outputs.teachers(job.name)
        unnoted = teachers and stored.has_learnt and not stored.teachers()
        if unnoted and not model_owners.is_anothers(outputs.folder, stored):
            with suppress(PermissionError):
                stored.note_teachers(teachers)


def make_way(outputs: StudyOutputs, job: TrainJob) -> None:
    """Before a training, make sure that its folder holds nothing that was learnt from other weights."""
    stored, teachers = outputs.stored(job.name), outputs.teachers(job.name)

    def learnt_from_others() -> bool:
        return stored.has_learnt and stored.teachers() not in ({}, teachers)

    if teachers and learnt_from_others():
        with stored.lock(wait=True):
            if learnt_from_others():  # Or a job that held the lock has seen to it.
                _supersede(outputs.folder, job, stored, teachers)
    if teachers and not stored.has_learnt:
        stored.note_teachers(teachers)


def _supersede(folder: Path, job: TrainJob, stored: StoredModel, teachers: Teachers) -> None:
    """Move the model aside, and bring back a superseded one that learnt from these teachers, if any."""
    key, earlier = _versions(folder, job, stored.teachers())
    number = f"-{len(earlier) + 1}" if earlier else ""
    aside = folder / SUPERSEDED / f"{job.model.name}{number}-{key}"
    model_owners.move(folder, stored, aside)
    log.warning("%s learnt from other weights than those in %s/. It is kept as %s.", job.name, STORE, aside)
    _, fitting = _versions(folder, job, teachers)
    if fitting:
        model_owners.move(folder, StoredModel(fitting[0]), stored.folder)
        log.info("%s learnt from the present weights, and takes its place again.", fitting[0])
