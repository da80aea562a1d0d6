"""Planning the segmenters that a study does not train, and that judge each of its translators."""

from stainshift.config.study import OutsideSegmenter
from stainshift.plan.trainings import Trainings


def outside_segmenters_of(trainings: Trainings, stain: str) -> dict[str, str]:
    """Return by name the jobs that stand for the outside segmenters of this stain."""
    segmenters = (segmenter for segmenter in trainings.study.outside_segmenters if segmenter.stain == stain)
    return {segmenter.name: _model(trainings, segmenter) for segmenter in segmenters}


def _model(trainings: Trainings, segmenter: OutsideSegmenter) -> str:
    if segmenter.borrowed:
        job = trainings.borrow(segmenter.name, segmenter.borrowed)
    else:
        job = trainings.take_in(segmenter.name, segmenter.settings, segmenter.stain)
    trainings.note_enlarging(job)
    return job
