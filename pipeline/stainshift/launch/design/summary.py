"""A designed study's plan, cost and limits, in a few lines."""

from collections import Counter

from stainshift.core.wording import counted, duration
from stainshift.launch.cost.machine import Machine
from stainshift.launch.design.designer import Design
from stainshift.plan.jobs import TrainJob


def summary(design: Design, machine: Machine) -> str:
    plan = design.plan
    assert plan is not None
    study, trainings = plan.study, plan.all_of(TrainJob)
    goal = f"The goal is {design.goal}" if design.goal else "This is the preset's whole study"
    tested = f"in {study.folds} folds of patients" if study.folds else "on the sheet's split"
    lines = [
        f"{goal}, with {study.source} as the source, at {study.mpp:g} µm per pixel.",
        f"It trains {counted(len(trainings), 'model')} with preset {study.preset}, {tested}:",
    ]
    models = Counter(
        (
            job.model.settings.listed_as.format(name=job.method, mpp=job.model.mpp),
            job.model.settings.listed(job.model.stains),
        )
        for job in trainings
    )
    lines += [f"  {count} × {name}: {stains}" for (name, stains), count in models.items()]
    allowed = f" You allow {duration(3600 * design.hours)}." if design.hours else ""
    lines.append(f"That takes about {duration(design.seconds)} on {machine}.{allowed}")
    if study.mask_values:
        lines.append(
            "Note: The masks have several values, and every one but 0 is taken as an object. If only some "
            "are, name those with --class."
        )
    return "\n".join(lines + [f"Note: {advice}" for advice in design.advice])
