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
    lines = ["image,model_seed,tp,fp,fn,tn,object_tp,object_fp,object_fn,dropped_px"]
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
        for name, row in zip(
            job.segmenters, np.hstack([errors.pixels, errors.objects]).tolist(), strict=True
        ):
            lines.append(",".join(map(str, (image, plan.model(name).seed, *row, errors.dropped_px))))
    write_text(job.output, "\n".join(lines) + "\n")
