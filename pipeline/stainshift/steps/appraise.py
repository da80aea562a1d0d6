"""Score one method's seeds and stored snapshots without any label of the target."""

import json

import numpy as np
from scipy.stats import wasserstein_distance

from stainshift.scoring import faults
from stainshift.scoring.image_quality import ssim
from stainshift.scoring.label_free import agreement, domain_shift, respond
from stainshift.scoring.likelihood import load_pixelcnn, spread_indices, tile_bits
from stainshift.scoring.mds1 import load_segmenter
from stainshift.steps.context import Context
from stainshift.steps.device import device_for
from stainshift.steps.probe import fault_measures, snapshots_of
from stainshift.steps.translating import Translating
from stainshift.study.files import write_text
from stainshift.study.jobs import AppraiseJob, Translation
from stainshift.training.patches import Patches


def _cycle_ssim(context: Context, job: AppraiseJob, there: Translating, t: Translation) -> float:
    """Missing for a model that translates only one way."""
    if t.model is None or len(context.plan.model(t.model).stains) < 2:
        return np.nan
    back = Translating(context, job, t.model_copy(update={"destination": 1 - t.destination}))
    trips = ((real, back.batch(s, there.batch(s, real))) for s, real in there.stored(job.tissue))
    return float(np.mean([value for trip in trips for value in map(ssim, *trip)]))


def run(context: Context, job: AppraiseJob) -> None:
    plan, device, rows = context.plan, device_for(context), []
    segmenters = [load_segmenter(plan.model_folder(name), device) for name in job.unets]
    pixelcnn = load_pixelcnn(plan.model_folder(job.pixelcnn), device) if job.pixelcnn else None

    def bits(patches: np.ndarray) -> np.ndarray:
        assert pixelcnn is not None
        tiles = Patches([patches], pixelcnn.settings.tile_px)
        return tile_bits(pixelcnn, tiles, spread_indices(len(tiles), job.tiles))

    source = np.concatenate([np.load(path) for path in plan.outputs(job.real)])
    expected, expected_bits = respond(segmenters, source), bits(source) if pixelcnn else np.empty(0)
    candidates = [t for final in job.translations for t in (*snapshots_of(plan, final), final)]
    for t in candidates:
        translating = Translating(context, job, t)
        real, translated = translating.both(job.tissue)
        found = respond(segmenters, translated)
        measured = fault_measures(translating, job.tissue, job.glass, real, translated)
        scores = {
            "domain_shift": domain_shift(expected, found),
            "agreement": agreement(expected, found),
            "likelihood_distance": wasserstein_distance(expected_bits, bits(translated))
            if pixelcnn
            else np.nan,
            "cycle_ssim": _cycle_ssim(context, job, translating, t),
        }
        rows.append(t.columns() | scores | {"flags": ", ".join(faults.flags(measured)), "model": t.model})
    write_text(job.output, json.dumps(rows))
