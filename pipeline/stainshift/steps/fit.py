"""Measure each image's tissue once, for every method that is fitted per slide."""

import json
from typing import Any

import numpy as np
import torch

from stainshift.slides.patches import tissue_colours
from stainshift.steps.context import Context
from stainshift.steps.inputs import entry, open_samples
from stainshift.study.base import seed_from
from stainshift.study.files import write_text
from stainshift.study.jobs import FitJob
from stainshift.translation.classical import Unfittable
from stainshift.translation.interface import method_module


def run(context: Context, job: FitJob) -> None:
    found: dict[str, dict[str, Any]] = {kind: {} for kind in job.kinds}
    for opened in open_samples(context.plan, job):
        rng = np.random.default_rng(seed_from(opened.sample.image.fingerprint))
        colours = torch.from_numpy(tissue_colours(opened.view, opened.tissue, rng))
        for kind, fits in found.items():
            try:
                fits[entry(opened.sample)] = {"statistics": method_module(kind).fit(colours).tolist()}
            except Unfittable as reason:
                fits[entry(opened.sample)] = {"problem": str(reason)}
    write_text(job.output, json.dumps(found))
