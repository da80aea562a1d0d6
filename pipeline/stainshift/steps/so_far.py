"""`stainshift report`: a report of the finished jobs. It starts none, and disturbs no running study."""

import importlib
import shutil
from contextlib import chdir
from pathlib import Path

from stainshift.steps import stamps
from stainshift.steps.check import check
from stainshift.steps.context import Context
from stainshift.steps.launch import describe_launch
from stainshift.study.jobs import ScoreJob
from stainshift.study.plan import Launch
from stainshift.study.result_files import RESULTS, RESULTS_SO_FAR


def _finished(launch: Launch) -> set[str]:
    """A translator's scores count once it has them for all of its images."""
    plan = launch.plan
    done = {name for name, job in plan.jobs.items() if job.step != "train" and job.output.exists()}
    scorings = plan.all_of(ScoreJob)
    waiting = {job.translation.model_dump_json() for job in scorings if job.name not in done}
    return done - {job.name for job in scorings if job.translation.model_dump_json() in waiting} | {
        *launch.finished
    }


def write_report_so_far(study_file: Path) -> Path:
    """The path of the report, which is the final one if that is up to date."""
    launch = describe_launch(check(study_file))
    with chdir(launch.study_file.parent):
        if all(stamps.is_current(step, result.key) for step, result in launch.plan.results.items()):
            return RESULTS.report.absolute()
        shutil.rmtree(RESULTS_SO_FAR.folder, ignore_errors=True)
        context, done = Context(launch, "local", 0, RESULTS_SO_FAR), _finished(launch)
        for step, result in launch.plan.results.items():
            available = result.model_copy(update={"inputs": tuple(filter(done.__contains__, result.inputs))})
            importlib.import_module(f"stainshift.steps.{step}").run(context, available)
        return RESULTS_SO_FAR.report.absolute()
