"""Gather the translators' quality checks, cycle reconstructions and label-free scores."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from stainshift.core.columns import TRANSLATION, TRANSLATOR
from stainshift.core.csv_files import write_csv
from stainshift.plan.jobs import LabelFreeJob, QualityCheckJob, Result
from stainshift.scoring.ranking import LABEL_FREE_SCORES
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
]
LABEL_FREE = [*TRANSLATION, *LABEL_FREE_SCORES, "flags", "model"]
RECONSTRUCTIONS = [*TRANSLATOR, "content", "patch", "ssim", "psnr"]


def run(context: Context, result: Result) -> list[Path]:
    checks, reconstructions, files = [], [], context.files
    for job in context.plan.all_of(QualityCheckJob, result.inputs):
        with np.load(job.output) as arrays:
            checks += json.loads(str(arrays["checks"]))
            checks += json.loads(str(arrays["snapshots"]))
            patches = json.loads(str(arrays["reconstructions"]))
        if job.round_trip:
            reconstructions += [row | job.round_trip[0].columns() for row in patches]
    write_csv(files.checks, pd.DataFrame(checks, columns=CHECKS))
    write_csv(files.reconstructions, pd.DataFrame(reconstructions, columns=RECONSTRUCTIONS))
    scores = []
    for scoring in context.plan.all_of(LabelFreeJob, result.inputs):
        scores += json.loads(scoring.output.read_bytes())
    write_csv(files.label_free, pd.DataFrame(scores, columns=LABEL_FREE).astype({"method_seed": "Int64"}))
    return [files.checks, files.reconstructions, files.label_free]
