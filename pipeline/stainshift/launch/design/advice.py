"""Saying where a study's hours or patients cannot answer its question, and what would."""

import math
from collections.abc import Iterator
from dataclasses import replace

from stainshift.cohort.sheet import UNKNOWN_PATIENT
from stainshift.core.wording import counted, duration, in_words
from stainshift.launch.design.budget import ENOUGH_PATIENTS, Budget
from stainshift.launch.design.goals import Extent

SPARE = 1.1
"""The machine is timed anew each time, so advised hours leave some room."""


def _option(seconds: float) -> str:
    """Return the `--hours` that hold so long a study."""
    hours = SPARE * seconds / 3600
    return f"--hours {math.ceil(hours) if hours > 5 else math.ceil(10 * hours) / 10:g}"


def on_hours(budget: Budget, extent: Extent, hours: float) -> Iterator[str]:
    seconds, whole = budget.seconds(extent), _option(budget.seconds(replace(extent, step_share=1)))
    if seconds > 3600 * hours:
        yield (
            f"The hours are too few: this study cannot be made shorter than about {duration(seconds)}. "
            f"A sound one needs {whole}, a quicker machine or fewer images."
        )
    elif extent.step_share < 1:
        yield (
            f"The hours allow only {extent.step_share:.0%} of the training, so the model may fall well short "
            f"of what it can reach. All of it needs {whole}."
        )


def on_patients(budget: Budget, extent: Extent) -> Iterator[str]:
    stains = budget.goal.survey.stains
    annotated = {sample.stain for sample in budget.samples if sample.annotation}
    if unscored := [stain for stain in stains if stain not in annotated]:
        yield (
            f"No image of {in_words(unscored)} is annotated, so the study cannot say how well a model does "
            f"there. Annotated images of {ENOUGH_PATIENTS} test patients would."
        )
    if any(sample.annotation and sample.patient == UNKNOWN_PATIENT for sample in budget.samples):
        yield "Some patients are unknown, so their scores get no intervals. Name them in the sheet."
        return
    splits = () if extent.folds else ("test", "adapt")
    tested = {stain: budget.patients(stain, *splits) for stain in stains if stain in annotated}
    if not (few := {stain: count for stain, count in tested.items() if count < ENOUGH_PATIENTS}):
        return
    counts = in_words(f"{counted(count, 'patient')} of {stain}" for stain, count in few.items())
    advice = (
        f"The study tests too few patients to show that one model is better than another: {counts}. "
        f"That takes {ENOUGH_PATIENTS}."
    )
    folds = None if extent.folds else next(iter(budget.useful_folds()), None)
    if folds and (seconds := budget.seconds(replace(extent, folds=folds, step_share=1))) < math.inf:
        advice += (
            f" `folds: {folds}` in the study file would test every patient, in about {duration(seconds)}."
        )
    lacking = {stain: ENOUGH_PATIENTS - budget.patients(stain) for stain in few}
    if more := [f"{count} more of {stain}" for stain, count in lacking.items() if count > 0]:
        advice += f" Annotate more patients: at least {in_words(more)}."
    yield advice
