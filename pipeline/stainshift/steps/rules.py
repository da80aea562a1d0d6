"""What the Snakefile asks about a launch: each rule's jobs, inputs and resources."""

import csv
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from snakemake.io import ancient, report
from snakemake.ioflags import update
from snakemake.shell import shell
from snakemake.sourcecache import LocalSourceFile

from stainshift.steps import controller, stamps
from stainshift.steps.cards import SHARES, shares_for, visible_cards
from stainshift.steps.launch import (
    demo_study,
    frozen_environment,
    frozen_launch,
    frozen_snakefile,
    launch_study,
    prepare_job_environment,
)
from stainshift.steps.made_from import StoredWeights
from stainshift.steps.relabelling import located, relabel
from stainshift.study.base import Problem
from stainshift.study.cluster import CLUSTER_FILE, NEEDS, PLACE_VARIABLE, Place, Work
from stainshift.study.gpu_memory import needed_mb
from stainshift.study.groups import job_groups
from stainshift.study.jobs import PatchesJob, SlideJob, TrainJob
from stainshift.study.method_settings import MethodSettings

GROUPED_SHARE_OF_TIME = 1 / 4
"""What a short job on a GPU adds to its group's time, of what it would ask for alone."""


@contextmanager
def _problems_listed() -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        print(problem.listing(), file=sys.stderr)
        raise SystemExit(2) from None


class Rules:
    def __init__(self, workflow: Any) -> None:
        """Join the launch that started this Snakemake, or launch the study that `--configfile` names."""
        self.workflow = workflow
        with _problems_listed():
            self.place = self._place()
            self.launch = frozen_launch() or launch_study(self._study_file())
            self.folder = self.launch.study_file.parent
            self.cards = self._cards()
            elsewhere = workflow.overwrite_workdir
            if elsewhere and workflow.is_main_process and not Path.cwd().samefile(self.folder):
                raise Problem("Outputs go beside the study file. Leave out --directory.")
        self.plan = self.launch.plan
        self.environment = str(frozen_environment(self.launch))
        self.needs = NEEDS[self.plan.study.preset]
        os.environ[PLACE_VARIABLE] = self.place
        shell.prefix(prepare_job_environment(self.launch).replace("{", "{{").replace("}", "}}"))
        self._hand_on_frozen_snakefile()
        if self.place == "cluster":  # A group's jobs take turns, so it asks for the resources of only one.
            workflow.register_resource("turn", 1)

    @cached_property
    def _groups(self) -> dict[str, str]:
        """Snakemake joins only connected jobs of a group, unless it is told how many others may join them."""
        groups = job_groups(self.plan, {work: self._group_size(work) for work in get_args(Work)})
        settings = self.workflow.group_settings
        settings.group_components = {**Counter(groups.values()), **settings.group_components}
        return groups

    def group(self, wildcards: Any) -> str | None:
        return self._groups[wildcards.job] if self.place == "cluster" else None

    def _group_size(self, work: Work) -> int:
        cluster = self.launch.cluster
        return max(
            1, min(cluster.jobs_per_submission, cluster.max_minutes // self._minutes(work, short=True))
        )

    def _minutes(self, work: Work, *, short: bool) -> int:
        cluster, minutes = self.launch.cluster, self.needs[work].minutes
        if short and work == "infer" and cluster.use_gpus and cluster.jobs_per_submission > 1:
            minutes = math.ceil(minutes * GROUPED_SHARE_OF_TIME)
        return min(minutes, cluster.max_minutes)

    def _hand_on_frozen_snakefile(self) -> None:
        """A cluster job starts Snakemake again, on the first file that this one has included."""
        frozen, included = str(frozen_snakefile(self.launch)), self.workflow._included
        included.setdefault(frozen, LocalSourceFile(frozen))
        included.move_to_end(frozen, last=False)

    def _stored_weights(self) -> StoredWeights:
        return StoredWeights(self.folder, located(self.folder, self.plan))

    @cached_property
    def _weights_at_start(self) -> StoredWeights:
        return self._stored_weights()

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
        return [str(job.output) for job in self._trainable]

    @cached_property
    def _trainable(self) -> list[TrainJob]:
        jobs, blocked = [], set[str]()
        for job in self._unfinished() if self.workflow.is_main_process else []:
            if self._without_slides & self.plan.upstream(job) or blocked & {*self.plan.trainings_behind(job)}:
                blocked.add(job.name)
            else:
                jobs.append(job)
        return jobs

    @cached_property
    def _to_train(self) -> set[str]:
        return {job.name for job in self._trainable if not (self.folder / job.output).exists()}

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
        job = self.plan.jobs[wildcards.job]
        if job.name not in self._stale:
            return self._undated(job.inputs)
        if self.workflow.dag is not None:
            self.workflow.dag.forcefiles.add(str(job.output))
        return [str(path) for path in self.plan.outputs(job.inputs)]

    def _undated(self, names: tuple[str, ...]) -> list[Any]:
        """These jobs' outputs. Their keys are in their paths, so their dates say nothing.

        A stale one is not marked so, since Snakemake would then skip every job behind it, even a forced one.
        """
        paths = zip(names, map(str, self.plan.outputs(names)), strict=True)
        return [path if name in self._stale else ancient(path) for name, path in paths]

    @cached_property
    def _stale(self) -> set[str]:
        """The jobs whose outputs come from weights that are replaced, or about to be."""
        jobs = self.plan.jobs.values() if self.workflow.is_main_process else ()
        written = (
            job for job in jobs if not isinstance(job, TrainJob) and (self.folder / job.output).exists()
        )
        return {
            job.name
            for job in written
            if self._to_train & {*self.plan.trainings_behind(job)} or self._weights_at_start.is_stale(job)
        }

    def result_inputs(self, step: str) -> Callable[[Any], list[Any]]:
        """The inputs of a result with a fixed name, which is forced to rerun unless its stamp is current.

        A stamp among the rule's outputs would not do: Snakemake overlooks it when the result is the target.
        """

        def inputs(_: Any) -> list[Any]:
            self._spare_results()
            result = self.plan.results[step]
            retrained = result.inputs and self._to_train
            if not self.workflow.is_main_process or (
                not retrained and stamps.is_current(step, self._weights_at_start)
            ):
                return self._undated(result.inputs)
            if self.workflow.dag is not None:
                self.workflow.dag.forcefiles.update(self.workflow.get_rule(step).output)
            return [str(path) for path in self.plan.outputs(result.inputs)]

        return inputs

    def result(self, path: Path) -> Any:
        """An output that Snakemake does not delete before its job, since it may be a user's file."""
        return update(str(path))

    def _spare_results(self) -> None:
        """Nor after a failure, when it would put back a copy or, having none on a cluster, delete the file.

        A result is replaced whole or not at all, and counts only with its stamp, so nothing needs undoing.
        """
        if (persistence := self.workflow.persistence) is not None:
            persistence.backup_output = lambda _: None
            persistence.restore_output = Path.exists

    def log(self, step: str) -> str:
        """The key keeps it apart from anything that a user has in a folder named `work`."""
        return f"work/logs/{step}/{self.plan.results[step].key}.log"

    def benchmark(self, step: str) -> str:
        return f"work/benchmarks/{step}/{self.plan.results[step].key}.tsv"

    def indexed(self, folder: Path, ending: str, category: str) -> list[Any]:
        """The folder, marked so that Snakemake's own report shows the files that its index names."""
        if not self.workflow.is_main_process or not (self.folder / folder / "index.csv").is_file():
            return []
        with (self.folder / folder / "index.csv").open(encoding="utf-8") as index:
            names = "|".join(re.escape(row["name"]) for row in csv.DictReader(index))
        caption = f"workflow/captions/{folder.name}.rst"
        return [
            report(str(folder), patterns=[f"{{name,{names}}}.{ending}"], caption=caption, category=category)
        ]

    def _uses_gpu(self, work: Work) -> bool:
        return work in ("train", "infer") and self.launch.cluster.use_gpus

    def threads(self, work: Work) -> int:
        cluster = self.launch.cluster
        on_one_slot = self.place == "cluster" and cluster.scheduler == "sge" and not cluster.gpu_resources
        return 1 if on_one_slot and self._uses_gpu(work) else self.needs[work].threads

    def resources(self, work: Work, gpus: int = 1, *, short: bool = False) -> dict[str, Any]:
        """Time and memory grow with each attempt. `short` is for the rules whose jobs are grouped."""
        needs, cluster = self.needs[work], self.launch.cluster
        gpus, minutes = gpus if self._uses_gpu(work) else 0, self._minutes(work, short=short)
        resources = {
            "mem_mb": lambda _, attempt: needs.mem_mb * (1 + attempt) // 2,
            "runtime": lambda _, attempt: min(minutes * attempt, cluster.max_minutes),
            "gpu": gpus,
            "gpu_shares": (lambda w: gpus * self._shares(w.job)) if gpus and self.cards else None,
            "turn": 1 if short and self.place == "cluster" else None,
        }
        return {name: value for name, value in resources.items() if value is not None}

    def _shares(self, job: str) -> int:
        return shares_for(needed_mb(self.plan, self.plan.jobs[job]))

    @property
    def pixelcnn_gpus(self) -> int:
        cluster = self.launch.cluster
        if not self.cards and self.place != "cluster":
            return cluster.pixelcnn_gpus or 1
        wanted = cluster.gpus_for_pixelcnn(self.plan.study.preset)
        return min(wanted, self.cards or wanted)

    def _relabel(self) -> None:
        with _problems_listed():
            relabel(self.folder, self.plan)

    def claim_folder(self) -> None:
        self.claim = controller.claim(self.launch.study_file)
        self._relabel()

    def finish(self) -> None:
        """A run that succeeds leaves no label, and none of the results it was asked for, out of date."""
        self._relabel()  # An earlier launch's job may have finished a model meanwhile.
        asked, store = {job.rule.name for job in self.workflow.dag.jobs}, self._stored_weights()
        for step in self.plan.results:
            if step in asked and not stamps.is_current(step, store):
                print(f"Error: {step} is out of date although its jobs ran. Run again.", file=sys.stderr)
                raise SystemExit(1)
