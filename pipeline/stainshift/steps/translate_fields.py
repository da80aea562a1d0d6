"""Translate a stain's fields with each seed and snapshot of one method, and judge them without labels.

The output holds a row for each candidate, its U-Nets' predictions, and its worst erased and invented object.
"""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stainshift.core.class_scores import mean_of_known
from stainshift.core.files import replacing
from stainshift.formats.pyramid import Pixels
from stainshift.plan.experiments.label_free import LEAST_CHANGED_SHARE
from stainshift.plan.jobs import TranslateFieldsJob, Translation
from stainshift.scoring.fields import (
    Reading,
    f1_by_class,
    lost_objects,
    objects_in,
    read_field,
)
from stainshift.scoring.object_likeness import object_likeness
from stainshift.scoring.realism import frechet_distance, kernel_distance
from stainshift.segmentation.interface import load_segmenter
from stainshift.segmentation.tiling import segment_area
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
    predicted: Pixels
    """(U-Nets, H, W), within the tissue."""
    reading: Reading
    """By the pretrained segmenter."""


class Changes:
    """Keeps a picture of the erased or invented region that is most like one whole object."""

    def __init__(self) -> None:
        self.likeness, self.image = 0.0, 0
        self.picture: Pixels | None = None

    def add(self, translated: Translated, changed: list[Mask], typical_px: float) -> None:
        """The picture has the real field at the left, and the object's mask as a fourth channel."""
        for mask in changed:
            if (likeness := object_likeness(mask, typical_px)) > self.likeness:
                self.likeness, self.image = likeness, translated.field.image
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
        self.least_px = [least / plan.study.mpp**2 for least in job.least_object_um2]

    def _translated(self, translation: Translation) -> Iterator[Translated]:
        job_translator = JobTranslator(self.context, self.job, translation)
        for image, opened in enumerate(open_samples(self.context.plan, self.job)):
            view, translator = opened.view, job_translator.on(opened.sample)
            for field in (field for field in self.fields if field.image == image):
                rgb, predicted = segment_area(view, field.area, self.unets, translator)
                reading = read_field(rgb, field.tissue, view.mpp, self.pretrained)
                yield Translated(field, view.read(field.area), rgb, predicted * field.tissue, reading)

    def of(self, translation: Translation) -> tuple[dict[str, Any], list[Pixels], dict[str, Changes]]:
        """Its scores, its U-Nets' predictions on each field, and the objects that it changes."""
        predicted, features, changes = [], [], {"erased": Changes(), "invented": Changes()}
        by_class = [Counter[str]() for _ in self.least_px]
        for translated in self._translated(translation):
            for number, (counts, least_px) in enumerate(zip(by_class, self.least_px, strict=True), 1):
                before, after = translated.field.objects == number, translated.reading.objects == number
                counts["objects"] += len(objects_in(before, least_px))
                for kind, pair in (("erased", (before, after)), ("invented", (after, before))):
                    lost = lost_objects(*pair, least_px)
                    changes[kind].add(translated, lost, least_px / LEAST_CHANGED_SHARE)
                    counts[kind] += len(lost)
            predicted.append(translated.predicted)
            features.append(translated.reading.features)
        f1 = f1_by_class(predicted, [field.objects for field in self.fields], len(by_class))
        real, made = np.concatenate(self.real_features), np.concatenate(features)
        scores = {
            "outline_f1": mean_of_known(f1),
            "encoder_kid": kernel_distance(real, made),
            "encoder_frechet": frechet_distance(real, made),
            **{name: sum(counts[name] for counts in by_class) for name in ("objects", *changes)},
            "by_class": [
                dict(counts) | {"outline_f1": own} for counts, own in zip(by_class, f1, strict=True)
            ],
        }
        return scores, predicted, changes


def run(context: Context, job: TranslateFieldsJob) -> None:
    scores, rows, pictures = FieldScores(context, job), [], list[dict[str, Any]]()
    arrays: dict[str, Any] = {}
    candidates = [t for final in job.translations for t in (*snapshots_of(context.plan, final), final)]
    for number, translation in enumerate(candidates):
        row, predicted, changes = scores.of(translation)
        rows.append(translation.columns() | row)
        arrays |= {f"predicted-{number}-{field}": own for field, own in enumerate(predicted)}
        for kind, found in changes.items():
            if found.picture is not None and translation.epoch is None:
                step = -(-found.picture.shape[0] // MOST_PICTURE_PX)
                arrays[f"picture-{len(pictures)}"] = found.picture[::step, ::step]
                place = {"kind": kind, "image": found.image, "mpp": context.plan.study.mpp * step}
                pictures.append(translation.columns() | place)
    with replacing(job.output) as partial:
        np.savez_compressed(partial, rows=json.dumps(rows), pictures=json.dumps(pictures), **arrays)
