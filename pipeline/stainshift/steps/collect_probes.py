"""Gather the translators' checks, cycle reconstructions and label-free scores."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from stainshift.core.csv_files import write_csv
from stainshift.plan.jobs import LabelFreeJob, QualityCheckJob, Result
from stainshift.scoring.ranking import HIGHER_IS_BETTER
from stainshift.steps.support.context import Context

RUN = ["image_stain", "model_stain", "method", "method_seed"]
CHECKS = [
    *RUN,
    "epoch",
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
]
LABEL_FREE = [*RUN, "epoch", *HIGHER_IS_BETTER, "flags", "model"]
RECONSTRUCTIONS = [*RUN, "content", "patch", "ssim", "psnr"]


def run(context: Context, result: Result) -> list[Path]:
    checks, reconstructions, files = [], [], context.files
    for job in context.plan.all_of(QualityCheckJob, result.inputs):
        with np.load(job.output) as arrays:
            checks += [row for name in ("checks", "snapshots") for row in json.loads(str(arrays[name]))]
            patches = json.loads(str(arrays["reconstructions"]))
        if job.round_trip:
            reconstructions += [row | job.round_trip[0].columns() for row in patches]
    write_csv(files.checks, pd.DataFrame(checks, columns=CHECKS))
    write_csv(files.reconstructions, pd.DataFrame(reconstructions, columns=RECONSTRUCTIONS))
    appraising = context.plan.all_of(LabelFreeJob, result.inputs)
    appraised = [row for job in appraising for row in json.loads(job.output.read_bytes())]
    write_csv(files.label_free, pd.DataFrame(appraised, columns=LABEL_FREE).astype({"method_seed": "Int64"}))
    return [files.checks, files.reconstructions, files.label_free]
