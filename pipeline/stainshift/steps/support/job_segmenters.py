"""Loading the segmenters that a job names."""

from collections.abc import Iterable

from stainshift.plan.jobs import TrainJob
from stainshift.segmentation.interface import Segmenter, load_segmenter
from stainshift.segmentation.rescaled import Rescaled
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import device_for


def job_segmenters(context: Context, names: Iterable[str]) -> list[Segmenter]:
    """One from outside judges translations, so it sees every image by way of the study's resolution."""
    plan, device, segmenters = context.plan, device_for(context), []
    for job in plan.all_of(TrainJob, tuple(names)):
        segmenter = load_segmenter(plan.model_folder(job.name), device)
        if job.borrowed_from and (segmenter.mpp or job.model.mpp != plan.study.mpp):
            segmenter = Rescaled(segmenter, plan.study.mpp / job.model.mpp)
        segmenters.append(segmenter)
    return segmenters
