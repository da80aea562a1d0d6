"""Write one translated slide."""

from stainshift.steps.applying import write_translated
from stainshift.steps.context import Context
from stainshift.steps.inputs import open_slide
from stainshift.steps.translating import Translating
from stainshift.study.jobs import SlideJob


def run(context: Context, job: SlideJob) -> None:
    plan, translating = context.plan, Translating(context, job, job.translation)
    assert job.translation.model and translating.loaded
    view = open_slide(plan.samples[job.samples[0]]).at(plan.study.mpp)
    kind = plan.model(job.translation.model).settings.kind
    write_translated(job.output, view, translating.loaded, kind, translating.device)
