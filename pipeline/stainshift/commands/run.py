"""`stainshift run`: starting Snakemake on a frozen plan, and again while interrupted trainings advance."""

import math
import shlex
import signal
import socket
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

from stainshift import BUNDLED
from stainshift.core.errors import Problem
from stainshift.core.result_files import RESULTS
from stainshift.launch import controller
from stainshift.launch.freezing import demo_study, frozen_snakefile, launch_study, prepare_job_environment
from stainshift.plan.jobs import TrainJob
from stainshift.plan.plan import Launch
from stainshift.store import lineage
from stainshift.store.relabelling import located, relabel
from stainshift.store.weights_used import StoredWeights

LOOK_ONLY = {
    "-n",
    "--dry-run",
    "--dryrun",
    "-np",
    "-nq",
    "--unlock",
    "--summary",
    "--dag",
    "--rulegraph",
    "--report",
}
JOB_LIMITS = "--profile", "--cores", "--jobs", "-c", "-j", "--executor"
PROFILE_OPTIONS = {"--profile", "--workflow-profile"}


def _profile_path(name: str) -> str:
    """The user's own profile of this name, else the bundled one, else the name for Snakemake to look up."""
    if Path(name).exists():
        return str(Path(name).absolute())
    bundled = BUNDLED / "profiles" / name / "profile.yaml"
    return str(bundled) if bundled.is_file() else name


def split_arguments(arguments: list[str]) -> tuple[Path | None, list[str]]:
    """The study file, and Snakemake's options with the names of our profiles turned into paths."""
    study_file, options = None, []
    words = []
    for argument in arguments:
        words += argument.split("=", 1) if argument.startswith("--profile=") else [argument]
    for before, word in pairwise(["", *words]):
        if before in PROFILE_OPTIONS:
            options.append(_profile_path(word))
        elif study_file is None and word.lower().endswith((".yaml", ".yml")):
            study_file = Path(word)
        elif word not in ("--configfile", "--configfiles"):
            options.append(word)
    return study_file, options


def _command(launch: Launch, options: list[str]) -> list[str]:
    command = [sys.executable, "-P", "-m", "snakemake"]
    if not any(option.startswith(JOB_LIMITS) for option in options):
        command += ["--cores", "all"]
    command += ["--snakefile", str(frozen_snakefile(launch)), "--directory", str(launch.study_file.parent)]
    command += ["--scheduler", "greedy", "--rerun-incomplete", "--show-failed-logs", "--keep-going"]
    return command + options


def _clear_dead_lock(launch: Launch) -> None:
    study_file, folder = launch.study_file, launch.study_file.parent
    host, process = controller.last_controller(folder) or (socket.gethostname(), "?")
    if controller.is_running(folder):
        raise Problem(
            f"This study is running already, as process {process} on {host}. Wait for it or stop it."
        )
    if not controller.is_locked(folder):
        return
    if host != socket.gethostname():  # Some shared file systems keep their locks to each host.
        raise Problem(
            f"This study was last run as process {process} on {host}, and is still locked. If it is "
            f"gone, run `stainshift run {shlex.quote(str(study_file))} --unlock`, then this command again."
        )
    print("The last run was killed. Going on from where it stopped; its jobs may finish undisturbed.")
    subprocess.run(_command(launch, ["--unlock", "--quiet"]), check=True)


def _saved_steps(launch: Launch) -> dict[str, float]:
    """How far each training without a receipt has got, except those that stopped with an error of their own.

    A job that is ended just as it finishes, as by a time limit, leaves a whole model and no receipt.
    """
    folder, plan = launch.study_file.parent, launch.plan
    jobs = [job for job in plan.all_of(TrainJob) if not (folder / job.output).exists()]
    store = StoredWeights(folder, located(folder, plan))
    outdated = lineage.outdated(store)
    models = {job.name: store.stored(job.name) for job in jobs if job.name not in outdated}
    return {
        name: math.inf if model.finished else max(model.checkpoint_steps(), default=0)
        for name, model in models.items()
        if model.finished or model.progress().error is None
    }


def _snakemake(command: list[str]) -> tuple[int, bool]:
    """Run Snakemake. Returns its exit status, and whether the user asked it to stop."""
    stopped = False
    with subprocess.Popen(command) as process:

        def stop(number: int, _: object) -> None:
            nonlocal stopped
            stopped = True
            if number != signal.SIGINT:  # A terminal sends Ctrl-C to Snakemake itself.
                process.send_signal(number)

        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)
    return process.returncode, stopped or process.returncode < 0


def _refuse_slides(first: Path) -> None:
    """Without a study file, the demo would start and take a user's folder or sheet for one of its targets."""
    of_the_demo = first.parts[:1] in ((RESULTS.folder.name,), ("work",))
    if not of_the_demo and (first.is_dir() or first.suffix.lower() in (".csv", ".tsv", ".xlsx")):
        study_file = (first if first.is_dir() else first.parent) / "study.yaml"
        way = (
            f"Name {study_file}"
            if study_file.is_file()
            else f"`stainshift init {study_file.parent}` writes one"
        )
        raise Problem(f"{first} is not a study file. {way}.")


def run_study(arguments: list[str]) -> int:
    study_file, options = split_arguments(arguments)
    if study_file is None and options:
        _refuse_slides(Path(options[0]))
    print(f"Checking {study_file or 'the demo, and drawing its slides'}", file=sys.stderr)
    launch = launch_study(study_file or demo_study(Path.cwd()))
    folder = launch.study_file.parent
    looks_only = bool(LOOK_ONLY & set(options))
    prepare_job_environment(launch)
    if not looks_only:
        _clear_dead_lock(launch)
        relabel(folder, launch.plan)  # Snakemake's hook does not run if there is nothing to do.
    while True:
        before = _saved_steps(launch)
        status, stopped = _snakemake(_command(launch, options))
        advanced = [name for name, step in _saved_steps(launch).items() if step > before.get(name, 0)]
        if status == 0 or stopped or looks_only or not advanced:
            break
        print(f"Interrupted while making progress, so started again: {', '.join(advanced)}", file=sys.stderr)
    if status == 0 and not looks_only and (folder / RESULTS.report).is_file():
        print(f"The report is {folder / RESULTS.report}", file=sys.stderr)
    return status if status >= 0 else 128 - status
