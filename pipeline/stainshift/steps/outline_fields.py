"""Choose a stain's fields, and let the pretrained segmenter outline them. It reads no annotation."""

import numpy as np

from stainshift.core.hashing import seed_from
from stainshift.plan.jobs import FieldsJob
from stainshift.scoring.fields import choose_fields, read_field
from stainshift.segmentation.interface import load_segmenter
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import device_for
from stainshift.steps.support.inputs import open_samples
from stainshift.steps.support.stored_fields import Field, write_fields


def run(context: Context, job: FieldsJob) -> None:
    plan, device, fields = context.plan, device_for(context), []
    seeds = [load_segmenter(plan.model_folder(name), device) for name in job.segmenters]
    for image, opened in enumerate(open_samples(plan, job)):
        view, rng = opened.view, np.random.default_rng(seed_from(opened.sample.image.fingerprint))
        section = opened.tissue.with_lumens()
        for area in choose_fields(view, opened.tissue, job.side_px, job.counts[image], rng):
            tissue = section.within(view, area)
            fields.append(Field(image, area, tissue, *read_field(view.read(area), tissue, view.mpp, seeds)))
    write_fields(job.output, fields)
