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
from stainshift.plan.plan import Plan
from stainshift.steps.support.context import Context
from stainshift.store.study_outputs import StudyOutputs, result_output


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


def _finished(outputs: StudyOutputs) -> set[str]:
    """Return the jobs that count: a score does once it is up to date for all of its images."""
    plan = outputs.plan
    waiting = {_cell(plan, job) for name, job in plan.jobs.items() if outputs.why_stale(name)}
    return {name for name, job in plan.jobs.items() if _cell(plan, job) not in waiting}


def write_report_so_far(study_file: Path) -> Path:
    """Return the path of the report, which is the final one if that is up to date."""
    launch = describe_launch(check(study_file))
    with chdir(launch.study_file.parent):
        outputs = StudyOutputs(Path(), launch.plan)
        if not outputs.stale_results():
            return RESULTS.report.absolute()
        context, done = Context(launch, "local", 0, RESULTS_SO_FAR), _finished(outputs)
        for rule, result in launch.plan.results.items():
            available = result.model_copy(update={"inputs": tuple(filter(done.__contains__, result.inputs))})
            with result_output(RESULTS_SO_FAR, rule).writing(made_from=None):
                importlib.import_module(f"stainshift.steps.{rule}").run(context, available)
        return RESULTS_SO_FAR.report.absolute()
