"""Making `cluster.yaml` count under the executor that a site's profile names, or saying which keys cannot.

Our own profiles read that file as they submit. Snakemake's Slurm executor is told through resources.
"""

import math
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from stainshift.config.cluster import CLUSTER_FILE, Cluster
from stainshift.core.errors import Problem
from stainshift.core.wording import listed
from stainshift.launch.cluster import queues
from stainshift.launch.cluster.submit_commands import WARNING_SECONDS, Request
from stainshift.launch.snakemake_internals import Snakemake, slurm_executor_objects_to

Kind = Literal["local", "ours", "slurm", "other"]
OUR_SUBMIT_MODULE = "stainshift.launch.cluster.submit"
SLURM_EXECUTORS = "slurm", "slurm-jobstep"
"""The second starts a job's one step inside its allocation."""
PLAIN_GPU_MODEL = re.compile(r"[\w.]+")
"""The names that the Slurm executor takes as `gpu_model` or in `gres`."""
OUR_WAY = "or use stainshift's own profile, with `stainshift run --profile slurm`"
NOT_UNDER_SLURM = {
    "setup": "Run those lines in your shell before you start, since the jobs inherit its environment",
    "cpu_resources": "Take it out",
    "gpu_resources": "Take it out",
    "scheduler": "Take it out",
}
"""The keys that the Slurm executor has no means for, each with its remedy."""


def slurm_resources(cluster: Cluster, request: Request, default: Callable[[str], Any]) -> dict[str, Any]:
    """Return the resources by which the Slurm executor places a job.

    `default` gives a resource's default in the site's profile, which holds where `cluster.yaml` is silent.
    """
    queue = cluster.queue(with_gpus=bool(request.gpus))
    stated = {
        "slurm_account": cluster.account,
        "slurm_partition": queue.partition,
        "qos": queue.qos,
        "constraint": queue.constraint,
    }
    resources = {name: value or default(name) for name, value in stated.items()}
    resources |= {"nodes": 1, "gpu": request.gpus, "gpu_model": None, "gres": default("gres")}
    # The executor prefers these two to a rule's memory and threads. A negative count leaves the option out.
    if default("mem_mb_per_cpu"):
        resources["mem_mb_per_cpu"] = math.ceil(request.mem_mb / request.threads)
    if cores := default("cpus_per_task"):
        resources["cpus_per_task"] = cores if cores < 0 else request.threads
    arguments = list(queue.arguments)
    if request.gpus:
        model = cluster.gpu_model or default("gpu_model")
        gpus = f"{model}:{request.gpus}" if model else str(request.gpus)
        # With a count in `gpu`, the executor would ask for the GPUs a second time.
        if cluster.use_gres:
            resources |= {"gpu": 0, "gres": f"gpu:{gpus}"}
        elif model and not PLAIN_GPU_MODEL.fullmatch(model):
            resources["gpu"] = 0
            arguments.append(f"--gpus-per-node={gpus}")
        else:
            resources["gpu_model"] = model
    if request.warned:  # The last such option counts. Without `B:`, it goes to the step's processes.
        arguments.append(f"--signal=TERM@{WARNING_SECONDS}")
    resources["slurm_extra"] = f"{default('slurm_extra') or ''} {shlex.join(arguments)}".strip() or None
    return resources


class Executor:
    """The executor of a running Snakemake. It counts as local until the graph is being built."""

    def __init__(self, snakemake: Snakemake, cluster: Cluster, *, has_our_profile: bool) -> None:
        self._snakemake, self._cluster, self._has_our_profile = snakemake, cluster, has_our_profile

    @property
    def kind(self) -> Kind:
        name = self._snakemake.remote_executor
        if name is None:
            return "local"
        if name == "dryrun":  # It shows the resources for the one other executor that gets any.
            return "ours" if self._has_our_profile else "slurm"
        if OUR_SUBMIT_MODULE in (self._snakemake.executor_setting("submit_cmd") or ""):
            return "ours"
        return "slurm" if name in SLURM_EXECUTORS else "other"

    def refuse_what_it_would_ignore(self, rules: dict[str, Request]) -> None:
        """Raise a `Problem` for each setting that would be lost. `rules` has a request of each rule."""
        problems: list[str] = []
        if self.kind == "other" and (keys := self._cluster.submission_keys):
            problems.append(
                f"{CLUSTER_FILE} sets {listed(keys)}, which the profile's executor, "
                f"{self._snakemake.remote_executor}, would ignore. Say the same in that profile and take it "
                f"out of {CLUSTER_FILE}, {OUR_WAY} or `generic`."
            )
        elif self.kind == "slurm":
            problems += [*self._lost_keys(), *self._conflicts(rules)]
            if self._snakemake.remote_executor == "slurm":
                problems += self._faults_of_submission()
        if problems:
            raise Problem(*problems)

    def _lost_keys(self) -> Iterator[str]:
        cluster = self._cluster
        for key, remedy in NOT_UNDER_SLURM.items():
            if getattr(cluster, key):
                yield f"{CLUSTER_FILE}: `{key}` has no effect under a site's profile. {remedy}, {OUR_WAY}."
        if cluster.use_gres and cluster.gpu_model and not PLAIN_GPU_MODEL.fullmatch(cluster.gpu_model):
            yield (
                f"{CLUSTER_FILE}: with `use_gres`, Snakemake's Slurm executor refuses the `gpu_model` "
                f"{cluster.gpu_model}. Take out either key, {OUR_WAY}."
            )

    def _conflicts(self, rules: dict[str, Request]) -> Iterator[str]:
        """Yield the settings of the profile that would displace ours."""
        snakemake, cluster = self._snakemake, self._cluster
        gres = snakemake.stated_default("gres")
        if "gpu" in gres or (gres and cluster.use_gres):
            yield (
                f"The profile's default resource gres={gres} would take the place of the GPUs that each job "
                f"needs. Take it out. If your site wants --gres, put `use_gres: true` into {CLUSTER_FILE}."
            )
        for name, resources in snakemake.set_resources.items():
            requests = [request for rule, request in rules.items() if name.endswith(rule)]
            if "slurm_extra" in resources and requests:
                ours = slurm_resources(cluster, requests[0], lambda _: None)["slurm_extra"]
                if ours:
                    yield (
                        f"set-resources gives {name} a `slurm_extra`, which would replace `{ours}`. "
                        f"Move it to cpu_arguments or gpu_arguments in {CLUSTER_FILE}."
                    )

    def _faults_of_submission(self) -> Iterator[str]:
        snakemake, cluster = self._snakemake, self._cluster
        for kind in ("cpu", "gpu"):
            queue = cluster.queue(with_gpus=kind == "gpu")
            if queues.clusters_in(queue.arguments):
                yield (
                    f"{CLUSTER_FILE}: `{kind}_arguments` names a cluster, of which the Slurm executor "
                    f"would not know. Make it the profile's default resource `clusters`, {OUR_WAY}."
                )
            elif objection := slurm_executor_objects_to(shlex.join(queue.arguments)):
                yield (
                    f"{CLUSTER_FILE}: Snakemake's Slurm executor refuses `{kind}_arguments`. {objection}. "
                    f"Take that out, {OUR_WAY}."
                )
            if queue.qos and snakemake.executor_setting("qos") not in (None, queue.qos):
                yield f"{CLUSTER_FILE}: the profile's slurm-qos would override `{kind}_qos`. Take one out."
        command = snakemake.executor_setting("status_command")
        if command is None:
            yield "There is no Slurm here. Start the study on a login node."
        elif command == "sacct" and _lacks_accounting():
            yield (
                "This Slurm has no accounting, so the executor would wait for ever for a reply from sacct. "
                "Put `slurm-status-command: squeue` into the profile."
            )

    def resources(self, request_of: Callable[[Any, int], Request]) -> dict[str, Callable[..., Any]]:
        """Return the resources that place a rule's jobs, whose requests follow from wildcards and attempt.

        A rule states them before the executor is known. Under any but Slurm's, the defaults hold.
        """
        snakemake, cluster = self._snakemake, self._cluster

        def value(name: str, wildcards: Any, **context: Any) -> Any:
            default = partial(snakemake.default_resource, wildcards=wildcards, context=context)
            if self.kind != "slurm":
                return request_of(wildcards, context["attempt"]).gpus if name == "gpu" else default(name)
            request = request_of(wildcards, context["attempt"])
            given = {
                field: snakemake.set_resource(resource, wildcards, context)
                for field, resource in (("minutes", "runtime"), ("mem_mb", "mem_mb"))
            }
            numbers: dict[str, Any] = {field: n for field, n in given.items() if isinstance(n, int)}
            request = replace(request, threads=context["threads"], **numbers)
            return slurm_resources(cluster, request, default).get(name)

        def function_for(name: str) -> Callable[..., Any]:
            return lambda wildcards, **context: value(name, wildcards, **context)

        return {name: function_for(name) for name in self._resource_names()}

    def _resource_names(self) -> list[str]:
        """Return only those that any job may get, since each slows the building of a large graph."""
        training = Request("", threads=1, mem_mb=1, minutes=10**6, gpus=1, is_training=True)
        names = {"gpu_model", "mem_mb_per_cpu", "cpus_per_task"} & set(self._snakemake.default_resources)
        for request in (training, replace(training, gpus=0)):
            resources = slurm_resources(self._cluster, request, lambda _: None)
            names |= {name for name, value in resources.items() if value is not None}
        return sorted(names)


def _lacks_accounting() -> bool:
    return "accounting storage is disabled" in queues.call(["sacct", "--noheader", "--name=stainshift"])[1]
