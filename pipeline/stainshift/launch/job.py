"""`python -m stainshift.launch.job OUTPUT [GPUS]` makes an output of the frozen plan."""

import atexit
import errno
import gc
import importlib
import logging
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from stainshift.config.cluster import PLACE_VARIABLE, Place
from stainshift.core.errors import NeedsNewProcess, Paused, Problem
from stainshift.core.garbage import importing
from stainshift.core.result_files import RESULTS
from stainshift.launch.gpus import cluster_gpus, own_gpus
from stainshift.plan.frozen_plan import read_launch
from stainshift.plan.gpu_memory import needed_mb
from stainshift.plan.jobs import Job, TrainJob
from stainshift.plan.plan import PLAN_VARIABLE, Plan
from stainshift.steps.support.context import Context
from stainshift.store import model_owners, superseded
from stainshift.store.model_labels import located
from stainshift.store.models import StoredModel
from stainshift.store.study_outputs import StudyOutputs


def _prepare_training(outputs: StudyOutputs, job: TrainJob) -> None:
    superseded.make_way(outputs, job)
    stored = outputs.stored(job.name)
    if not stored.finished:
        model_owners.note_training(outputs.folder, stored)
    model_owners.announce_use_of(outputs.folder, stored)


@cache
def _imported(module: str) -> ModuleType:
    with importing():
        return importlib.import_module(module)


def _run_step(context: Context, job: Job) -> dict[str, Any] | None:
    """Return the details that the step wants in its output's record."""
    step = _imported(job.step_module)  # Takes seconds, so before the GPU.
    on_cluster = context.place == "cluster"
    with cluster_gpus(context.gpus) if on_cluster else own_gpus(context.gpus, needed_mb(context.plan, job)):
        if job.work == "train":
            _imported("torch._dynamo")  # Every optimiser imports it. It may look at the GPUs, so after them.
        return step.run(context, job)


def run(context: Context, name: str) -> None:
    plan, outputs = context.plan, StudyOutputs(Path(), context.plan)
    job = plan.jobs.get(name)
    if isinstance(job, TrainJob):
        _prepare_training(outputs, job)
        _run_step(context, job)
        return
    with outputs.output(name).writing(outputs.sources(name)) as details:
        if job:
            details |= _run_step(context, job) or {}
        else:
            _imported(f"stainshift.steps.{name}").run(context, plan.results[name])


def record_failure(context: Context, name: str, message: str) -> None:
    """Let `stainshift status` and the launcher tell a failed training from an interrupted one."""
    if isinstance(context.plan.jobs.get(name), TrainJob):
        stored = StoredModel(context.plan.model_folder(name))
        with suppress(OSError):
            stored.record(stored.progress().model_copy(update={"error": message}))


def _maker_of(output: Path, plan: Plan) -> str:
    """Return the name of the job or result that writes this file."""
    results = (rule for rule in plan.results if output in RESULTS.fixed_files_of(rule))
    return next(results, output.stem)


def main(output: str, gpus: str = "0") -> int:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("stainshift").setLevel(logging.INFO)
    launch = read_launch(Path(os.environ[PLAN_VARIABLE]))
    launch = launch.model_copy(update={"plan": located(Path(), launch.plan)})
    context = Context(launch, cast(Place, os.environ.get(PLACE_VARIABLE, "local")), int(gpus))
    name = _maker_of(Path(output), launch.plan)
    environment = dict(os.environ)
    try:
        run(context, name)
    except NeedsNewProcess as reason:
        print(reason, file=sys.stderr, flush=True)
        # The process keeps its id and its log, so Snakemake and the scheduler still see one job.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
    except Paused as pause:
        print(pause, file=sys.stderr)
        return os.EX_TEMPFAIL
    except Exception as error:
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        message = f"The disk is full ({error}). Free some space and run again." if full else str(error)
        record_failure(context, name, message)
        if not (full or isinstance(error, Problem)):
            raise
        print(f"Error: {message}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    atexit.register(gc.freeze)  # Spares a last search through the modules that the step has loaded since.
    sys.exit(main(*sys.argv[1:]))
