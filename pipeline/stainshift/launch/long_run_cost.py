"""`python -m stainshift.launch.long_run_cost` reads the work ahead, and prints its cost if over a week."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

from stainshift.config.cluster import CLUSTER_FILE
from stainshift.core.wording import counted
from stainshift.launch.cost.estimate import Estimator
from stainshift.launch.long_runs import YES, Work
from stainshift.plan.frozen_plan import read_launch
from stainshift.plan.jobs import Job, TrainJob
from stainshift.plan.plan import PLAN_VARIABLE, Launch
from stainshift.store.study_outputs import StudyOutputs

MOST_DAYS = 7
DAY_SECONDS = 24 * 3600
ASSUMED_TFLOPS = 100
"""A cluster's GPU cannot be timed from the login node, so a fast one is assumed."""


def _share_left(outputs: StudyOutputs, job: Job) -> float:
    """Return the share of a training that lies after its newest checkpoint, or 1 for any other job."""
    if not isinstance(job, TrainJob):
        return 1
    stored = outputs.stored(job.name)
    steps = stored.progress().steps
    return 1 - max(stored.checkpoint_steps(), default=0) / steps if steps and not stored.finished else 1


def cost_if_too_long(launch: Launch, work: Work) -> str:
    """Return what the work costs if that is over the limit, or else an empty string."""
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
        f"{device_seconds / 3600:,.0f} device hours {basis}, and {counted(work.at_once, 'job')} at a time.\n"
        f"To start it all the same, add {YES}. `stainshift check` shows where the time goes, and "
        "`stainshift init --hours` designs a shorter study."
    )


if __name__ == "__main__":
    asked = Work.model_validate_json(sys.stdin.read())
    with redirect_stdout(sys.stderr):  # A plugin may print.
        found = cost_if_too_long(read_launch(Path(os.environ[PLAN_VARIABLE])), asked)
    print(found)
