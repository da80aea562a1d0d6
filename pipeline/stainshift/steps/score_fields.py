"""Score the U-Nets' predictions on the translated fields against true labels.

No label-free score on those fields can be expected to rank the translators better than this does.
"""

import json

import numpy as np

from stainshift.core.files import write_text
from stainshift.core.labels import IGNORED, OBJECT
from stainshift.plan.jobs import ScoreFieldsJob, TranslateFieldsJob
from stainshift.scoring.fields import pooled_f1
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import open_samples
from stainshift.steps.support.stored_fields import read_fields


def run(context: Context, job: ScoreFieldsJob) -> None:
    plan, rows, labels = context.plan, [], {}
    fields = read_fields(plan.jobs[job.fields].output)
    for image, opened in enumerate(open_samples(plan, job)):
        for number, field in enumerate(fields):
            if field.image == image and opened.annotation:
                labels[number] = opened.annotation.labels(opened.view, field.area)
    for translating in plan.all_of(TranslateFieldsJob, job.inputs):
        with np.load(translating.output) as arrays:
            for candidate, row in enumerate(json.loads(str(arrays["rows"]))):
                predicted = []
                for number, own in labels.items():
                    shape = len(translating.segmenters), *own.shape
                    bits = np.unpackbits(arrays[f"predicted-{candidate}-{number}"], count=np.prod(shape))
                    predicted.append(bits.reshape(shape).astype(bool) & (own != IGNORED))
                truth = [own == OBJECT for own in labels.values()]
                rows.append(row | {"labelled_f1": pooled_f1(predicted, truth)})
    write_text(job.output, json.dumps(rows))
