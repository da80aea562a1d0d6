"""Outline the objects on one whole slide. The file's record holds its rows of the tables."""

from stainshift.plan.jobs import SegmentSlideJob
from stainshift.segmentation.found import Tables
from stainshift.segmentation.whole_slide import Segmenting
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import open_slide
from stainshift.steps.support.job_segmenters import job_segmenters
from stainshift.steps.support.job_translator import JobTranslator
from stainshift.translation.whole_slide import default_tissue


def run(context: Context, job: SegmentSlideJob) -> dict[str, Tables]:
    plan, (segmenter,) = context.plan, job_segmenters(context, [job.segmenter])
    translator = JobTranslator(context, job, job.translation).translator
    sample = plan.samples[job.samples[0]]
    slide, segmenting = open_slide(sample), Segmenting(plan.model(job.segmenter), segmenter, translator)
    found = segmenting.find(slide.at(segmenter.mpp or plan.study.mpp), default_tissue(slide), label=job.label)
    found.write(job.output, sample.image.scene_hash(sample.scene))
    return {"tables": found.tables()}
