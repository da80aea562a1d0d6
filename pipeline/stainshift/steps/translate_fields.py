"""Translate a stain's fields with each seed and snapshot of one method, and judge them without labels.

The output holds a row for each candidate, its U-Nets' predictions, and its worst erased and invented object.
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stainshift.core.files import replacing
from stainshift.plan.jobs import TranslateFieldsJob, Translation
from stainshift.scoring.fields import Reading, lost_objects, objects_in, pooled_f1, read_field
from stainshift.scoring.realism import frechet_distance, kernel_distance
from stainshift.segmentation.interface import load_segmenter
from stainshift.segmentation.tiling import segment_area
from stainshift.slides.formats import Pixels
from stainshift.slides.tissue.mask import Mask
from stainshift.steps.probe_translator import snapshots_of
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import device_for
from stainshift.steps.support.inputs import open_samples
from stainshift.steps.support.job_segmenters import job_segmenters
from stainshift.steps.support.job_translator import JobTranslator
from stainshift.steps.support.stored_fields import Field, read_fields

MOST_PICTURE_PX = 400


class Translated(NamedTuple):
    field: Field
    real: Pixels
    rgb: Pixels
    predicted: Mask
    """(U-Nets, H, W), within the tissue."""
    reading: Reading
    """By the pretrained segmenter."""


class Changes:
    """Counts the objects that a translation erases or invents, and keeps a picture of the largest."""

    def __init__(self) -> None:
        self.count, self.largest_px, self.image = 0, 0, 0
        self.picture: Pixels | None = None

    def add(self, translated: Translated, changed: list[Mask]) -> None:
        """The picture has the real field at the left, and the object's mask as a fourth channel."""
        self.count += len(changed)
        for mask in changed:
            if mask.sum() > self.largest_px:
                self.largest_px, self.image = int(mask.sum()), translated.field.image
                self.picture = np.hstack(
                    [np.dstack([rgb, mask]) for rgb in (translated.real, translated.rgb)]
                )


class FieldScores:
    def __init__(self, context: Context, job: TranslateFieldsJob) -> None:
        plan, device = context.plan, device_for(context)
        self.context, self.job = context, job
        self.fields = read_fields(plan.jobs[job.fields].output)
        self.real_features = [field.features for field in read_fields(plan.jobs[job.real_fields].output)]
        self.unets = job_segmenters(context, job.segmenters)
        self.pretrained = [load_segmenter(plan.model_folder(name), device) for name in job.pretrained]
        self.least_px = job.least_object_um2 / plan.study.mpp**2

    def _translated(self, translation: Translation) -> Iterator[Translated]:
        job_translator = JobTranslator(self.context, self.job, translation)
        for image, opened in enumerate(open_samples(self.context.plan, self.job)):
            view, translator = opened.view, job_translator.on(opened.sample)
            for field in (field for field in self.fields if field.image == image):
                rgb, predicted = segment_area(view, field.area, self.unets, translator)
                reading = read_field(rgb, field.tissue, view.mpp, self.pretrained)
                yield Translated(field, view.read(field.area), rgb, predicted & field.tissue, reading)

    def of(self, translation: Translation) -> tuple[dict[str, Any], list[Mask], dict[str, Changes]]:
        """Its scores, its U-Nets' predictions on each field, and the objects that it changes."""
        predicted, features, changes = [], [], {"erased": Changes(), "invented": Changes()}
        for translated in self._translated(translation):
            before, after = translated.field.objects, translated.reading.objects
            changes["erased"].add(translated, lost_objects(before, after, self.least_px))
            changes["invented"].add(translated, lost_objects(after, before, self.least_px))
            predicted.append(translated.predicted)
            features.append(translated.reading.features)
        outlines = [field.objects for field in self.fields]
        real, made = np.concatenate(self.real_features), np.concatenate(features)
        scores = {
            "outline_f1": pooled_f1(predicted, outlines),
            "encoder_kid": kernel_distance(real, made),
            "encoder_frechet": frechet_distance(real, made),
            "objects": sum(len(objects_in(mask, self.least_px)) for mask in outlines),
        }
        return scores | {kind: found.count for kind, found in changes.items()}, predicted, changes


def run(context: Context, job: TranslateFieldsJob) -> None:
    scores, rows, pictures = FieldScores(context, job), [], list[dict[str, Any]]()
    arrays: dict[str, Any] = {}
    candidates = [t for final in job.translations for t in (*snapshots_of(context.plan, final), final)]
    for number, translation in enumerate(candidates):
        row, predicted, changes = scores.of(translation)
        rows.append(translation.columns() | row)
        arrays |= {f"predicted-{number}-{field}": np.packbits(mask) for field, mask in enumerate(predicted)}
        for kind, found in changes.items():
            if found.picture is not None and translation.epoch is None:
                step = -(-found.picture.shape[0] // MOST_PICTURE_PX)
                arrays[f"picture-{len(pictures)}"] = found.picture[::step, ::step]
                place = {"kind": kind, "image": found.image, "mpp": context.plan.study.mpp * step}
                pictures.append(translation.columns() | place)
    with replacing(job.output) as partial:
        np.savez_compressed(partial, rows=json.dumps(rows), pictures=json.dumps(pictures), **arrays)
