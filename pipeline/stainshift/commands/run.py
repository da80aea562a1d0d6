"""`stainshift run`: starting Snakemake on a frozen plan, and again while interrupted trainings advance."""

import math
import shlex
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

from stainshift.commands.snakemake_options import SnakemakeOptions, profile_path
from stainshift.core.errors import Problem
from stainshift.core.files import read_text, write_text
from stainshift.core.hashing import digest
from stainshift.core.result_files import RESULTS, ResultFiles
from stainshift.core.wording import listed
from stainshift.launch import controller
from stainshift.launch.freezing import demo_study, launch_study, prepare_job_environment
from stainshift.launch.remaining import Remaining
from stainshift.plan.jobs import TrainJob
from stainshift.plan.plan import STATE, Launch
from stainshift.store.model_labels import relabel
from stainshift.store.study_outputs import StudyOutputs

PROFILE_OPTIONS = {"--profile", "--workflow-profile"}
ANSWERS = STATE / "answers"
"""The answer of each page in plain words, since working it out takes seconds."""


def split_arguments(arguments: list[str]) -> tuple[Path | None, list[str]]:
    """The study file, and Snakemake's options with the names of our profiles turned into paths."""
    study_file, options = None, []
    words = []
    for argument in arguments:
        words += argument.split("=", 1) if argument.startswith("--profile=") else [argument]
    for before, word in pairwise(["", *words]):
        if before in PROFILE_OPTIONS:
            options.append(profile_path(word))
        elif study_file is None and word.lower().endswith((".yaml", ".yml")):
            study_file = Path(word)
        elif word not in ("--configfile", "--configfiles"):
            options.append(word)
    return study_file, options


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
    subprocess.run(SnakemakeOptions(["--unlock", "--quiet"]).command(launch), check=True)


def _saved_steps(launch: Launch) -> dict[str, float]:
    """How far each training without a receipt has got, except those that stopped with an error of their own.

    A job that is ended just as it finishes, as by a time limit, leaves a whole model and no receipt.
    """
    folder, plan = launch.study_file.parent, launch.plan
    jobs = [job for job in plan.all_of(TrainJob) if not (folder / job.output).exists()]
    outputs = StudyOutputs(folder, plan)
    names = (job.name for job in jobs if not outputs.changed_model(outputs.why_stale(job.name)))
    models = {name: outputs.stored(name) for name in names}
    return {
        name: math.inf if model.finished else max(model.checkpoint_steps(), default=0)
        for name, model in models.items()
        if model.finished or model.progress().error is None
    }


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


def _remember_scores(folder: Path) -> Callable[[], str] | None:
    """Return a function that will say which of the present headline scores have moved, if there are any."""
    if not ResultFiles(folder / RESULTS.folder).scores.is_file():
        return None
    from stainshift.commands.compare import headline_scores, moved_scores  # A first run is spared its time.

    return partial(moved_scores, headline_scores(folder), folder)


def _print_answer(launch: Launch, moved_scores: Callable[[], str] | None) -> None:
    """Unless the run was for other targets, and has left an earlier study's report."""
    folder = launch.study_file.parent
    outputs, files = StudyOutputs(folder, launch.plan), ResultFiles(folder / RESULTS.folder)
    if outputs.stale_results():
        return
    note = folder / ANSWERS / digest(outputs.output("page").record.model_dump())
    if not note.is_file():
        from stainshift.report.answers import answers_as_text
        from stainshift.report.results import Results

        write_text(note, answers_as_text(Results(files, launch.plan.study.report)))
    moved = moved_scores() if moved_scores else ""
    print(f"{read_text(note)}\n{moved}The report is {files.report}", file=sys.stderr)


def _run_until_done(launch: Launch, options: SnakemakeOptions) -> int:
    from stainshift.commands.snakemake_process import Unfiltered, WithProgress

    snakemake = (Unfiltered if options.shows_messages else WithProgress)(launch, options)
    while True:
        before = _saved_steps(launch)
        status = snakemake.run()
        advanced = [name for name, step in _saved_steps(launch).items() if step > before.get(name, 0)]
        if status == 0 or snakemake.stopped or not advanced:
            break
        print(f"Interrupted while making progress, so started again: {listed(advanced)}", file=sys.stderr)
    snakemake.conclude(status)
    if snakemake.stopped:
        raise KeyboardInterrupt(snakemake.stopped)
    return status


def _launch_and_run(study_file: Path | None, options: SnakemakeOptions) -> int:
    print(f"Checking {study_file or 'the demo, and drawing its slides'}", file=sys.stderr)
    launch = launch_study(study_file or demo_study(Path.cwd()))
    prepare_job_environment(launch)
    folder = launch.study_file.parent
    is_plain = options.ask_only_for_the_study(folder)
    if not is_plain and not options.runs_jobs:
        from stainshift.commands.snakemake_process import Unfiltered

        return Unfiltered(launch, options).run()
    _clear_dead_lock(launch)
    relabel(folder, launch.plan)  # Snakemake's hook does not run if there is nothing to do.
    if is_plain and Remaining(launch).is_nothing():  # Snakemake would take seconds to say the same.
        print("Nothing to be done.", file=sys.stderr)
        status, moved_scores = 0, None
    else:
        moved_scores = _remember_scores(folder)
        status = _run_until_done(launch, options)
    if status == 0:
        _print_answer(launch, moved_scores)
    return status


def run_study(arguments: list[str]) -> int:
    study_file, options = split_arguments(arguments)
    if study_file is None and options:
        _refuse_slides(Path(options[0]))
    try:
        return _launch_and_run(study_file, SnakemakeOptions(options))
    except KeyboardInterrupt as stop:
        print(
            "\nStopped. Finished jobs are kept, and each training goes on from its last checkpoint. To go "
            f"on, run this again:\n  {shlex.join(['stainshift', 'run', *arguments])}",
            file=sys.stderr,
        )
        return 128 + (stop.args[0] if stop.args else signal.SIGINT)
