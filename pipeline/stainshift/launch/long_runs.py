"""Keeping `stainshift run` from starting over a week of work unasked.

The estimate needs torch, which the controller should not hold for days. So it is made in a process of its
own, by `long_run_cost`, and only if the work is large enough to be worth asking about.
"""

import math

from stainshift.core.own_process import run_module
from stainshift.core.records import Frozen
from stainshift.launch.events import notify
from stainshift.plan.jobs import Job, TrainJob
from stainshift.plan.plan import Launch, Plan

YES = "--yes"
ASK_VARIABLE = "STAINSHIFT_ASK"
"""`stainshift run` sets it, unless it is given `YES`."""
SMALL_WORK_PX = 2e8
"""To take a week, so many pixels would need 3 ms each: more than the papers' CycleGAN learns on one core."""


class Work(Frozen):
    """The jobs that a run is about to start, and what it has for them."""

    jobs: tuple[str, ...]
    on_cluster: bool
    at_once: int
    threads: int
    """The threads of each job that trains."""


def _rough_px(plan: Plan, job: Job) -> float:
    """Return about how many pixels a job works through, or infinity if its settings do not say."""
    if not isinstance(job, TrainJob):
        samples = map(plan.samples.__getitem__, job.samples)
        return sum(sample.area_um2 for sample in samples) / plan.study.mpp**2
    settings = dict(job.model.settings)
    if job.model.settings.recipe is None:
        return 0
    patches = (settings.get("steps_per_epoch") or 0) * settings.get("batch_size", 1) or settings.get(
        "patches"
    )
    side_px = settings.get("patch_px") or job.model.settings.input_px
    return (patches or math.inf) * settings.get("epochs", math.inf) * max(1, side_px) ** 2


def objection(launch: Launch, work: Work) -> str:
    """Return why the work is not started unasked, or an empty string if it may be."""
    plan = launch.plan
    is_small = sum(_rough_px(plan, plan.jobs[name]) for name in work.jobs) < SMALL_WORK_PX
    if not work.jobs or (is_small and not launch.cluster.tflops):
        return ""
    cost, fault = run_module(
        "stainshift.launch.long_run_cost", text=work.model_dump_json(), threads=work.threads
    )
    if fault:
        notify(f"Warning: the study starts without an estimate of its time, which failed: {fault}")
    return cost.strip()
