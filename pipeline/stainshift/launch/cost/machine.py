"""How many jobs a machine or a cluster runs at once, and so how long a plan takes by the clock."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stainshift.config.cluster import NEEDS
from stainshift.core.wording import counted
from stainshift.plan.jobs import Job
from stainshift.plan.plan import Plan

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
AROUND_THE_JOBS_SECONDS = 60
"""What a run takes to start, to gather its results and to draw the report."""


def usable_cores() -> int:
    """Return the cores that this process may use, by its CPU affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):  # Without a quota, the file is missing or says "max".
        quota, period = map(int, CPU_QUOTA.read_text().split())
        cores = min(cores, max(1, quota // period))
    return cores


@dataclass(frozen=True)
class Machine:
    """What a run has for its jobs. On a cluster, each job has a node's cores or a GPU to itself."""

    cores: int
    gpus: int = 0
    is_cluster: bool = False

    def __str__(self) -> str:
        if self.is_cluster:
            return f"the cluster, with up to {counted(self.cores, 'job')} at once and no wait in its queue"
        return f"this machine's {counted(self.cores, 'core')}" + f" and {counted(self.gpus, 'GPU')}" * bool(
            self.gpus
        )

    def wall_seconds(self, plan: Plan, seconds: Callable[[Job], float]) -> float:
        """Return how long a fresh run takes if each job starts once its inputs and a place are there."""
        threads = 1 if self.is_cluster or self.gpus else NEEDS[plan.study.preset]["train"].threads
        on_cores = [0.0] * max(1, self.cores // threads)
        on_gpus = [0.0] * self.gpus or on_cores
        durations = {name: seconds(job) for name, job in plan.jobs.items()}
        ready: dict[str, float] = {}
        for name, job in plan.jobs.items():  # Each comes after its inputs.
            ready[name] = max((ready[needed] + durations[needed] for needed in job.inputs), default=0)
        ends: dict[str, float] = {}
        for name in sorted(ready, key=ready.__getitem__):
            job = plan.jobs[name]
            free_at = on_gpus if job.work in ("train", "infer") else on_cores
            place = free_at.index(min(free_at))
            start = max([free_at[place], *(ends[needed] for needed in job.inputs)])
            ends[name] = free_at[place] = start + durations[name]
        return AROUND_THE_JOBS_SECONDS + max(ends.values(), default=0)
