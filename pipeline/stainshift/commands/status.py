"""`stainshift status`: how far each model is, and whether the results are up to date."""

from stainshift.config.model_spec import ModelSpec
from stainshift.core.wording import duration
from stainshift.store.models import DAMAGED, StoredModel
from stainshift.store.study_outputs import StudyOutputs


def states(outputs: StudyOutputs) -> dict[str, str]:
    """Return how far each model is, by the name of its folder."""
    found = {}
    for model in outputs.plan.models:
        stored = outputs.stored(model.folder)
        if teacher := outputs.changed_model(outputs.why_stale(model.folder)):
            found[stored.folder.name] = f"outdated: it learnt from other weights of {teacher}"
        else:
            found[stored.folder.name] = _describe(stored) + _failed_checks(stored, model)
    return found


def state_of_results(outputs: StudyOutputs) -> str:
    """Return a sentence that says whether the results are up to date, and why the first stale one is not."""
    for rule, stale in outputs.stale_results().items():
        model = outputs.changed_model(stale)
        reason = f"{model} has other weights, or is about to" if model else stale.reason
        return f"The results are not up to date. The rule {rule} has to run, since {reason}."
    return "The results are up to date."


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
        return f"step {progress.step} of {progress.steps}, {duration(progress.seconds_left)} left"
    if progress.error is not None:
        return f"failed: {progress.error} Log: {stored.log}"
    if saved := stored.checkpoint_steps():
        return f"waiting, saved at step {saved[0]} of {progress.steps or '?'}"
    return "waiting"
