"""Score whole images with one translator and every seed of a segmenter."""

import numpy as np

from stainshift.config.models import SegmenterSettings
from stainshift.core.files import write_text
from stainshift.plan.jobs import ScoreJob
from stainshift.scoring.mds1 import count_errors
from stainshift.segmentation.interface import load_segmenter
from stainshift.slides.tissue.mask import Tissue
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import device_for
from stainshift.steps.support.inputs import open_samples
from stainshift.steps.support.job_translator import JobTranslator


def run(context: Context, job: ScoreJob) -> None:
    plan, device = context.plan, device_for(context)
    job_translator = JobTranslator(context, job, job.translation)
    segmenters = [load_segmenter(plan.model_folder(name), device) for name in job.segmenters]
    settings = plan.model(job.segmenters[0]).settings
    assert isinstance(settings, SegmenterSettings)
    lines = ["image,model_seed,tp,fp,fn,tn,object_tp,object_fp,object_fn,dropped_px"]
    for image, opened in enumerate(open_samples(plan, job)):
        assert opened.annotation is not None
        errors = count_errors(
            opened.view,
            Tissue.everywhere(opened.view) if settings.scored_on_glass else opened.tissue,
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
