"""The command that asks each scheduler for what a job needs, in the words of `cluster.yaml`."""

import math
import shlex
from dataclasses import dataclass
from pathlib import Path

from stainshift.config.cluster import Cluster, Scheduler

WARNING_SECONDS = 120
"""A training gets SIGTERM this long before its time limit, to write a checkpoint."""


@dataclass(frozen=True)
class Request:
    name: str
    threads: int
    mem_mb: int
    minutes: int
    gpus: int
    is_training: bool = False

    @property
    def warned(self) -> bool:
        """Whether the job gets SIGTERM before its time limit. A very short one would then not train."""
        return self.is_training and self.minutes * 60 > 4 * WARNING_SECONDS


def _slurm_resources(cluster: Cluster, request: Request) -> str:
    line = "--nodes=1 --ntasks=1 --cpus-per-task={threads} --mem={mem_mb}M --time={minutes}"
    if request.gpus:
        line += " --gres=gpu:" if cluster.use_gres else " --gpus="
        line += "{gpu_model}:{gpus}" if cluster.gpu_model else "{gpus}"
    return line


def _pbs_resources(cluster: Cluster, request: Request) -> str:
    chunk = "select=1:ncpus={threads}:mem={mem_mb}mb"
    if request.gpus:
        chunk += ":ngpus={gpus}" + (":gpu_type={gpu_model}" if cluster.gpu_model else "")
    return f"-l {chunk} -l walltime={{walltime}}"


def _sge_resources(cluster: Cluster, request: Request) -> str:
    """SGE multiplies what a job consumes by its slots, so a job with GPUs takes only one."""
    if request.gpus:
        model = ",gpu_type={gpu_model}" if cluster.gpu_model else ""
        return "-l h_rt={walltime},mem_free={mem_mb}M,gpu={gpus}" + model
    slots = " -pe smp {threads}" if request.threads > 1 else ""
    return "-l h_rt={walltime},mem_free={mem_mb_per_thread}M" + slots


def _lsf_resources(cluster: Cluster, request: Request) -> str:
    line = "-n {threads} -W {minutes} -R 'span[hosts=1] rusage[mem={mem_mb}MB]'"
    if request.gpus:
        line += " -gpu num={gpus}" + (":gmodel={gpu_model}" if cluster.gpu_model else "")
        line += ":j_exclusive=yes"  # By default, LSF gives one GPU to several jobs.
    return line


USUAL_RESOURCES = {
    "slurm": _slurm_resources,
    "pbs": _pbs_resources,
    "sge": _sge_resources,
    "lsf": _lsf_resources,
}
PROGRAMS = {
    "slurm": ["sbatch", "--parsable", "--export=ALL", "--open-mode=append"],
    "pbs": ["qsub", "-V", "-j", "oe", "-S", "/bin/sh"],
    "sge": ["qsub", "-V", "-terse", "-j", "y", "-S", "/bin/sh"],
    "lsf": ["bsub"],
}
OPTIONS = {
    "slurm": {
        "name": "--job-name",
        "account": "--account",
        "partition": "--partition",
        "qos": "--qos",
        "constraint": "--constraint",
    },
    "pbs": {"name": "-N", "account": "-A", "partition": "-q"},
    "sge": {"name": "-N", "account": "-P", "partition": "-q"},
    "lsf": {"name": "-J", "account": "-P", "partition": "-q"},
}


def submit_command(scheduler: Scheduler, cluster: Cluster, request: Request, log: Path) -> list[str]:
    """The command that submits a job. It reads the job's script from standard input."""
    queue = cluster.queue(with_gpus=bool(request.gpus))
    values = {
        "threads": request.threads,
        "mem_mb": request.mem_mb,
        "mem_mb_per_thread": math.ceil(request.mem_mb / request.threads),
        "minutes": request.minutes,
        "walltime": f"{request.minutes // 60}:{request.minutes % 60:02d}:00",
        "gpus": request.gpus,
        "gpu_model": cluster.gpu_model,
    }
    resources = queue.resources or USUAL_RESOURCES[scheduler](cluster, request)
    command = [*PROGRAMS[scheduler], *shlex.split(resources.format_map(values))]
    stated = {"name": request.name, "account": cluster.account, **queue._asdict()}
    for key, option in OPTIONS[scheduler].items():
        if stated[key]:
            command += [f"{option}={stated[key]}"] if scheduler == "slurm" else [option, stated[key]]
    command += [*queue.arguments, "-o", str(log)]
    if scheduler == "slurm" and request.warned:  # The last such option counts. B: is the job's script.
        command.append(f"--signal=B:TERM@{WARNING_SECONDS}")
    return command
