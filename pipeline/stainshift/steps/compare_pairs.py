"""Compare one translation of registered patches with the same tissue from the source's scanner."""

import json
from collections import defaultdict
from typing import Any

import numpy as np

from stainshift.core.files import replacing
from stainshift.plan.jobs import CompareJob
from stainshift.scoring import dyes
from stainshift.scoring.image_quality import all_measures
from stainshift.steps.support.context import Context
from stainshift.steps.support.job_translator import JobTranslator

EXAMPLES = 3


def run(context: Context, job: CompareJob) -> None:
    """Pictures are strips of squares: the input, its translation and the truth."""
    job_translator = JobTranslator(context, job, job.translation)
    positions = {name: image for image, name in enumerate(context.plan.jobs[job.registered].samples)}
    rows: list[dict[str, Any]] = []
    histograms: dict[int, Any] = defaultdict(int)
    strips: dict[int, list[tuple[float, np.ndarray]]] = {}
    for batch in job_translator.stored((job.registered,)):
        image = positions[batch.sample.sample]
        for real, made in zip(batch.pixels, job_translator.translate(batch).pixels, strict=True):
            translated, truth = made[..., :3], made[..., 3:]
            rows.append(
                {"image": image} | all_measures(truth, translated) | dyes.distances(truth, translated)
            )
            histograms[image] += np.stack([dyes.histograms(translated), dyes.histograms(truth)])
            strip = rows[-1]["psnr"], np.hstack([real[..., :3], translated, truth])
            first, worst = strips.get(image, [strip, strip])
            strips[image] = [first, min(worst, strip, key=lambda found: found[0])]

    held_out = [image for image in job.shown if image in strips]
    pictures = [("pair", image, *strips[image][0]) for image in held_out[:EXAMPLES]]
    pictures += [
        ("worst_pair", image, *strips[image][1])
        for image in sorted(held_out, key=lambda i: strips[i][1][0])[:1]
    ]
    if held_out and job.translation.model is None:
        real, _, truth = np.hsplit(pictures[0][3], 3)
        pictures.append(
            (
                "dyes",
                held_out[0],
                pictures[0][2],
                np.hstack([real, *dyes.dye_images(real), truth, *dyes.dye_images(truth)]),
            )
        )
    arrays: dict[str, Any] = {f"histograms-{image}": counts for image, counts in histograms.items()}
    arrays |= {f"picture-{number}": picture[3] for number, picture in enumerate(pictures)}
    index = [{"kind": kind, "image": image, "psnr": psnr} for kind, image, psnr, _ in pictures]
    with replacing(job.output) as partial:
        np.savez_compressed(
            partial, rows=json.dumps(rows), pictures=json.dumps(index), bins=dyes.BIN_EDGES, **arrays
        )
