"""What each job asks of the machine or the scheduler, and which jobs share a submission."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, get_args

from stainshift.config.cluster import CLUSTER_FILE, NEEDS, Place, Work
from stainshift.core.errors import Problem
from stainshift.core.gpu_cards import visible_cards
from stainshift.core.gpu_grants import forget_gpus
from stainshift.launch.events import notify
from stainshift.launch.gpus import Shares
from stainshift.launch.snakemake_internals import Snakemake
from stainshift.launch.usable_gpus import keep_to_usable_gpus
from stainshift.plan.gpu_memory import needed_mb
from stainshift.plan.jobs import Job
from stainshift.plan.plan import Launch, Plan

GROUPED_SHARE_OF_TIME = 1 / 4
"""What a short job on a GPU adds to its group's time, of what it would ask for alone."""


def _job_groups(plan: Plan, sizes: Mapping[Work, int]) -> dict[str, str]:
    """The group in whose submission each short job runs. Trainings and whole slides have none.

    A group's jobs have one rule, and so the same resources. They are equally deep in the graph, so no two
    groups can wait for each other. Jobs that use the same models come together, so that a group can start
    soon after those are trained.
    """
    depths: dict[str, int] = {}
    alike: dict[tuple[str, int], list[Job]] = defaultdict(list)
    for job in plan.jobs.values():  # Each comes after its inputs.
        depths[job.name] = 1 + max((depths[name] for name in job.inputs), default=0)
        if job.is_short:
            alike[job.rule_name, depths[job.name]].append(job)
    groups = {}
    for (rule, depth), jobs in alike.items():
        for position, member in enumerate(sorted(jobs, key=plan.trainings_behind)):
            groups[member.name] = f"{rule}-{depth}-{position // sizes[member.work] + 1}"
    return groups


class Resources:
    def __init__(self, snakemake: Snakemake, launch: Launch, place: Place) -> None:
        self.snakemake = snakemake
        self.plan, self.cluster = launch.plan, launch.cluster
        self.on_cluster = place == "cluster"
        self.needs = NEEDS[self.plan.study.preset]
        shares_gpus = self.cluster.use_gpus and snakemake.is_controller and not self.on_cluster
        if shares_gpus:
            required = place == "workstation"
            for warning in keep_to_usable_gpus(required=required, in_container=snakemake.uses_apptainer):
                notify(f"Warning: {warning}")
        elif snakemake.is_controller and self.on_cluster:
            forget_gpus()
        self.shares = Shares(visible_cards() if shares_gpus else [])
        self.local_gpus = len(self.shares.large)
        for resource, amount in self.shares.limits().items():
            snakemake.limit_resource(resource, amount)
        if shares_gpus and not self.local_gpus and place == "workstation":
            raise Problem(
                "The workstation profile found no GPU. Check that nvidia-smi works, "
                f"or put `use_gpus: false` into {CLUSTER_FILE}."
            )
        if self.on_cluster:  # A group's jobs take turns, so it asks for the resources of only one.
            snakemake.limit_resource("turn", 1)

    def _uses_gpu(self, work: Work) -> bool:
        return work in ("train", "infer") and self.cluster.use_gpus

    def _minutes(self, work: Work, *, short: bool) -> int:
        minutes = self.needs[work].minutes
        if short and self._uses_gpu(work) and self.cluster.jobs_per_submission > 1:
            minutes = math.ceil(minutes * GROUPED_SHARE_OF_TIME)
        return min(minutes, self.cluster.max_minutes)

    def _of_job(self, need: Callable[[Job, int], int]) -> Callable[[Any, int], int]:
        return lambda wildcards, attempt: need(self.plan.jobs[wildcards.job], attempt)

    def _mem_mb(self, work: Work, attempt: int) -> int:
        return self.needs[work].mem_mb * (1 + attempt) // 2

    def _runtime(self, work: Work, attempt: int, *, short: bool) -> int:
        return min(self._minutes(work, short=short) * attempt, self.cluster.max_minutes)

    def _gpus(self, job: Job) -> int:
        if not self._uses_gpu(job.work):
            return 0
        return self._pixelcnn_gpus if job.rule_name == "train_pixelcnn" else 1

    def _gpu_shares(self, resource: str, job: Job, _attempt: int) -> int:
        return self.shares.asked(resource, self._gpus(job), needed_mb(self.plan, job))

    def threads(self, wildcards: Any) -> int:
        work = self.plan.jobs[wildcards.job].work
        on_one_slot = self.on_cluster and self.cluster.scheduler == "sge" and not self.cluster.gpu_resources
        return 1 if on_one_slot and self._uses_gpu(work) else self.needs[work].threads

    def of_jobs(self) -> dict[str, Any]:
        """Return the `resources` of the rules that do jobs. Time and memory grow with each attempt."""
        needs: dict[str, Callable[[Job, int], int]] = {
            "mem_mb": lambda job, attempt: self._mem_mb(job.work, attempt),
            "runtime": lambda job, attempt: self._runtime(job.work, attempt, short=job.is_short),
            "gpu": lambda job, _: self._gpus(job),
        }
        needs |= {resource: partial(self._gpu_shares, resource) for resource in self.shares.limits()}
        if self.on_cluster:
            needs["turn"] = lambda job, _: int(job.is_short)
        return {name: self._of_job(need) for name, need in needs.items()}

    @property
    def result_threads(self) -> int:
        return self.needs["light"].threads

    def of_results(self) -> dict[str, Any]:
        """Return the `resources` of the rules that write results."""
        return {
            "mem_mb": lambda _, attempt: self._mem_mb("light", attempt),
            "runtime": lambda _, attempt: self._runtime("light", attempt, short=False),
            "gpu": 0,
        }

    @property
    def _pixelcnn_gpus(self) -> int:
        if not self.local_gpus and not self.on_cluster:
            return self.cluster.pixelcnn_gpus or 1
        wanted = self.cluster.gpus_for_pixelcnn(self.plan.study.preset)
        return min(wanted, self.local_gpus or wanted)

    def _group_size(self, work: Work) -> int:
        fitting = self.cluster.max_minutes // self._minutes(work, short=True)
        return max(1, min(self.cluster.jobs_per_submission, fitting))

    @cached_property
    def _groups(self) -> dict[str, str]:
        groups = _job_groups(self.plan, {work: self._group_size(work) for work in get_args(Work)})
        self.snakemake.join_groups(Counter(groups.values()))
        return groups

    def group(self, wildcards: Any) -> str | None:
        return self._groups.get(wildcards.job) if self.on_cluster else None
