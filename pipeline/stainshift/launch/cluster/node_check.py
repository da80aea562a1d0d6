"""What the tiny jobs of `stainshift check --profile` find out on their nodes.

python -m stainshift.launch.cluster.node_check FOLDER cpu|gpu
"""

import importlib
import os
import socket
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from stainshift.core import locks
from stainshift.core.errors import Problem
from stainshift.core.files import write_text
from stainshift.core.records import Frozen
from stainshift.launch.container.apptainer import restart_in_container
from stainshift.launch.gpus import cluster_gpus

HELD_LOCK = "held.lock"
SLIDE_LIST = "slides.txt"
JOB_MODULES = (
    "stainshift.steps.cut_patches",
    "stainshift.steps.train",
    "stainshift.report.figures.all_figures",
    "snakemake",
)


class NodeReport(Frozen):
    host: str
    faults: dict[str, str | None]
    """For each thing that was tried, what went wrong, or None if it works."""
    placed: dict[str, str] = {}
    """The partition, account and qos that Slurm has given the job."""
    device: str | None = None
    tflops: float | None = None


def _installation(_folder: Path) -> None:
    for module in JOB_MODULES:
        importlib.import_module(module)


def _locks(folder: Path) -> None:
    if not locks.is_locked(folder / HELD_LOCK):
        raise Problem(
            "This node does not see the login node's locks, so `status` and `prune` cannot tell what it is "
            "training. Ask for locks across nodes: on Lustre, the mount option `flock`, not `localflock`."
        )


def _slides(folder: Path) -> None:
    for path in (folder / SLIDE_LIST).read_text("utf-8").splitlines():
        with Path(path).open("rb") as slide:
            slide.read(1)


def _fault(trial: Callable[[], object]) -> str | None:
    try:
        trial()
    except Exception as error:
        return str(error) if isinstance(error, Problem) else f"{type(error).__name__}: {error}"
    return None


def check_node(folder: Path, *, with_gpu: bool) -> NodeReport:
    trials = {"installation": _installation, "locks": _locks, "slides": _slides}
    faults = {name: _fault(partial(trial, folder)) for name, trial in trials.items()}
    gpu: dict[str, object] = {}

    def time_the_gpu() -> None:
        from stainshift.launch.cost.rates import measured_rate
        from stainshift.training.devices import choose_device, device_name

        with cluster_gpus(1):
            device = choose_device(gpu_required=True)
            gpu.update(device=device_name(device), tflops=measured_rate(device) / 1e12)

    if with_gpu:
        faults["GPU"] = _fault(time_the_gpu)
    variables = {name: f"SLURM_JOB_{name.upper()}" for name in ("partition", "account", "qos")}
    placed = {name: os.environ[variable] for name, variable in variables.items() if os.environ.get(variable)}
    return NodeReport.model_validate(
        {"host": socket.gethostname(), "faults": faults, "placed": placed, **gpu}
    )


if __name__ == "__main__":
    folder, kind = Path(sys.argv[1]), sys.argv[2]
    restart_in_container(folder.parent)
    write_text(folder / f"{kind}.json", check_node(folder, with_gpu=kind == "gpu").model_dump_json())
