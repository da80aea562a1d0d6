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

from stainshift.config.method import MethodSettings
from stainshift.core.columns import TRANSLATION
from stainshift.core.csv_files import write_csv
from stainshift.core.files import replacing
from stainshift.plan.jobs import (
    CompareJob,
    DyesJob,
    GalleryJob,
    GenerateJob,
    QualityCheckJob,
    Result,
    TrainJob,
    TranslateFieldsJob,
)
from stainshift.plan.plan import Plan
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import Stored
from stainshift.store.models import StoredModel

MAX_THUMBNAILS = 300
COLUMNS = [
    *("kind", "file", "overlay", "mpp", *TRANSLATION),
    *("example", "sample", "invention", "x", "y", "psnr", "model", "flags"),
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
    """Each finished translator's worst patch, with the real one at its left."""
    with np.load(job.output) as arrays:
        for number, found in enumerate(json.loads(str(arrays["checks"]))):
            pair = np.hstack([arrays[f"{number}-{name}"] for name in ("real", "translated")])
            yield found | {"kind": "invention"}, pair, None, None


def _changed_objects(job: TranslateFieldsJob) -> Iterator[Picture]:
    """Each finished translator's largest erased and invented object, with the real field at the left."""
    with np.load(job.output) as arrays:
        for number, row in enumerate(json.loads(str(arrays["pictures"]))):
            pair = arrays[f"picture-{number}"]
            yield row | {"sample": job.samples[row["image"]]}, pair[..., :3], None, pair[..., 3]


def _strips(plan: Plan, job: CompareJob | DyesJob) -> Iterator[Picture]:
    """The strips of patches side by side that a job drew, if it is of its method's first seed."""
    with np.load(job.output) as arrays:
        for number, row in enumerate(json.loads(str(arrays["pictures"]))):
            if isinstance(job, CompareJob):
                row["sample"] = plan.jobs[job.registered].samples[row["image"]]
            if job.translation.method_seed in (None, 1):
                yield row | job.translation.columns(), arrays[f"picture-{number}"], None, None


def _thumbnails(plan: Plan, stored: Stored) -> Iterator[Picture]:
    """A very large sheet gets them only for the images with notes, and for evenly spaced others."""
    samples = [sample for sample in plan.samples.values() if stored.holds(sample)]
    plain = [sample for sample in samples if not sample.notes]
    chosen = [sample for sample in samples if sample.notes] + plain[:: len(plain) // MAX_THUMBNAILS + 1]
    for sample in chosen[:MAX_THUMBNAILS]:
        rgb, annotation = stored.thumbnail(sample), stored.annotation(sample)
        height, width, _ = rgb.shape
        tissue = Image.fromarray(stored.tissue(sample).mask).resize((width, height), Image.Resampling.NEAREST)
        xs, ys = (
            (np.arange(n) + 0.5) * full / n for n, full in ((width, sample.width), (height, sample.height))
        )
        row = {"kind": "thumbnail", "sample": sample.sample, "mpp": sample.mpp * sample.width / width}
        yield row, rgb, annotation.labels_at(xs, ys) if annotation else None, np.asarray(tissue)


def _snapshots(plan: Plan, job: TrainJob) -> Iterator[Picture]:
    """For each checked snapshot and stain, a strip of real patches and then their translations."""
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
    yield from _thumbnails(plan, Stored(plan, inputs))
    for training in context.unfinished:
        yield from _snapshots(plan, training)


def _save(path: Path, pixels: np.ndarray) -> str:
    with replacing(path) as partial:
        Image.fromarray(pixels).save(partial)
    return path.name


def run(context: Context, result: Result) -> list[Path]:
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
    return sorted(folder.iterdir())
