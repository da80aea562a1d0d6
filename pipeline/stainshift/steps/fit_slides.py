"""Measure each image's tissue and glass once, for every method that is fitted per slide."""

import json
from typing import Any

import numpy as np

from stainshift.core.files import write_text
from stainshift.core.hashing import seed_from
from stainshift.plan.jobs import FitJob
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import entry, open_samples
from stainshift.translation.classical import Unfittable, measure_colours, statistics_for


def run(context: Context, job: FitJob) -> None:
    found: dict[str, dict[str, Any]] = {kind: {} for kind in job.kinds}
    for opened in open_samples(context.plan, job):
        rng = np.random.default_rng(seed_from(opened.sample.image.fingerprint))
        colours = measure_colours(opened.view, opened.tissue, rng)
        for kind, fits in found.items():
            try:
                statistics = statistics_for(kind).fit(colours.tissue).tolist()
                fits[entry(opened.sample)] = {"statistics": statistics, "glass": colours.glass}
            except Unfittable as reason:
                fits[entry(opened.sample)] = {"problem": str(reason)}
    write_text(job.output, json.dumps(found))
