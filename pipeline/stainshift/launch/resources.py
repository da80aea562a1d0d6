"""What each job asks of the machine or the scheduler, and which jobs share a submission."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, TypeVar, get_args

from stainshift.config.cluster import CLUSTER_FILE, NEEDS, PLACE_VARIABLE, Place, Work
from stainshift.core.errors import Problem
from stainshift.core.gpu_cards import visible_cards
from stainshift.core.gpu_grants import forget_gpus
from stainshift.launch.cluster.executors import Executor
from stainshift.launch.cluster.submissions import cancel_at_exit
from stainshift.launch.cluster.submit_commands import Request
from stainshift.launch.events import notify
from stainshift.launch.gpus import Shares
from stainshift.launch.snakemake_internals import Snakemake
from stainshift.launch.usable_gpus import keep_to_usable_gpus
from stainshift.plan.gpu_memory import needed_mb
from stainshift.plan.jobs import Job, TrainJob
from stainshift.plan.plan import Launch, Plan

T = TypeVar("T")
RETRIES = 2
SHARE_RESOURCES = "gpu_shares", "large_gpu_shares"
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
        self._folder, self._place, self._is_prepared = launch.study_file.parent, place, False
        self._executor = Executor(snakemake, self.cluster, has_our_profile=place == "cluster")
        self.needs = NEEDS[self.plan.study.preset]
        self.shares = Shares([])

    @property
    def on_cluster(self) -> bool:
        """Under a site's own profile, this is known only once the graph is being built."""
        return self._place == "cluster" or self._executor.kind != "local"

    @property
    def local_gpus(self) -> int:
        return len(self.shares.large)

    @property
    def trainings_at_once(self) -> int:
        most = self.snakemake.most_at_once
        if self.on_cluster:
            return most
        by_cores = max(1, most // self.needs["train"].threads)
        return min(by_cores, self.local_gpus or by_cores)

    def prepare(self) -> None:
        """Prepare for the executor. Call it while the graph is being built, when that is known."""
        if self._is_prepared:
            return
        self._is_prepared = True
        if self.on_cluster:
            self._prepare_cluster()
        elif self.cluster.use_gpus and self.snakemake.is_controller:
            self._share_gpus()

    def _share_gpus(self) -> None:
        required = self._place == "workstation"
        for warning in keep_to_usable_gpus(required=required, in_container=self.snakemake.uses_apptainer):
            notify(f"Warning: {warning}")
        self.shares = Shares(visible_cards())
        for resource, amount in self.shares.limits().items():
            self.snakemake.limit_resource(resource, amount)
        if required and not self.local_gpus:
            raise Problem(
                "The workstation profile found no GPU. Check that nvidia-smi works, "
                f"or put `use_gpus: false` into {CLUSTER_FILE}."
            )

    def _prepare_cluster(self) -> None:
        snakemake = self.snakemake
        os.environ[PLACE_VARIABLE] = "cluster"
        snakemake.limit_resource("turn", 1)  # A group's jobs take turns, so it asks for the resources of one.
        if not snakemake.is_controller:
            return
        forget_gpus()
        requests = {job.rule_name: self._request(job, 1 + RETRIES) for job in self.plan.jobs.values()}
        requests |= dict.fromkeys(self.plan.results, self._result_request(1))
        self._executor.refuse_what_it_would_ignore(requests)
        if self._executor.kind != "ours":
            snakemake.retry_by_default(RETRIES)
        elif snakemake.runs_jobs:
            cancel_at_exit(self._folder)

    def _uses_gpu(self, work: Work) -> bool:
        return work in ("train", "infer") and self.cluster.use_gpus

    def _minutes(self, work: Work, *, short: bool) -> int:
        minutes = self.needs[work].minutes
        if short and self._uses_gpu(work) and self.cluster.jobs_per_submission > 1:
            minutes = math.ceil(minutes * GROUPED_SHARE_OF_TIME)
        return min(minutes, self.cluster.max_minutes)

    def _of_job(self, need: Callable[[Job, int], T]) -> Callable[[Any, int], T]:
        return lambda wildcards, attempt: need(self.plan.jobs[wildcards.job], attempt)

    def _mem_mb(self, work: Work, attempt: int) -> int:
        return self.needs[work].mem_mb * (1 + attempt) // 2

    def _runtime(self, work: Work, attempt: int, *, short: bool) -> int:
        most = self.cluster.max_minutes
        if short and self._executor.kind in ("slurm", "other"):  # Only our profiles cap a group's sum.
            most //= self._group_size(work)
        return min(self._minutes(work, short=short) * attempt, most)

    def _gpus(self, job: Job) -> int:
        if not self._uses_gpu(job.work):
            return 0
        return self._pixelcnn_gpus if job.rule_name == "train_pixelcnn" else 1

    def _gpu_shares(self, resource: str, job: Job, _attempt: int) -> int | None:
        if resource not in self.shares.limits():
            return None
        return self.shares.asked(resource, self._gpus(job), needed_mb(self.plan, job))

    def _request(self, job: Job, attempt: int) -> Request:
        return Request(
            name=job.rule_name,
            threads=self.needs[job.work].threads,
            mem_mb=self._mem_mb(job.work, attempt),
            minutes=self._runtime(job.work, attempt, short=job.is_short),
            gpus=self._gpus(job),
            is_training=isinstance(job, TrainJob),
        )

    def _result_request(self, attempt: int) -> Request:
        minutes = self._runtime("light", attempt, short=False)
        return Request("result", self.result_threads, self._mem_mb("light", attempt), minutes, gpus=0)

    def threads(self, wildcards: Any) -> int:
        self.prepare()  # Some rules have no input that would have done so.
        work = self.plan.jobs[wildcards.job].work
        on_one_slot = self.on_cluster and self.cluster.scheduler == "sge" and not self.cluster.gpu_resources
        return 1 if on_one_slot and self._uses_gpu(work) else self.needs[work].threads

    def of_jobs(self) -> dict[str, Any]:
        """Return the `resources` of the rules that do jobs. Time and memory grow with each attempt."""
        needs: dict[str, Callable[[Job, int], int | None]] = {
            "mem_mb": lambda job, attempt: self._mem_mb(job.work, attempt),
            "runtime": lambda job, attempt: self._runtime(job.work, attempt, short=job.is_short),
            "turn": lambda job, _: int(job.is_short) if self.on_cluster else None,
        }
        needs |= {resource: partial(self._gpu_shares, resource) for resource in SHARE_RESOURCES}
        placing = self._executor.resources(self._of_job(self._request))
        return {name: self._of_job(need) for name, need in needs.items()} | placing

    @property
    def result_threads(self) -> int:
        return self.needs["light"].threads

    def of_results(self) -> dict[str, Any]:
        """Return the `resources` of the rules that write results."""
        return {
            "mem_mb": lambda _, attempt: self._mem_mb("light", attempt),
            "runtime": lambda _, attempt: self._runtime("light", attempt, short=False),
            **self._executor.resources(lambda _, attempt: self._result_request(attempt)),
        }

    @property
    def _pixelcnn_gpus(self) -> int:
        if not self.local_gpus and not self.on_cluster:
            return self.cluster.pixelcnn_gpus or 1
        wanted = self.cluster.gpus_for_pixelcnn(self.plan.study.preset)
        return wanted if self.on_cluster else min(wanted, self.local_gpus)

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
