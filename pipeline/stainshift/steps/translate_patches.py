"""Translate stored patches. Their labels, if any, are passed on."""

import numpy as np

from stainshift.plan.jobs import TranslateJob
from stainshift.slides.stack import write_stack
from stainshift.steps.support.context import Context
from stainshift.steps.support.job_translator import JobTranslator


def run(context: Context, job: TranslateJob) -> None:
    job_translator = JobTranslator(context, job, job.translation)
    shape = np.load(context.plan.outputs(job.patches)[0], mmap_mode="r").shape[1:]
    with write_stack(job.output, shape) as append:
        for _, translated in job_translator.batches(job.patches, seamless=job.seamless):
            append(translated)
