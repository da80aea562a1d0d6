"""What the Snakefile asks about a launch: each rule's jobs, and their inputs."""

import csv
import os
import re
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from snakemake.io import ancient, report
from snakemake.ioflags import update
from snakemake.shell import shell

from stainshift.config.cluster import PLACE_VARIABLE, Place
from stainshift.core.errors import Problem, problems_listed
from stainshift.launch import controller, long_runs
from stainshift.launch.container.jobs import prepare_container, require_container
from stainshift.launch.events import notify
from stainshift.launch.freezing import (
    compile_code,
    demo_study,
    frozen_environment,
    frozen_launch,
    frozen_snakefile,
    launch_study,
    prepare_job_environment,
)
from stainshift.launch.remaining import Remaining
from stainshift.launch.resources import Resources
from stainshift.launch.snakemake_internals import Snakemake
from stainshift.plan.plan import Launch
from stainshift.store.model_labels import relabel
from stainshift.store.study_outputs import StudyOutputs

InputFunction = Callable[[Any], list[Any]]


def _place(snakemake: Snakemake) -> Place:
    options = dict(snakemake.config_options)
    inherited = "local" if snakemake.is_controller else os.environ.get(PLACE_VARIABLE, "local")
    place = options.pop("place", inherited)
    if (options and not snakemake.as_module) or place not in get_args(Place):
        raise Problem("Put settings into the study file, not --config: status and prune read only that.")
    return place


def _own_launch(snakemake: Snakemake) -> Launch:
    """Join the launch that started this Snakemake, or launch the study that `--configfile` names."""
    if len(snakemake.config_files) > 1:
        raise Problem("A study is one file. Give --configfile only once.")
    launch = frozen_launch() or launch_study(
        next(iter(snakemake.config_files), None) or demo_study(Path.cwd())
    )
    told_a_directory = snakemake.has_directory_option and snakemake.is_controller
    if told_a_directory and not Path.cwd().samefile(launch.study_file.parent):
        raise Problem("Outputs go beside the study file. Leave out --directory.")
    snakemake.start_cluster_jobs_on(frozen_snakefile(launch))
    return launch


def _launch_as_module(config: dict[str, Any]) -> Launch:
    if not isinstance(config.get("study"), str | Path):
        raise Problem('Name the study file in the module\'s config, as in `config: {"study": "study.yaml"}`.')
    study_file = Path(config["study"]).absolute()
    if study_file.parent.resolve() != Path.cwd().resolve():
        raise Problem(
            f"A study's outputs go beside its file, so run the workflow in {study_file.parent}. "
            f'Put `workdir: "{study_file.parent}"` before the module, and name {study_file.name} in it.'
        )
    launch = frozen_launch() or launch_study(study_file)
    if launch.study_file.resolve() != study_file.resolve():
        raise Problem(f"A workflow can hold one study, and this one has {launch.study_file} already.")
    return launch


class Rules:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._snakemake = snakemake = Snakemake(workflow)
        with problems_listed():
            place = _place(snakemake)
            self._launch = _launch_as_module(config) if snakemake.as_module else _own_launch(snakemake)
            self.needs = Resources(snakemake, self._launch, place)
            self.container = prepare_container(snakemake, self._launch)
        self.plan, self.folder = self._launch.plan, self._launch.study_file.parent
        self.environment = None if self.container else str(frozen_environment(self._launch))
        self._prepared = False
        self._again: set[str] = set()
        """The jobs and results that have to be made although their files may exist."""
        os.environ[PLACE_VARIABLE] = place
        shell.prefix(prepare_job_environment(self._launch))

    def _prepare(self) -> None:
        """Called while Snakemake builds its graph, which does not exist yet when the rules are read."""
        if self._prepared:
            return
        self._prepared, snakemake = True, self._snakemake
        with problems_listed():
            self.needs.prepare()
        # A result is replaced whole or not at all, and counts only with its record, so nothing needs undoing.
        snakemake.leave_updated_outputs_alone()
        if not snakemake.is_controller:
            return
        snakemake.ignore_changes_of_software()
        if snakemake.runs_jobs:
            with problems_listed():
                require_container(snakemake, self._launch, on_cluster=self.needs.on_cluster)
        if snakemake.as_module and snakemake.runs_jobs and not controller.is_running(self.folder):
            self.claim_folder()  # Snakemake does not call a module's `onstart`.
        snakemake.wake_only_for_news()
        self._again = self._remaining.to_make_again(snakemake.is_forced)
        snakemake.force(map(self._remaining.main_file, self._again))

    @cached_property
    def _remaining(self) -> Remaining:
        return Remaining(self._launch)

    def _inputs(self, reader: str, names: Iterable[str], rules: tuple[str, ...]) -> list[Any]:
        """Return the outputs of those of the jobs that belong to these rules.

        Their keys are in their paths, so their dates say nothing, and they are marked `ancient`. Not so for a
        reader that is made again: Snakemake would skip every job behind an ancient file, even a forced one.
        """
        self._prepare()
        jobs = (job for job in map(self.plan.jobs.__getitem__, names) if job.rule_name in rules)
        return [str(job.output) if reader in self._again else ancient(str(job.output)) for job in jobs]

    def outputs_of(self, *rules: str) -> InputFunction:
        """What a job reads of the outputs of these rules."""
        return lambda wildcards: self._inputs(wildcards.job, self.plan.jobs[wildcards.job].inputs, rules)

    def all_outputs_of(self, *rules: str, into: str) -> InputFunction:
        """What the rule `into` gathers of the outputs of these rules."""
        return lambda _: self._inputs(into, self.plan.results[into].inputs, rules)

    def unfinished(self, rule: str) -> str:
        """Return a pattern for the rule's jobs that may run. No rule makes the output of any other."""
        finished = set(self._launch.finished)
        names = [
            name for name, job in self.plan.jobs.items() if job.rule_name == rule and name not in finished
        ]
        return "|".join(map(re.escape, names)) or "(?!)"

    def targets(self) -> list[str]:
        """Return the models and whole slides that a full run makes, as far as their slides are here."""
        return list(map(str, self._launch.targets)) if self._snakemake.is_controller else []

    def result(self, path: Path | str) -> Any:
        """An output that Snakemake does not delete before its job, since it may be a user's file."""
        return update(str(path))

    def no_job_outputs(self, _: Any) -> list[Any]:
        """For the rules that read only results, so that a cluster job of theirs is prepared too."""
        self._prepare()
        return []

    def log(self, rule: str) -> str:
        """Return a result's log. The key keeps it apart from anything that a user has in `work/`."""
        return f"work/logs/{rule}/{self.plan.results[rule].key}.log"

    def benchmark(self, rule: str) -> str:
        return f"work/benchmarks/{rule}-{self.plan.results[rule].key}.tsv"

    def indexed(self, folder: Path, ending: str, category: str) -> list[Any]:
        """The folder, marked so that Snakemake's own report shows the files that its index names."""
        if not self._snakemake.is_controller or not (self.folder / folder / "index.csv").is_file():
            return []
        with (self.folder / folder / "index.csv").open(encoding="utf-8") as index:
            names = "|".join(re.escape(row["name"]) for row in csv.DictReader(index))
        caption = f"workflow/captions/{folder.name}.rst"
        return [
            report(str(folder), patterns=[f"{{name,{names}}}.{ending}"], caption=caption, category=category)
        ]

    def _relabel(self) -> None:
        with problems_listed():
            relabel(self.folder, self.plan)

    def refuse_long_run(self) -> None:
        """End a run that would take over a week, if `stainshift run` has started it without `--yes`."""
        if long_runs.ASK_VARIABLE not in os.environ:
            return
        outputs, needs = self._snakemake.outputs_to_make(), self.needs
        work = long_runs.Work(
            jobs=tuple(name for name, job in self.plan.jobs.items() if str(job.output) in outputs),
            on_cluster=needs.on_cluster,
            at_once=needs.trainings_at_once,
            threads=min(needs.needs["train"].threads, os.cpu_count() or 1),
        )
        if objection := long_runs.objection(self._launch, work):
            notify(f"Error: {objection}", "refused")
            raise SystemExit(2)

    def claim_folder(self) -> None:
        self._claim = controller.claim(self._launch.study_file)
        self._relabel()
        compile_code(self._launch)

    def finish(self) -> None:
        """A run that succeeds leaves no label, and none of the results that it wrote, out of date."""
        self._relabel()  # An earlier launch's job may have finished a model meanwhile.
        outputs = StudyOutputs(self.folder, self.plan)
        for rule, stale in outputs.stale_results().items():
            if outputs.output(rule).record != self._remaining.outputs.output(rule).record:
                print(f"Error: {rule} is out of date, since {stale.reason}. Run again.", file=sys.stderr)
                raise SystemExit(1)
