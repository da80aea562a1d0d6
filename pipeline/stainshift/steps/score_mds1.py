"""Score whole images with one translator and every seed of a segmenter.

A second file holds the first seed's objects for the report. An image without annotations gets only those,
and the segmenter's confidence.
"""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from stainshift.config.models import SegmenterSettings
from stainshift.core.errors import Problem
from stainshift.core.files import replacing, write_text
from stainshift.plan.jobs import ScoreJob, TrainJob
from stainshift.scoring.mds1 import Errors, count_errors
from stainshift.scoring.object_marks import matched_marks, unchecked_marks
from stainshift.segmentation.whole_slide import Segmenting
from stainshift.slides.tissue.mask import Tissue
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import Opened, open_samples
from stainshift.steps.support.job_segmenters import job_segmenters
from stainshift.steps.support.job_translator import JobTranslator

HEADER = "image,model_seed,tp,fp,fn,tn,object_tp,object_fp,object_fn,dropped_px,class"


def _lines(image: int, opened: Opened, seeds: list[int], errors: Errors) -> Iterator[str]:
    for number, rows in enumerate(np.concatenate([errors.pixels, errors.objects], axis=2).tolist(), 1):
        for seed, row in zip(seeds, rows, strict=True):
            if number not in opened.sample.unannotated:
                yield ",".join(map(str, (image, seed, *row, errors.dropped_px, number)))


def _outlined(opened: Opened, segmenting: Segmenting) -> tuple[np.ndarray, dict[str, float]]:
    """Return the picture of what `stainshift segment` finds on the image, and its row."""
    found = segmenting.find(opened.view.slide.at(segmenting.segmenter.mpp or opened.view.mpp), opened.tissue)
    shapes = [shape for of_class in found.shapes for shape in of_class]
    confidence = min(value or 0 for value in found.confidence or [0])
    return unchecked_marks(opened.view, shapes), {"objects": len(shapes), "confidence": confidence}


def run(context: Context, job: ScoreJob) -> None:
    plan = context.plan
    job_translator = JobTranslator(context, job, job.translation)
    segmenters = job_segmenters(context, job.segmenters)
    (first,) = plan.all_of(TrainJob, job.segmenters[:1])
    assert isinstance(first.model.settings, SegmenterSettings)
    on_glass = first.model.settings.scored_on_glass and not first.borrowed_from
    seeds = [plan.model(name).seed for name in job.segmenters]
    lines, rows = [HEADER], list[dict[str, float]]()
    pictures: dict[str, Any] = {}
    for image, opened in enumerate(open_samples(plan, job)):
        if opened.annotation is None:
            try:
                segmenting = Segmenting(first.model, segmenters[0], job_translator.translator)
                pictures[str(image)], row = _outlined(opened, segmenting)
                rows.append({"image": image} | row)
            except Problem as refusal:  # A picture is not worth a study's failure.
                print(f"The report will not show outlines on this image. {refusal}")
            continue
        errors = count_errors(
            opened.view,
            Tissue.everywhere(opened.view) if on_glass else opened.tissue,
            opened.annotation,
            segmenters,
            job_translator.on(opened.sample),
            least_object_um2=job.least_object_um2,
        )
        lines += _lines(image, opened, seeds, errors)
        if job.translation.epoch is None:
            scored = (
                found for n, found in enumerate(errors.of_first, 1) if n not in opened.sample.unannotated
            )
            pictures[str(image)] = matched_marks(opened.view, scored)
            rows.append({"image": image})
    with replacing(job.output.with_suffix(".npz")) as partial:
        np.savez_compressed(partial, rows=json.dumps(rows), **pictures)
    write_text(job.output, "\n".join(lines) + "\n")
