"""Compare one translation of registered patches with the same tissue from the source's scanner."""

import json
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from stainshift.core.files import replacing
from stainshift.plan.jobs import CompareJob
from stainshift.scoring import dyes
from stainshift.scoring.image_quality import all_measures
from stainshift.steps.support.context import Context
from stainshift.steps.support.job_translator import JobTranslator

EXAMPLES = 3


class Picture(NamedTuple):
    kind: str
    image: int
    psnr: float
    strip: np.ndarray
    """Squares side by side. Those of a pair are the input, its translation and the truth."""


def _pictures(job: CompareJob, first: dict[int, Picture], worst: dict[int, Picture]) -> list[Picture]:
    """The first patch of a few images, the worst patch of all and, without a translator, the dyes."""
    shown = [image for image in job.shown if image in first]
    if not shown:
        return []
    pictures = [first[image] for image in shown[:EXAMPLES]]
    worst_of_all = min((worst[image] for image in shown), key=lambda picture: picture.psnr)
    pictures.append(worst_of_all._replace(kind="worst_pair"))
    if job.translation.model is None:
        real, _, truth = np.hsplit(pictures[0].strip, 3)
        strip = np.hstack([real, *dyes.dye_images(real), truth, *dyes.dye_images(truth)])
        pictures.append(pictures[0]._replace(kind="dyes", strip=strip))
    return pictures


def run(context: Context, job: CompareJob) -> None:
    job_translator = JobTranslator(context, job, job.translation)
    positions = {name: image for image, name in enumerate(context.plan.jobs[job.registered].samples)}
    rows: list[dict[str, Any]] = []
    histograms: dict[int, Any] = defaultdict(int)
    first: dict[int, Picture] = {}
    worst: dict[int, Picture] = {}
    for batch in job_translator.stored((job.registered,)):
        image = positions[batch.sample.sample]
        for real, made in zip(batch.pixels, job_translator.translate(batch).pixels, strict=True):
            translated, truth = made[..., :3], made[..., 3:]
            measures = all_measures(truth, translated) | dyes.distances(truth, translated)
            rows.append({"image": image} | measures)
            histograms[image] += np.stack([dyes.histograms(translated), dyes.histograms(truth)])
            picture = Picture("pair", image, measures["psnr"], np.hstack([real[..., :3], translated, truth]))
            first.setdefault(image, picture)
            if image not in worst or picture.psnr < worst[image].psnr:
                worst[image] = picture

    pictures = _pictures(job, first, worst)
    arrays: dict[str, Any] = {f"histograms-{image}": counts for image, counts in histograms.items()}
    arrays |= {f"picture-{number}": picture.strip for number, picture in enumerate(pictures)}
    index = [{"kind": kind, "image": image, "psnr": psnr} for kind, image, psnr, _ in pictures]
    with replacing(job.output) as partial:
        np.savez_compressed(
            partial, rows=json.dumps(rows), pictures=json.dumps(index), bins=dyes.BIN_EDGES, **arrays
        )
