"""A designed study's plan, cost and limits, in a few lines."""

from stainshift.core.wording import counted, duration
from stainshift.launch.cost.machine import Machine
from stainshift.launch.design.designer import Design
from stainshift.plan.jobs import TrainJob
from stainshift.plan.listing import model_lines


def summary(design: Design, machine: Machine) -> str:
    plan = design.plan
    study, trainings = plan.study, plan.all_of(TrainJob)
    goal = f"The goal is {design.goal}" if design.goal else "This is the preset's whole study"
    tested = f"in {study.folds} folds of patients" if study.folds else "on the sheet's split"
    lines = [
        f"{goal}, with {study.source} as the source, at {study.mpp:g} µm per pixel.",
        f"It trains {counted(len(trainings), 'model')} with preset {study.preset}, {tested}:",
        *model_lines(plan),
    ]
    allowed = f" You allow {duration(3600 * design.hours)}." if design.hours else ""
    lines.append(f"That takes about {duration(design.seconds)} on {machine}.{allowed}")
    if not design.hours:
        lines.append(f"Its jobs add up to {design.device_seconds / 3600:,.1f} device hours.")
    lines.append(f"It needs about {max(0.1, design.disk_bytes / 1e9):,.1f} GB of disk.")
    return "\n".join(lines + [f"Note: {note}" for note in design.notes])
