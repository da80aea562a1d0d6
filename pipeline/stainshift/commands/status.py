"""`stainshift status`: how far each model is."""

from datetime import timedelta
from pathlib import Path

from stainshift.config.model_spec import ModelSpec
from stainshift.plan.plan import Plan
from stainshift.store import lineage
from stainshift.store.models import DAMAGED, StoredModel
from stainshift.store.weights_used import StoredWeights


def states(folder: Path, plan: Plan) -> dict[str, str]:
    """How far each model is, by the name of its folder."""
    store = StoredWeights(folder, plan)
    outdated = {
        name: f"outdated: it learnt from other weights of {teacher}"
        for name, teacher in lineage.outdated(store).items()
    }
    found = {}
    for model in plan.models:
        stored = store.stored(model.folder)
        state = _describe(stored) + _failed_checks(stored, model)
        found[stored.folder.name] = outdated.get(model.folder, state)
    return found


def _failed_checks(stored: StoredModel, model: ModelSpec) -> str:
    """Of the newest snapshot."""
    by_epoch = stored.snapshot_flags()
    if not by_epoch:
        return ""
    epoch = max(by_epoch)
    failures = zip(model.stains, by_epoch[epoch], strict=False)
    return "".join(
        f"; at epoch {epoch} it {', '.join(flags)} (into {stain})" for stain, flags in failures if flags
    )


def _describe(stored: StoredModel) -> str:
    if stored.finished:
        return "done"
    if stored.damaged:
        return f"{stored.weights.name} {DAMAGED}"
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
