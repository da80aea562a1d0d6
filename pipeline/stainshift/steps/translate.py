"""Translate stored patches. Their labels, if any, are passed on."""

import numpy as np

from stainshift.slides.stack import write_stack
from stainshift.steps.context import Context
from stainshift.steps.translating import Translating
from stainshift.study.jobs import TranslateJob


def run(context: Context, job: TranslateJob) -> None:
    translating = Translating(context, job, job.translation)
    shape = np.load(context.plan.outputs(job.patches)[0], mmap_mode="r").shape[1:]
    with write_stack(job.output, shape) as append:
        for _, translated in translating.batches(job.patches, seamless=job.seamless):
            append(translated)
