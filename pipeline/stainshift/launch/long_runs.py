"""Keeping `stainshift run` from starting over a week of work unasked.

The estimate needs torch, which the controller should not hold for days. So it is made in a process of its
own, `python -m stainshift.launch.long_runs`, and only if the work is large enough to be worth asking about.
"""

import math
import os
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

from stainshift.config.cluster import CLUSTER_FILE
from stainshift.core.records import Frozen
from stainshift.launch.events import notify
from stainshift.plan.frozen_plan import read_launch
from stainshift.plan.jobs import Job, TrainJob
from stainshift.plan.plan import PLAN_VARIABLE, Launch, Plan
from stainshift.store.study_outputs import StudyOutputs

YES = "--yes"
ASK_VARIABLE = "STAINSHIFT_ASK"
"""`stainshift run` sets it, unless it is given `YES`."""
MOST_DAYS = 7
DAY_SECONDS = 24 * 3600
SMALL_WORK_PX = 2e8
"""To take a week, so many pixels would need 3 ms each: more than the papers' CycleGAN learns on one core."""
ASSUMED_TFLOPS = 100
"""A cluster's GPU cannot be timed from the login node, so a fast one is assumed."""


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


def _share_left(outputs: StudyOutputs, job: Job) -> float:
    """Return the share of a training that lies after its newest checkpoint, or 1 for any other job."""
    if not isinstance(job, TrainJob):
        return 1
    stored = outputs.stored(job.name)
    steps = stored.progress().steps
    return 1 - max(stored.checkpoint_steps(), default=0) / steps if steps and not stored.finished else 1


def _objection(launch: Launch, work: Work) -> str:
    """Return what the work costs if that is over the limit, or else an empty string."""
    from stainshift.launch.cost.estimate import Estimator

    plan, cluster = launch.plan, launch.cluster
    basis = f"at the {cluster.tflops:g} TFLOP/s of {CLUSTER_FILE}" if cluster.tflops else "as timed here"
    if work.on_cluster and cluster.use_gpus and not cluster.tflops:
        cluster = cluster.model_copy(update={"tflops": ASSUMED_TFLOPS})
        basis = f"at an assumed {ASSUMED_TFLOPS} TFLOP/s (state your GPUs' `tflops` in {CLUSTER_FILE})"
    estimator, outputs = Estimator(plan, cluster), StudyOutputs(launch.study_file.parent, plan)
    device_seconds, ends_after = 0.0, dict.fromkeys(plan.jobs, 0.0)
    for name in filter(set(work.jobs).__contains__, plan.jobs):  # Inputs come first.
        job = plan.jobs[name]
        seconds = _share_left(outputs, job) * estimator.seconds(job)
        device_seconds += seconds
        if work.on_cluster and job.rule_name == "train_pixelcnn" and cluster.use_gpus:
            seconds /= cluster.gpus_for_pixelcnn(plan.study.preset)
        ends_after[name] = seconds + max(map(ends_after.__getitem__, job.inputs), default=0)
    days = max(device_seconds / work.at_once, *ends_after.values()) / DAY_SECONDS
    if days <= MOST_DAYS:
        return ""
    return (
        f"What is left of this study would take about {days:,.0f} days on "
        f"{'the cluster' if work.on_cluster else 'this machine'}, so nothing was started. That is "
        f"{device_seconds / 3600:,.0f} device hours {basis}, and {work.at_once} jobs at a time.\n"
        f"To start it all the same, add {YES}. `stainshift check` shows where the time goes, and "
        "`stainshift init --hours` designs a shorter study."
    )


def objection(launch: Launch, work: Work) -> str:
    """Return why the work is not started unasked, or an empty string if it may be."""
    plan = launch.plan
    is_small = sum(_rough_px(plan, plan.jobs[name]) for name in work.jobs) < SMALL_WORK_PX
    if not work.jobs or (is_small and not launch.cluster.tflops):
        return ""
    answer = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=work.model_dump_json(),
        env=os.environ | {"OMP_NUM_THREADS": str(work.threads)},
        capture_output=True,
        text=True,
        check=False,
    )
    if answer.returncode:
        said = answer.stderr.strip().rpartition("\n")[2] or f"status {answer.returncode}"
        notify(f"Warning: the study starts without an estimate of its time, which ended with: {said}")
        return ""
    return answer.stdout.strip()


if __name__ == "__main__":
    asked = Work.model_validate_json(sys.stdin.read())
    with redirect_stdout(sys.stderr):  # A plugin may print.
        found = _objection(read_launch(Path(os.environ[PLAN_VARIABLE])), asked)
    print(found)
