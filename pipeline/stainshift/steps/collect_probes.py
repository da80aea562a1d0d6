"""Gather the translators' quality checks, cycle reconstructions and label-free scores."""

import json
from typing import Any, get_args

import numpy as np
import pandas as pd

from stainshift.cohort.sheet import Split
from stainshift.core.columns import CHANGES, CLASS_AND_FOLD, LIKENESS, ON_FIELDS, TRANSLATION, TRANSLATOR
from stainshift.core.csv_files import write_csv
from stainshift.plan.jobs import LabelFreeJob, QualityCheckJob, Result, ScoreFieldsJob, TranslateFieldsJob
from stainshift.plan.plan import Plan
from stainshift.scoring.ranking import PATCH_SCORES
from stainshift.steps.support.context import Context

CHECKS = [
    *TRANSLATION,
    "brightness_correlation",
    "spread_kept",
    "glass_painted",
    "unfitted",
    "invention",
    "flags",
    "structure_kept",
    "patches_erased",
    "glass_darkened",
    "glass_as_tissue",
    "mean_change",
    "notes",
    "fold",
    *LIKENESS,
]
LABEL_FREE = [*TRANSLATION, *PATCH_SCORES, "flags", "model", *ON_FIELDS, *CLASS_AND_FOLD]
UNLIKE = "has images unlike their originals"
RECONSTRUCTIONS = [*TRANSLATOR, "content", "patch", "ssim", "psnr", "fold"]


def _rows_on_fields(plan: Plan, job: TranslateFieldsJob) -> list[dict[str, Any]]:
    splits = {plan.sample_in(job, sample).split for sample in job.samples}
    field_splits = "+".join(split for split in get_args(Split) if split in splits)
    models = {translation.method_seed: translation.model for translation in job.translations}
    with np.load(job.output) as arrays:
        rows = json.loads(str(arrays["rows"]))
    return [row | {"model": models[row["method_seed"]], "field_splits": field_splits} for row in rows]


def _with_unlike_images(plan: Plan, row: dict[str, Any]) -> dict[str, Any]:
    """One given image that does not resemble its original fails the method, however good the others are."""
    read = set(plan.given_files)
    samples = (
        (sample for sample in plan.samples.values() if sample.stain == row["image_stain"]) if read else ()
    )
    images = (sample.given.get(row["method"], {}).get(row["model_stain"]) for sample in samples)
    if not any(image and image.file.path in read and not image.resembles for image in images):
        return row
    return row | {"flags": ", ".join(filter(None, [row.get("flags"), UNLIKE]))}


def _label_free(plan: Plan, inputs: tuple[str, ...]) -> pd.DataFrame:
    """Return a row for each candidate, with what up to three jobs measured of it, and then one per class."""
    rows = []
    for on_patches in plan.all_of(LabelFreeJob, inputs):
        rows += json.loads(on_patches.output.read_bytes())
    for on_fields in plan.all_of(TranslateFieldsJob, inputs):
        rows += _rows_on_fields(plan, on_fields)
    for with_labels in plan.all_of(ScoreFieldsJob, inputs):
        rows += json.loads(with_labels.output.read_bytes())
    candidates: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row in rows:
        candidates.setdefault(tuple(row[column] for column in TRANSLATION), {}).update(row)
    whole: list[dict[str, Any]] = [
        _with_unlike_images(plan, row) | {"fold": 1 if plan.study.folds else None}
        for row in candidates.values()
    ]
    names = plan.study.unet.class_names
    by_class = [
        row | scores | {"class": name}
        for row in whole
        for name, scores in zip(names, row.get("by_class", ()), strict=False)
    ]
    table = pd.DataFrame([*whole, *by_class], columns=LABEL_FREE)
    return table.astype(dict.fromkeys(["method_seed", "objects", *CHANGES, "fold"], "Int64"))


def run(context: Context, result: Result) -> None:
    checks, reconstructions, files = [], [], context.files
    for job in context.plan.all_of(QualityCheckJob, result.inputs):
        with np.load(job.output) as arrays:
            for part in ("checks", "snapshots"):
                checks += [row | {"fold": job.fold} for row in json.loads(str(arrays[part]))]
            patches = json.loads(str(arrays["reconstructions"]))
        if job.round_trip:
            reconstructions += [row | job.round_trip[0].columns() | {"fold": job.fold} for row in patches]
    write_csv(
        files.checks, pd.DataFrame([_with_unlike_images(context.plan, row) for row in checks], columns=CHECKS)
    )
    write_csv(files.reconstructions, pd.DataFrame(reconstructions, columns=RECONSTRUCTIONS))
    write_csv(files.label_free, _label_free(context.plan, result.inputs))
