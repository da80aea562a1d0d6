"""Write one translated slide."""

from stainshift.plan.jobs import SlideJob
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import open_slide
from stainshift.steps.support.job_translator import JobTranslator
from stainshift.translation.whole_slide import write_translated


def run(context: Context, job: SlideJob) -> None:
    plan, job_translator = context.plan, JobTranslator(context, job, job.translation)
    assert job_translator.translator is not None
    sample = plan.samples[job.samples[0]]
    view = open_slide(sample).at(plan.study.mpp)
    write_translated(job.output, sample.sample, view, job_translator.translator, job_translator.device)
