"""Planning the segmenters that a study does not train, and that judge each of its translators."""

import math

from stainshift.config.study import OutsideSegmenter
from stainshift.plan.trainings import Trainings


def outside_segmenters_of(trainings: Trainings, stain: str) -> dict[str, str]:
    """By name, the jobs that stand for the models of those that know this stain."""
    segmenters = (segmenter for segmenter in trainings.study.outside_segmenters if segmenter.stain == stain)
    return {segmenter.name: _model(trainings, segmenter) for segmenter in segmenters}


def _model(trainings: Trainings, segmenter: OutsideSegmenter) -> str:
    if segmenter.borrowed:
        job = trainings.borrow(segmenter.name, segmenter.borrowed)
    else:
        job = trainings.take_in(segmenter.name, segmenter.settings, segmenter.stain)
    trainings.note_enlarging(job)
    return job


def window_px_of(trainings: Trainings, name: str) -> int:
    """The side of a planned segmenter's window, at the study's resolution."""
    model = trainings.graph.training(name).model
    own_px = getattr(model.settings, "window_px", None) or dict(model.settings)["patch_px"]
    return math.ceil(own_px * model.mpp / trainings.study.mpp)
