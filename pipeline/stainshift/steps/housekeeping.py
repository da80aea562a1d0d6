"""Looking after the model store: `stainshift status` and `stainshift prune`."""

import shutil
from datetime import timedelta
from pathlib import Path

from stainshift.steps import controller
from stainshift.study.base import Problem
from stainshift.study.plan import Plan
from stainshift.training.store import StoredModel, stored_models


def describe(stored: StoredModel) -> str:
    if stored.finished:
        return "done"
    progress = stored.progress()
    if stored.in_training:
        if progress.seconds_left is None:
            return "starting"
        left = timedelta(seconds=round(progress.seconds_left))
        return f"step {progress.step} of {progress.steps}, {left} left"
    if progress.error is not None:
        return f"failed: {progress.error} Log: {stored.log}"
    if saved := stored.checkpoint_steps():
        return f"waiting, saved at step {saved[0]} of {progress.steps or '?'}"
    return "waiting"


def unused_models(folder: Path, plan: Plan) -> list[StoredModel]:
    used = {model.key for model in plan.models}
    return [stored for key, stored in stored_models(folder).items() if key not in used]


def size_bytes(stored: StoredModel) -> int:
    return sum(path.stat().st_size for path in stored.folder.rglob("*") if path.is_file())


def delete_models(folder: Path, models: list[StoredModel]) -> None:
    if controller.is_running(folder) or controller.is_locked(folder):
        raise Problem(
            "The study is running or locked, and its jobs may need these models. Prune after its next run."
        )
    if busy := [stored.folder.name for stored in models if stored.in_training]:
        raise Problem(f"A job is still training {', '.join(busy)}. Stop it first.")
    for stored in models:
        if stored.folder.is_symlink():
            stored.folder.unlink()
            continue
        stored.card_file.unlink(
            missing_ok=True
        )  # First, so that a half-deleted model does not look finished.
        shutil.rmtree(stored.folder)
