"""Translate with the dye inputs multiplied, and measure how the output changes (Zhao et al., Figure 5)."""

import json
from typing import Any

import numpy as np
from skimage.color import deltaE_cie76, rgb2lab

from stainshift.core.files import replacing
from stainshift.plan.jobs import DyesJob
from stainshift.scoring.dyes import dye_images
from stainshift.steps.support.context import Context
from stainshift.steps.support.job_translator import JobTranslator

FACTORS = (0.6, 0.9, 1.0, 1.1, 1.2)
EXAMPLES = 2


def run(context: Context, job: DyesJob) -> None:
    """Pictures are strips of squares: the input, its two dyes, and the output for each factor."""
    outputs = {}
    for factor in FACTORS:
        varied = job.translation.model_copy(
            update={"options": job.translation.options | {"dye_factor": factor}}
        )
        real, outputs[factor] = JobTranslator(context, job, varied).real_and_translated(job.patches)
    rows = [
        {
            "factor": factor,
            "patch": patch,
            "delta_e": float(deltaE_cie76(rgb2lab(plain), rgb2lab(own)).mean()),
        }
        for factor, made in outputs.items()
        for patch, (plain, own) in enumerate(zip(outputs[1], made, strict=True))
    ]
    shown = range(0, len(real), max(1, len(real) // EXAMPLES))[:EXAMPLES]
    arrays: dict[str, Any] = {
        f"picture-{number}": np.hstack(
            [real[at], *dye_images(real[at]), *(made[at] for made in outputs.values())]
        )
        for number, at in enumerate(shown)
    }
    index = [{"kind": "varied_dyes"} for _ in shown]
    with replacing(job.output) as partial:
        np.savez_compressed(partial, rows=json.dumps(rows), pictures=json.dumps(index), **arrays)
