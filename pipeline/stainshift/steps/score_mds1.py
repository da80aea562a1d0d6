"""Score whole images with one translator and every seed of a segmenter."""

import numpy as np

from stainshift.config.models import SegmenterSettings
from stainshift.core.files import write_text
from stainshift.plan.jobs import ScoreJob, TrainJob
from stainshift.scoring.mds1 import count_errors
from stainshift.slides.tissue.mask import Tissue
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import open_samples
from stainshift.steps.support.job_segmenters import job_segmenters
from stainshift.steps.support.job_translator import JobTranslator


def run(context: Context, job: ScoreJob) -> None:
    plan = context.plan
    job_translator = JobTranslator(context, job, job.translation)
    segmenters = job_segmenters(context, job.segmenters)
    (first,) = plan.all_of(TrainJob, job.segmenters[:1])
    assert isinstance(first.model.settings, SegmenterSettings)
    on_glass = first.model.settings.scored_on_glass and not first.borrowed_from
    lines = ["image,model_seed,tp,fp,fn,tn,object_tp,object_fp,object_fn,dropped_px,class"]
    for image, opened in enumerate(open_samples(plan, job)):
        assert opened.annotation is not None
        errors = count_errors(
            opened.view,
            Tissue.everywhere(opened.view) if on_glass else opened.tissue,
            opened.annotation,
            segmenters,
            job_translator.on(opened.sample),
            least_object_um2=job.least_object_um2,
        )
        for number, rows in enumerate(np.concatenate([errors.pixels, errors.objects], axis=2).tolist(), 1):
            for name, row in zip(job.segmenters, rows, strict=True):
                if number not in opened.sample.unannotated:
                    lines.append(
                        ",".join(map(str, (image, plan.model(name).seed, *row, errors.dropped_px, number)))
                    )
    write_text(job.output, "\n".join(lines) + "\n")
