"""`stainshift prune`: deleting the models that a study has trained and no longer uses."""

from pathlib import Path

from stainshift.config.model_spec import STORE
from stainshift.core.errors import Problem
from stainshift.launch import controller
from stainshift.plan.jobs import TrainJob
from stainshift.plan.plan import SUPERSEDED, Plan
from stainshift.store import model_owners, superseded
from stainshift.store.models import StoredModel, models_in
from stainshift.store.study_outputs import StudyOutputs


def unused_models(folder: Path, plan: Plan) -> tuple[list[StoredModel], dict[StoredModel, str]]:
    """Of the models that the study does not use: those it may delete, and why it keeps each other one."""
    keys = {model.key for model in plan.models}
    borrowed = model_owners.borrowed_folders(folder, plan)
    every = [*models_in(folder / STORE), *models_in(folder / SUPERSEDED)]
    used = borrowed | {stored.folder.resolve() for stored in every if stored.key in keys}
    outputs = StudyOutputs(folder, plan)
    used |= {path.resolve() for job in plan.all_of(TrainJob) for path in superseded.returning(outputs, job)}
    deletable, kept = [], {}
    for stored in every:
        if stored.folder.resolve() in used:
            continue
        reason = _reason_to_keep(folder, stored)
        if reason is None:
            deletable.append(stored)
        elif stored.own_files():
            kept[stored] = reason
    return deletable, kept


def _reason_to_keep(folder: Path, stored: StoredModel) -> str | None:
    if users := model_owners.other_users(folder, stored):
        return f"the study in {users[0]} uses it"
    if stored.folder.is_symlink() or model_owners.is_anothers(folder, stored):
        return "it is reached through a link"
    if not model_owners.was_trained_here(folder, stored):
        return "this study has no record of training it"
    return None


def size_bytes(stored: StoredModel) -> int:
    return sum(path.stat().st_size for path in stored.own_files())


def delete_models(folder: Path, models: list[StoredModel]) -> None:
    if controller.is_running(folder) or controller.is_locked(folder):
        raise Problem(
            "The study is running or locked, and its jobs may need these models. Prune after its next run."
        )
    if busy := [stored.folder.name for stored in models if stored.in_training]:
        raise Problem(f"A job is still training {', '.join(busy)}. Stop it first.")
    for stored in models:
        stored.delete()
        model_owners.forget_training(folder, stored)
