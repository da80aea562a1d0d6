"""Score the U-Nets' predictions on the translated fields against true labels.

No label-free score on those fields can be expected to rank the translators better than this does.
"""

import json

import numpy as np

from stainshift.core.class_scores import mean_of_known
from stainshift.core.files import write_text
from stainshift.core.labels import IGNORED
from stainshift.plan.jobs import ScoreFieldsJob, TranslateFieldsJob
from stainshift.scoring.fields import f1_by_class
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
                predicted = [
                    arrays[f"predicted-{candidate}-{n}"] * (own != IGNORED) for n, own in labels.items()
                ]
                f1 = f1_by_class(predicted, list(labels.values()), len(row["by_class"]))
                by_class = [
                    own | {"labelled_f1": value} for own, value in zip(row["by_class"], f1, strict=True)
                ]
                rows.append(row | {"labelled_f1": mean_of_known(f1), "by_class": by_class})
    write_text(job.output, json.dumps(rows))
