"""Find the tissue mask of each image, and store pictures of it for the report."""

from typing import Any

import numpy as np
import simplejpeg
from PIL import Image

from stainshift.core.files import replacing
from stainshift.plan.jobs import TissueJob
from stainshift.slides.slide import View
from stainshift.slides.tissue.mask import find_tissue, overview
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import entry, open_slide

THUMBNAIL_PX = 400
LEAST_LARGE_PX, MOST_LARGE_PX = 1000, 3000
"""The longer side of the picture on which a user checks the outlines."""


def _large_picture(view: View) -> np.ndarray:
    """As the bytes of a JPEG. A microscope field is read again, since its overview is too small."""
    slide = view.slide
    if (longer_px := max(view.width, view.height)) < LEAST_LARGE_PX:
        view = slide.at(max(slide.mpp, view.mpp * longer_px / LEAST_LARGE_PX))
    picture = Image.fromarray(view.whole)
    picture.thumbnail((MOST_LARGE_PX, MOST_LARGE_PX))
    return np.frombuffer(simplejpeg.encode_jpeg(np.array(picture), quality=90), np.uint8)


def run(context: Context, job: TissueJob) -> None:
    arrays: dict[str, Any] = {}
    for sample in (context.plan.samples[name] for name in job.samples):
        view = overview(open_slide(sample))
        tissue = find_tissue(view, context.plan.study.tissue)
        thumbnail = Image.fromarray(view.whole)
        thumbnail.thumbnail((THUMBNAIL_PX, THUMBNAIL_PX))
        found = {"mask": tissue.mask, "mpp": tissue.mpp, "thumbnail": np.asarray(thumbnail)}
        if not sample.is_patch:
            found["large"] = _large_picture(view)
        arrays |= {f"{entry(sample)}-{name}": value for name, value in found.items()}
    with replacing(job.output) as partial:
        np.savez_compressed(partial, **arrays)
