"""Find the tissue mask and a thumbnail of each image."""

from typing import Any

import numpy as np
from PIL import Image

from stainshift.core.files import replacing
from stainshift.plan.jobs import TissueJob
from stainshift.slides.tissue.mask import find_tissue, overview
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import entry, open_slide

THUMBNAIL_PX = 400


def run(context: Context, job: TissueJob) -> None:
    arrays: dict[str, Any] = {}
    for sample in (context.plan.samples[name] for name in job.samples):
        view = overview(open_slide(sample))
        tissue = find_tissue(view, context.plan.study.tissue)
        thumbnail = Image.fromarray(view.whole)
        thumbnail.thumbnail((THUMBNAIL_PX, THUMBNAIL_PX))
        found = {"mask": tissue.mask, "mpp": tissue.mpp, "thumbnail": np.asarray(thumbnail)}
        arrays |= {f"{entry(sample)}-{name}": value for name, value in found.items()}
    with replacing(job.output) as partial:
        np.savez_compressed(partial, **arrays)
