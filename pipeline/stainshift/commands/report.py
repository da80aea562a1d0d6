"""`stainshift report`: a report of the finished jobs. It starts none, and disturbs no running study."""

import importlib
from contextlib import chdir
from pathlib import Path

from stainshift.core.result_files import RESULTS, RESULTS_SO_FAR
from stainshift.launch.check import check
from stainshift.launch.freezing import describe_launch
from stainshift.plan.jobs import (
    ClassifyJob,
    CompareJob,
    Job,
    LabelFreeJob,
    ScoreFieldsJob,
    ScoreJob,
    TranslateFieldsJob,
)
from stainshift.plan.plan import Launch, Plan
from stainshift.steps.support.context import Context
from stainshift.store import stamps
from stainshift.store.own_results import writing_results
from stainshift.store.weights_used import StoredWeights


def _cell(plan: Plan, job: Job) -> object:
    """Jobs whose outputs are pooled into one number or one ranking have the same."""
    match job:
        case ScoreJob(recipe="segmentation"):
            return job.recipe, job.translation.method
        case ScoreJob():
            return job.recipe, *job.translation.columns().values()
        case LabelFreeJob() | TranslateFieldsJob():
            return "ranking", job.translations[0].image_stain, job.translations[0].model_stain
        case ScoreFieldsJob():
            return _cell(plan, plan.all_of(TranslateFieldsJob, job.inputs)[0])
        case CompareJob():
            return job.step, job.translation.method, job.translation.image_stain
        case ClassifyJob():
            return job.step, job.patches.translation.method
    return job.name


def _finished(launch: Launch, store: StoredWeights) -> set[str]:
    """A score counts once it covers all of its images, with the weights that the models have now."""
    plan, trained = launch.plan, set(launch.finished)
    written = (job for job in plan.jobs.values() if job.step != "train" and job.output.exists())
    done = {
        job.name for job in written if trained >= {*plan.trainings_behind(job)} and not store.is_stale(job)
    }
    waiting = {_cell(plan, job) for name, job in plan.jobs.items() if name not in done}
    return {name for name in done if _cell(plan, plan.jobs[name]) not in waiting} | trained


def write_report_so_far(study_file: Path) -> Path:
    """The path of the report, which is the final one if that is up to date."""
    launch = describe_launch(check(study_file))
    with chdir(launch.study_file.parent):
        store = StoredWeights(Path(), launch.plan)
        if all(stamps.is_current(step, store) for step in launch.plan.results):
            return RESULTS.report.absolute()
        context, done = Context(launch, "local", 0, RESULTS_SO_FAR), _finished(launch, store)
        for step, result in launch.plan.results.items():
            available = result.model_copy(update={"inputs": tuple(filter(done.__contains__, result.inputs))})
            with writing_results(RESULTS_SO_FAR):
                importlib.import_module(f"stainshift.steps.{step}").run(context, available)
        return RESULTS_SO_FAR.report.absolute()
