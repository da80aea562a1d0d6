"""All that stainshift uses of Snakemake beyond what that documents, each part with the guarantee it serves.

The launcher could do without: options would serve it. They are here because plain `snakemake`, and a workflow
that has ours as a module, must be as safe, and a Snakefile has no documented way to read or set options.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from snakemake.sourcecache import LocalSourceFile
from snakemake_interface_common.exceptions import WorkflowError


def slurm_executor_objects_to(arguments: str) -> str | None:
    """Return why Snakemake's Slurm executor would refuse these as `slurm_extra`, before it fails each job."""
    from snakemake_executor_plugin_slurm.validation import validate_slurm_extra  # An optional package.

    try:
        validate_slurm_extra(SimpleNamespace(resources=SimpleNamespace(slurm_extra=f"{arguments} ")))
    except WorkflowError as error:
        return str(error).partition(". ")[0]
    return None


def _evaluated(resource: Any, wildcards: Any, context: Mapping[str, Any]) -> Any:
    """Return the value for one job of a resource from a profile, in either form in which Snakemake has it."""
    if hasattr(resource, "evaluate"):
        return resource.evaluate(wildcards, **context).value
    value = getattr(resource, "value", resource)
    if callable(value):
        return value(wildcards, *(context[name] for name in ("input", "attempt", "threads", "rulename")))
    return value


class Snakemake:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.as_module: bool = workflow.modifier.base_snakefile is not None
        self.is_controller: bool = workflow.is_main_process
        """False in the Snakemake that a cluster job starts."""
        self.config_files = [Path(path) for path in workflow.config_settings.configfiles]
        self.config_options = dict(workflow.config_settings.config)
        self.has_directory_option = workflow.overwrite_workdir is not None
        self.uses_apptainer = "APPTAINER" in {m.name for m in workflow.deployment_settings.deployment_method}
        self.apptainer_arguments: str = workflow.deployment_settings.apptainer_args or ""

    @property
    def runs_jobs(self) -> bool:
        """Known only once the graph is being built. False in a dry run, and for `--dag` and its like."""
        return self._workflow.executor_plugin is not None and not self._workflow.dryrun

    @property
    def remote_executor(self) -> str | None:
        """The name of the executor, if it sends jobs elsewhere. Known only once the graph is being built.

        A dry run hides the name, and leaves only a trace of its being remote. It is then `dryrun`.
        """
        plugin = self._workflow.executor_plugin
        if plugin is None:
            return None
        if self._workflow.dryrun:
            return "dryrun" if self._workflow.execution_settings.use_threads else None
        return plugin.name if plugin.common_settings.non_local_exec else None

    def executor_setting(self, name: str) -> Any:
        """Return the option `--EXECUTOR-NAME`, or None if the executor has none such."""
        return getattr(self._workflow.executor_settings, name, None)

    @property
    def default_resources(self) -> Mapping[str, Any]:
        """The `default-resources` of the profile or the command line, by their names."""
        defaults = self._workflow.resource_settings.default_resources
        return getattr(defaults, "parsed", defaults) or {}

    @property
    def set_resources(self) -> Mapping[str, Mapping[str, Any]]:
        """The `set-resources` of the profile or the command line, by their rules and names."""
        return self._workflow.resource_settings.overwrite_resources

    def stated_default(self, name: str) -> str:
        """Return a default resource as it was written, or an empty string."""
        defaults = self._workflow.resource_settings.default_resources
        return dict(argument.split("=", 1) for argument in (defaults.args if defaults else ())).get(name, "")

    def default_resource(self, name: str, wildcards: Any, context: Mapping[str, Any]) -> Any:
        """Return the default that a job would get if its rule did not state this resource."""
        return _evaluated(self.default_resources.get(name), wildcards, context)

    def set_resource(self, name: str, wildcards: Any, context: Mapping[str, Any]) -> Any:
        """Return what `set-resources` gives a job in place of its rule's resource, or None."""
        return _evaluated(self.set_resources.get(context["rulename"], {}).get(name), wildcards, context)

    def retry_by_default(self, times: int) -> None:
        """Let a training go on after its time limit. A rule's `retries` would also apply within each job."""
        settings = self._workflow.execution_settings
        settings.retries = settings.retries or times

    def limit_resource(self, name: str, amount: int) -> None:
        """Keep jobs from overfilling a GPU or a submission, unless the user has set that limit."""
        if name not in self._workflow.global_resources:
            self._workflow.register_resource(name, amount)

    def start_cluster_jobs_on(self, snakefile: Path) -> None:
        """Give queued jobs the frozen rules. They start Snakemake on the first file that was included."""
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

    def ignore_changes_of_software(self) -> None:
        """Keep a move into a container, or out of one, from making anything again."""
        if (settings := self._workflow.dag_settings) is not None and not self.as_module:
            settings.rerun_triggers = frozenset(
                t for t in settings.rerun_triggers if t.name != "SOFTWARE_ENV"
            )

    def wake_only_for_news(self) -> None:
        """Keep the controller idle while jobs run, by lifting the default limit of 100 jobs a second.

        Under any such limit, each job that ends leaves a timer that weighs all waiting jobs every second. No
        option lifts it, and no study reaches it. A limit that the user has set stays.
        """
        settings = self._workflow.scheduling_settings
        limit = settings and settings.max_jobs_per_timespan
        if limit and (limit.max_jobs, limit.timespan) == (100, 1) and not self.as_module:
            settings.max_jobs_per_timespan = None

    def is_forced(self, output: Path) -> bool:
        """Return whether the user has forced this file or its rule, as with `--forcerun` or `--forceall`."""
        dag = self._workflow.dag
        return dag is not None and (
            str(output) in dag.forcefiles or any(rule.is_producer(str(output)) for rule in dag.forcerules)
        )

    def outputs_to_make(self) -> set[str]:
        """Return the outputs of the jobs that are about to run, so that only those count as work ahead."""
        return {str(output) for job in self._workflow.dag.needrun_jobs() for output in job.output}

    @property
    def most_at_once(self) -> int:
        """The jobs that may be in a cluster's queue, or else the cores of this machine that jobs may use."""
        settings = self._workflow.resource_settings
        return (settings.nodes if self.remote_executor else settings.cores) or 1

    def leave_updated_outputs_alone(self) -> None:
        """Spare the user's files. After a failure, Snakemake would restore or delete an `update()` output."""
        if (persistence := self._workflow.persistence) is not None:
            for method, stand_in in {"backup_output": lambda _: None, "restore_output": Path.exists}.items():
                getattr(persistence, method)  # A Snakemake without it must fail here, before any job.
                setattr(persistence, method, stand_in)
