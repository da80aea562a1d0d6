"""Gather the raw results of the paired and classification tasks, of varied dyes and of fitting per slide."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from stainshift.cohort.sheet import Split
from stainshift.config.tasks import ClassifierSettings
from stainshift.core.columns import IMAGE, TRANSLATOR
from stainshift.core.csv_files import write_csv
from stainshift.plan.jobs import ClassifyJob, CompareJob, DyesJob, FitJob, RegisterJob, Result
from stainshift.plan.plan import Plan
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import entry

MEASURES = [
    *("fsim", "psnr", "ergas", "uqi", "ssim", "mse", "ms_ssim", "rase", "rmse"),
    *("ergas_as_published", "uqi_as_published", "rase_as_published", "h_distance", "e_distance"),
]
FIT = ["scale", "rotation_degrees", "shift_x_um", "shift_y_um", "residual_px", "correlation"]
Rows = Iterator[dict[str, Any]]


def _sample_columns(plan: Plan, sample: str) -> dict[str, Any]:
    return plan.samples[sample].model_dump(include={*IMAGE, "stain", "pair", "label"})


def _pairs(plan: Plan, inputs: tuple[str, ...]) -> Rows:
    for job in plan.all_of(CompareJob, inputs):
        with np.load(job.output) as arrays:
            rows = json.loads(str(arrays["rows"]))
        for patch, row in enumerate(rows):
            named = _sample_columns(plan, plan.jobs[job.registered].samples[row["image"]])
            yield row | named | job.translation.columns() | {"patch": patch}


def _histograms(plan: Plan, inputs: tuple[str, ...]) -> Rows:
    """Yield the histograms, summed over the pairs of a job and split."""
    for job in plan.all_of(CompareJob, inputs):
        sums: dict[Split, Any] = {}
        with np.load(job.output) as arrays:
            centres = (arrays["bins"][1:] + arrays["bins"][:-1]) / 2
            for image, sample in enumerate(plan.jobs[job.registered].samples):
                if f"histograms-{image}" in arrays:
                    split = plan.samples[sample].split
                    sums[split] = sums.get(split, 0) + arrays[f"histograms-{image}"]
        for split, (translated, true) in sums.items():
            for dye, number in np.ndindex(true.shape):
                counts = {"translated": translated[dye, number], "true": true[dye, number]}
                place = {"split": split, "dye": "HE"[dye], "density": centres[number]}
                yield job.translation.columns() | place | counts


def _registrations(plan: Plan, inputs: tuple[str, ...]) -> Rows:
    for job in plan.all_of(RegisterJob, inputs):
        fits = json.loads(job.output.with_suffix(".json").read_bytes())
        yield from (
            fit | _sample_columns(plan, sample) for fit, sample in zip(fits, job.samples[::2], strict=True)
        )


def _dyes(plan: Plan, inputs: tuple[str, ...]) -> Rows:
    for job in plan.all_of(DyesJob, inputs):
        with np.load(job.output) as arrays:
            yield from (row | job.translation.columns() for row in json.loads(str(arrays["rows"])))


def _classes(plan: Plan, inputs: tuple[str, ...]) -> Rows:
    for job in plan.all_of(ClassifyJob, inputs):
        settings, run = plan.model(job.classifiers[0]).settings, job.patches.translation.columns()
        assert isinstance(settings, ClassifierSettings) and settings.labels
        images = [
            _sample_columns(plan, sample) for cut in job.patches.real for sample in plan.jobs[cut].samples
        ]
        for image, seed, predicted in pd.read_csv(job.output).itertuples(index=False):
            yield run | images[image] | {"model_seed": seed, "predicted": settings.labels[predicted]}


def _fits(plan: Plan, inputs: tuple[str, ...]) -> Rows:
    for job in plan.all_of(FitJob, inputs):
        for kind, fits in json.loads(job.output.read_bytes()).items():
            for sample in job.samples:
                if problem := fits[entry(plan.samples[sample])].get("problem"):
                    yield _sample_columns(plan, sample) | {"kind": kind, "problem": problem}


def run(context: Context, result: Result) -> None:
    files = context.files
    tables = {
        files.pairs: (_pairs, [*TRANSLATOR, *IMAGE, "pair", "patch", *MEASURES]),
        files.histograms: (_histograms, [*TRANSLATOR, "split", "dye", "density", "translated", "true"]),
        files.registrations: (
            _registrations,
            ["stain", *IMAGE, "pair", *FIT, "patches", "patches_left_out", "problem"],
        ),
        files.dyes: (_dyes, [*TRANSLATOR, "factor", "patch", "delta_e"]),
        files.classes: (_classes, [*TRANSLATOR, "model_seed", *IMAGE, "label", "predicted"]),
        files.fits: (_fits, ["kind", "stain", *IMAGE, "problem"]),
    }
    for path, (gather, columns) in tables.items():
        rows = [[row.get(column) for column in columns] for row in gather(context.plan, result.inputs)]
        table = pd.DataFrame(rows, columns=columns)
        write_csv(path, table.astype({"method_seed": "Int64"}) if "method_seed" in columns else table)
