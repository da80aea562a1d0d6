"""Score whole images with one translator and every U-Net seed."""

import numpy as np

from stainshift.scoring.mds1 import count_errors, load_segmenter
from stainshift.slides.tissue import Tissue
from stainshift.steps.context import Context
from stainshift.steps.device import device_for
from stainshift.steps.inputs import open_samples
from stainshift.steps.translating import Translating
from stainshift.study.files import write_text
from stainshift.study.jobs import ScoreJob


def run(context: Context, job: ScoreJob) -> None:
    plan, device = context.plan, device_for(context)
    translating = Translating(context, job, job.translation)
    segmenters = [load_segmenter(plan.model_folder(name), device) for name in job.unets]
    lines = ["image,model_seed,tp,fp,fn,tn,object_tp,object_fp,object_fn,dropped_px"]
    for image, opened in enumerate(open_samples(plan, job)):
        assert opened.annotation is not None
        errors = count_errors(
            opened.view,
            Tissue.everywhere(opened.view) if job.recipe == "segmentation" else opened.tissue,
            opened.annotation,
            segmenters,
            translating.on(opened.sample),
            least_object_um2=job.least_object_um2,
        )
        for name, row in zip(job.unets, np.hstack([errors.pixels, errors.objects]).tolist(), strict=True):
            lines.append(",".join(map(str, (image, plan.model(name).seed, *row, errors.dropped_px))))
    write_text(job.output, "\n".join(lines) + "\n")
