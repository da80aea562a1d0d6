"""Gather the translators' checks and cycle reconstructions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from stainshift.steps.context import Context
from stainshift.study.jobs import ProbeJob, Result
from stainshift.study.tidy import write_csv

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
]
RECONSTRUCTIONS = [*RUN, "content", "patch", "ssim", "psnr"]


def run(context: Context, result: Result) -> list[Path]:
    checks, reconstructions, files = [], [], context.files
    for job in context.plan.all_of(ProbeJob, result.inputs):
        with np.load(job.output) as arrays:
            measured, patches = (json.loads(str(arrays[name])) for name in ("checks", "reconstructions"))
        checks += [row | probe.translation.columns() for row, probe in zip(measured, job.probes, strict=True)]
        if job.round_trip:
            reconstructions += [row | job.round_trip[0].columns() for row in patches]
    write_csv(files.checks, pd.DataFrame(checks, columns=CHECKS))
    write_csv(files.reconstructions, pd.DataFrame(reconstructions, columns=RECONSTRUCTIONS))
    return [files.checks, files.reconstructions]
