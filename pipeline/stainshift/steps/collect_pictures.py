"""Store the pictures that figures need under `results/pictures/`, so that redrawing needs no slide.

Each has a row in `index.csv` and may have an overlay: an image whose red channel holds the annotation's
labels, and whose green channel the prediction or, for a thumbnail, the tissue mask.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from stainshift.cohort.samples import Sample
from stainshift.config.method import MethodSettings
from stainshift.core.columns import DIRECTION, TRANSLATION
from stainshift.core.csv_files import write_csv
from stainshift.core.files import replacing
from stainshift.plan.jobs import (
    CompareJob,
    DyesJob,
    GalleryJob,
    GenerateJob,
    QualityCheckJob,
    Result,
    ScoreJob,
    TrainJob,
    TranslateFieldsJob,
)
from stainshift.plan.plan import Plan
from stainshift.report.outlines import outlined
from stainshift.scoring.f1 import FINAL
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import Stored
from stainshift.store.models import StoredModel

MOST_PATCH_THUMBNAILS = 300
COLUMNS = [
    *("kind", "file", "overlay", "mpp", *TRANSLATION),
    *("example", "sample", "invention", "x", "y", "psnr", "model", "flags", "large", "plain"),
]
Picture = tuple[dict[str, Any], np.ndarray, np.ndarray | None, np.ndarray | None]
"""Its row of the index, its RGB pixels, and the red and green channels of its overlay."""


def _gallery(job: GalleryJob) -> Iterator[Picture]:
    with np.load(job.output) as arrays:
        for image, sample in enumerate(job.samples):
            example, is_reference = divmod(image, 2)
            for column, translation in enumerate(job.translations[:1] if is_reference else job.translations):
                kind = "reference" if is_reference else "translation"
                kind = kind if job.task == "mds1" else f"{job.task}_{kind}"
                row = translation.columns() | {
                    "kind": kind,
                    "example": example,
                    "sample": sample,
                    "mpp": float(arrays["mpp"]),
                }
                labels, predicted = arrays.get(f"{image}-labels"), arrays.get(f"{image}-{column}-predicted")
                yield row, arrays[f"{image}-{column}-rgb"], labels, predicted


def _inventions(job: QualityCheckJob) -> Iterator[Picture]:
    """Yield each finished translator's worst patch, with the real one at its left."""
    with np.load(job.output) as arrays:
        for number, found in enumerate(json.loads(str(arrays["checks"]))):
            yield found | {"kind": "invention"}, arrays[f"invention-{number}"], None, None


def _failures(jobs: list[QualityCheckJob]) -> Iterator[Picture]:
    """Yield one of each failure and note of a method in a direction, if possible by a finished translator."""
    found = []
    for job in jobs:
        with np.load(job.output) as arrays:
            found += [(row, job, n) for n, row in enumerate(json.loads(str(arrays["failures"])))]
    shown = set()
    for row, job, number in sorted(found, key=lambda each: each[0]["epoch"] != FINAL):
        if (failure := tuple(row[column] for column in (*DIRECTION, "method", "flags"))) not in shown:
            shown.add(failure)
            with np.load(job.output) as arrays:
                yield {"kind": "failure"} | row, arrays[f"failure-{number}"], None, None


def _changed_objects(job: TranslateFieldsJob) -> Iterator[Picture]:
    """Yield each finished translator's largest erased and invented object, beside the real field."""
    with np.load(job.output) as arrays:
        for number, row in enumerate(json.loads(str(arrays["pictures"]))):
            pair = arrays[f"picture-{number}"]
            yield row | {"sample": job.samples[row["image"]]}, pair[..., :3], None, pair[..., 3]


def _strips(plan: Plan, job: CompareJob | DyesJob) -> Iterator[Picture]:
    """Yield the strips of patches side by side that a job drew, if it is of its method's first seed."""
    with np.load(job.output) as arrays:
        for number, row in enumerate(json.loads(str(arrays["pictures"]))):
            if isinstance(job, CompareJob):
                row["sample"] = plan.jobs[job.registered].samples[row["image"]]
            if job.translation.method_seed in (None, 1):
                yield row | job.translation.columns(), arrays[f"picture-{number}"], None, None


def _with_thumbnails(plan: Plan, stored: Stored) -> list[Sample]:
    """Return every slide and, of very many patches to classify, those with notes and evenly spaced others."""
    samples = [sample for sample in plan.samples.values() if stored.holds(sample)]
    patches = [sample for sample in samples if sample.is_patch]
    plain = [sample for sample in patches if not sample.notes]
    chosen = [sample for sample in patches if sample.notes] + plain[
        :: len(plain) // MOST_PATCH_THUMBNAILS + 1
    ]
    return [sample for sample in samples if not sample.is_patch] + chosen[:MOST_PATCH_THUMBNAILS]


def _labels_and_tissue(
    stored: Stored, sample: Sample, rgb: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray]:
    """Return the labels and the tissue mask at the size of this picture of the whole image."""
    height, width, _ = rgb.shape
    tissue = Image.fromarray(stored.tissue(sample).mask).resize((width, height), Image.Resampling.NEAREST)
    xs = (np.arange(width) + 0.5) * sample.width / width
    ys = (np.arange(height) + 0.5) * sample.height / height
    annotation = stored.annotation(sample)
    return annotation.labels_at(xs, ys) if annotation else None, np.asarray(tissue)


def _thumbnails(context: Context, stored: Stored) -> Iterator[Picture]:
    """Yield the thumbnails, and write each slide's large picture, with its outlines drawn in.

    A slide that is segmented also gets a plain one, on which the report draws the objects that were found.
    """
    segmented = {name for job in context.plan.all_of(ScoreJob) for name in job.samples}
    for number, sample in enumerate(_with_thumbnails(context.plan, stored)):
        rgb = stored.thumbnail(sample)
        row = {"kind": "thumbnail", "sample": sample.sample, "mpp": sample.mpp * sample.width / rgb.shape[1]}
        if (large := stored.large_picture(sample)) is not None:
            path = context.files.pictures / f"slide-{number}.jpg"
            row["large"] = _save(path, outlined(large, *_labels_and_tissue(stored, sample, large)))
            if sample.sample in segmented:
                row["plain"] = _save(path.with_stem(f"plain-{number}"), large)
        yield row, rgb, *_labels_and_tissue(stored, sample, rgb)


def _snapshots(plan: Plan, job: TrainJob) -> Iterator[Picture]:
    """Yield, for each checked snapshot and stain, a strip of real patches and then their translations."""
    stored, settings = StoredModel(plan.model_folder(job.name)), job.model.settings
    for epoch, flags in stored.snapshot_flags().items():
        assert isinstance(settings, MethodSettings)
        with Image.open(stored.snapshot(epoch).with_suffix(".png")) as image:
            strips = np.vsplit(np.asarray(image), len(flags))
        for stain, strip, failed in zip(job.model.stains, strips, flags, strict=False):
            row = {"kind": "snapshot", "model": job.name, "model_stain": stain, "epoch": epoch}
            mpp = job.model.mpp * (settings.window_px or len(strip)) / len(strip)
            yield row | {"flags": ", ".join(failed), "mpp": mpp}, strip, None, None


def _pictures(context: Context, inputs: tuple[str, ...]) -> Iterator[Picture]:
    plan = context.plan
    for gallery in plan.all_of(GalleryJob, inputs):
        yield from _gallery(gallery)
    for check in plan.all_of(QualityCheckJob, inputs):
        if check.fold in (None, 1):
            yield from _inventions(check)
    yield from _failures(plan.all_of(QualityCheckJob, inputs))
    for comparing in plan.all_of(CompareJob, inputs):
        yield from _strips(plan, comparing)
    for varying in plan.all_of(DyesJob, inputs):
        yield from _strips(plan, varying)
    for job in plan.all_of(GenerateJob, inputs):
        for example, rgb in enumerate(np.load(job.output)):
            row = {"kind": "generated", "model_stain": plan.model(job.pixelcnn).stains[0], "example": example}
            yield row, rgb, None, None
    for on_fields in plan.all_of(TranslateFieldsJob, inputs):
        yield from _changed_objects(on_fields)
    yield from _thumbnails(context, Stored(plan, inputs))
    for training in context.unfinished:
        yield from _snapshots(plan, training)


def _save(path: Path, pixels: np.ndarray) -> str:
    with replacing(path) as partial:
        Image.fromarray(pixels).save(partial, quality=85)
    return path.name


def run(context: Context, result: Result) -> None:
    rows, folder = [], context.files.pictures
    for number, (row, rgb, labels, mask) in enumerate(_pictures(context, result.inputs)):
        name = f"{row['kind']}-{number}"
        rows.append({"mpp": context.plan.study.mpp, "file": _save(folder / f"{name}.png", rgb), **row})
        if labels is not None or mask is not None:
            overlay = np.zeros_like(rgb)
            overlay[..., 0] = 0 if labels is None else labels
            overlay[..., 1] = 0 if mask is None else mask
            rows[-1]["overlay"] = _save(folder / f"{name}-overlay.png", overlay)
    write_csv(folder / "index.csv", pd.DataFrame(rows, columns=COLUMNS))
