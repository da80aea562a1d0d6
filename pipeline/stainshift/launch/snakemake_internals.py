"""All that stainshift uses of Snakemake beyond its documented language. `pyproject.toml` pins the version."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from snakemake.common import NOTHING_TO_BE_DONE_MSG
from snakemake.logging import logger
from snakemake.sourcecache import LocalSourceFile
from snakemake_interface_logger_plugins.common import LogEvent

from stainshift.launch import events


class _JobEvents(logging.Handler):
    """Records what Snakemake logs about its jobs. The rule `all` does no work, and is left out."""

    def __init__(self, workflow: Any) -> None:
        super().__init__()
        self._workflow = workflow
        self._names: dict[int, str] = {}

    def _record(self, kind: events.Kind, number: int, text: str = "") -> None:
        if number in self._names:
            events.record(kind, [self._names[number]], text)

    def emit(self, record: logging.LogRecord) -> None:
        told, dag = vars(record), self._workflow.dag
        match told.get("event"):
            case LogEvent.RUN_INFO:
                jobs = (job for job in dag.needrun_jobs() if job.output)
                self._names = {dag.jobid(job): job.wildcards.get("job") or job.rule.name for job in jobs}
                events.record("planned", list(self._names.values()))
            case LogEvent.JOB_INFO:
                self._record("started", told["jobid"])
            case LogEvent.JOB_FINISHED:
                self._record("finished", told["job_id"])
            case LogEvent.JOB_ERROR:
                self._record("failed", told["jobid"], *told["log"][:1])
            case None if record.msg == NOTHING_TO_BE_DONE_MSG:
                events.record("planned", [])


class Snakemake:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.as_module: bool = not workflow.modifier.is_main_snakefile()
        self.is_controller: bool = workflow.is_main_process
        """False in the Snakemake that a cluster job starts."""
        self.config_files = [Path(path) for path in workflow.config_settings.configfiles]
        self.config_options = dict(workflow.config_settings.config)
        self.has_directory_option = workflow.overwrite_workdir is not None

    @property
    def runs_jobs(self) -> bool:
        """Known only once the graph is being built. False in a dry run, and for `--dag` and its like."""
        return self._workflow.executor_plugin is not None and not self._workflow.dryrun

    def record_job_events(self) -> None:
        logger.addHandler(_JobEvents(self._workflow))

    def limit_resource(self, name: str, amount: int) -> None:
        """Unless the user has."""
        if name not in self._workflow.global_resources:
            self._workflow.register_resource(name, amount)

    def start_cluster_jobs_on(self, snakefile: Path) -> None:
        """A cluster job starts Snakemake again, on the first file that this one has included."""
        included = self._workflow._included
        included.setdefault(str(snakefile), LocalSourceFile(str(snakefile)))
        included.move_to_end(str(snakefile), last=False)

    def join_groups(self, sizes: Mapping[str, int]) -> None:
        """Snakemake joins only connected jobs of a group, unless it is told how many others may join them."""
        settings = self._workflow.group_settings
        settings.group_components = {**sizes, **settings.group_components}

    def force(self, outputs: Iterable[Path]) -> None:
        """As `--forcerun` does. Snakemake's own triggers rest on dates, and on records that may be gone."""
        if self._workflow.dag is not None:
            self._workflow.dag.forcefiles.update(map(str, outputs))

    def is_forced(self, output: Path) -> bool:
        """Return whether the user has forced this file or its rule, as with `--forcerun` or `--forceall`."""
        dag = self._workflow.dag
        return dag is not None and (
            str(output) in dag.forcefiles or any(rule.is_producer(str(output)) for rule in dag.forcerules)
        )

    def leave_updated_outputs_alone(self) -> None:
        """After a failure, Snakemake would restore an `update()` output or, on a cluster, delete it."""
        if (persistence := self._workflow.persistence) is not None:
            persistence.backup_output = lambda _: None
            persistence.restore_output = Path.exists

    def requested_rules(self) -> set[str]:
        return {job.rule.name for job in self._workflow.dag.jobs}
