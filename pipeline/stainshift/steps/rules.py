"""What the Snakefile asks about a launch: each rule's jobs, inputs and resources."""

import os
import re
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from snakemake.io import ancient
from snakemake.shell import shell

from stainshift.steps import controller, stamps
from stainshift.steps.cards import SHARES, shares_for, visible_cards
from stainshift.steps.launch import demo_study, frozen_launch, launch_study, prepare_job_environment
from stainshift.study.base import Problem
from stainshift.study.cluster import CLUSTER_FILE, NEEDS, PLACE_VARIABLE, Place, Work
from stainshift.study.gpu_memory import needed_mb
from stainshift.study.jobs import PatchesJob, SlideJob, TrainJob
from stainshift.study.method_settings import MethodSettings

WARNING_SECONDS = 120
"""A training gets SIGTERM this long before its time limit, to write a checkpoint."""


class Rules:
    def __init__(self, workflow: Any) -> None:
        """Join the launch that started this Snakemake, or launch the study that `--configfile` names."""
        self.workflow = workflow
        try:
            self.place = self._place()
            self.launch = frozen_launch() or launch_study(self._study_file())
            self.folder = self.launch.study_file.parent
            self.cards = self._cards()
            elsewhere = workflow.overwrite_workdir
            if elsewhere and workflow.is_main_process and not Path.cwd().samefile(self.folder):
                raise Problem("Outputs go beside the study file. Leave out --directory.")
        except Problem as problem:
            print(problem.listing(), file=sys.stderr)
            raise SystemExit(2) from None
        self.plan = self.launch.plan
        self.needs = NEEDS[self.plan.study.preset]
        os.environ[PLACE_VARIABLE] = self.place
        shell.prefix(prepare_job_environment(self.launch).replace("{", "{{").replace("}", "}}"))

    def _place(self) -> Place:
        given = dict(self.workflow.config_settings.config)
        place = given.pop("place", "local")
        if given or place not in get_args(Place):
            raise Problem("Put settings into the study file, not --config: status and prune read only that.")
        return place

    def _study_file(self) -> Path:
        files = self.workflow.config_settings.configfiles
        if len(files) > 1:
            raise Problem("A study is one file. Give --configfile only once.")
        return Path(files[0]) if files else demo_study(Path.cwd())

    def _cards(self) -> int:
        """How many GPUs this machine shares among the jobs; none if a scheduler does that."""
        if self.place == "cluster" or not self.launch.cluster.use_gpus or not self.workflow.is_main_process:
            return 0
        cards = len(visible_cards())
        if cards and "gpu_shares" not in self.workflow.global_resources:
            self.workflow.register_resource("gpu_shares", cards * SHARES)
        if self.place == "workstation" and not cards:
            raise Problem(
                "The workstation profile found no GPU. Check that nvidia-smi works, "
                f"or put `use_gpus: false` into {CLUSTER_FILE}."
            )
        return cards

    def _unfinished(self) -> list[TrainJob]:
        return [job for job in self.plan.all_of(TrainJob) if job.name not in self.launch.finished]

    def trainings(self, *kinds: str) -> str:
        """A pattern for the unfinished models of some kinds. A finished one's receipt is made by no rule."""
        names = [
            job.name
            for job in self._unfinished()
            if ("translator" if isinstance(job.model.settings, MethodSettings) else job.model.settings.kind)
            in kinds
        ]
        return "|".join(map(re.escape, names)) or "(?!)"

    def trainable(self) -> list[str]:
        """The receipts of the unfinished models whose slides are here. Redrawing figures needs no model."""
        unfinished = self._unfinished() if self.workflow.is_main_process else []
        return [str(job.output) for job in unfinished if not self._without_slides & self.plan.upstream(job)]

    def whole_slides(self) -> list[str]:
        """Those whose originals are here."""
        jobs = self.plan.all_of(SlideJob) if self.workflow.is_main_process else []
        images = (self.folder / self.plan.samples[job.samples[0]].image.path for job in jobs)
        return [str(job.output) for job, image in zip(jobs, images, strict=True) if image.exists()]

    @cached_property
    def _without_slides(self) -> set[str]:
        absent = {name for name, s in self.plan.samples.items() if not (self.folder / s.image.path).exists()}
        cutting = self.plan.all_of(PatchesJob)
        return {job.name for job in cutting if not absent.isdisjoint(job.samples)}

    def job_inputs(self, wildcards: Any) -> list[Any]:
        """Their keys are in their paths, so their dates say nothing."""
        return [ancient(str(path)) for path in self.plan.outputs(self.plan.jobs[wildcards.job].inputs)]

    def result_inputs(self, step: str) -> Callable[[Any], list[Any]]:
        """The inputs of a result with a fixed name, which is forced to rerun if its stamp has another key.

        A stamp among the rule's outputs would not do: Snakemake overlooks it when the result is the target.
        """

        def inputs(_: Any) -> list[Any]:
            result = self.plan.results[step]
            paths = [str(path) for path in self.plan.outputs(result.inputs)]
            retrained = result.inputs and any(not Path(receipt).exists() for receipt in self.trainable())
            if not self.workflow.is_main_process or (stamps.is_current(step, result.key) and not retrained):
                return [ancient(path) for path in paths]
            if self.workflow.dag is not None:
                self.workflow.dag.forcefiles.update(self.workflow.get_rule(step).output)
            return paths

        return inputs

    def threads(self, work: Work) -> int:
        return self.needs[work].threads

    def resources(self, work: Work, gpus: int = 1) -> dict[str, Any]:
        """Time and memory grow with each attempt."""
        needs, cluster = self.needs[work], self.launch.cluster
        gpus = gpus if work in ("train", "infer") and cluster.use_gpus else 0
        minutes = min(needs.minutes, cluster.max_minutes)
        warn = work == "train" and minutes * 60 > 4 * WARNING_SECONDS
        resources = {
            "mem_mb": lambda _, attempt: needs.mem_mb * (1 + attempt) // 2,
            "runtime": lambda _, attempt: min(minutes * attempt, cluster.max_minutes),
            "gpu": gpus,
            "gpu_shares": (lambda w: gpus * self._shares(w.job)) if gpus and self.cards else None,
            "gpu_model": cluster.gpu_model if gpus else None,
            "nodes": 1 if gpus > 1 else None,
            "slurm_account": cluster.account,
            "slurm_partition": cluster.gpu_partition if gpus else cluster.cpu_partition,
            "slurm_extra": f"--signal=TERM@{WARNING_SECONDS}" if warn else None,
        }
        return {name: value for name, value in resources.items() if value is not None}

    def _shares(self, job: str) -> int:
        return shares_for(needed_mb(self.plan, self.plan.jobs[job]))

    @property
    def pixelcnn_gpus(self) -> int:
        wanted = self.launch.cluster.pixelcnn_gpus
        if wanted is None:
            wanted = 4 if self.plan.study.preset == "paper" and (self.cards or self.place == "cluster") else 1
        return min(wanted, self.cards or wanted)

    def claim_folder(self) -> None:
        self.claim = controller.claim(self.launch.study_file)

    def require_current_results(self) -> None:
        """A last guard: a run that succeeds has left none of the results it was asked for out of date."""
        asked = {job.rule.name for job in self.workflow.dag.jobs}
        for step, result in self.plan.results.items():
            if step in asked and not stamps.is_current(step, result.key):
                print(f"Error: {step} is out of date although its jobs ran. Run again.", file=sys.stderr)
                raise SystemExit(1)
