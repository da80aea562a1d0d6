"""Score one method's seeds and stored snapshots without any label of the target."""

import json

import numpy as np
from scipy.stats import wasserstein_distance

from stainshift.config.method import MethodSettings
from stainshift.core.files import write_text
from stainshift.plan.jobs import LabelFreeJob, Translation
from stainshift.scoring.image_quality import ssim
from stainshift.scoring.label_free import agreement, domain_shift, respond
from stainshift.scoring.likelihood import load_pixelcnn, spread_indices, tile_bits
from stainshift.steps.probe_translator import probe_of, snapshots_of
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import device_for
from stainshift.steps.support.job_segmenters import job_segmenters
from stainshift.steps.support.job_translator import JobTranslator
from stainshift.training.patches import Patches


def _cycle_ssim(context: Context, job: LabelFreeJob, there: JobTranslator, t: Translation) -> float:
    """Missing for a model that translates only one way."""
    if t.model is None:
        return np.nan
    model = context.plan.model(t.model)
    assert isinstance(model.settings, MethodSettings)
    if len(model.settings.destinations(model.stains)) < 2:
        return np.nan
    back = JobTranslator(context, job, t.model_copy(update={"destination": 1 - t.destination}))
    return float(np.mean([ssim(*pair) for pair in there.round_trips(back, job.tissue)]))


def run(context: Context, job: LabelFreeJob) -> None:
    plan, device, rows = context.plan, device_for(context), []
    segmenters = job_segmenters(context, job.segmenters)
    pixelcnn = load_pixelcnn(plan.model_folder(job.pixelcnn), device) if job.pixelcnn else None

    def bits(patches: np.ndarray) -> np.ndarray:
        assert pixelcnn is not None
        tiles = Patches([patches], pixelcnn.settings.tile_px)
        return tile_bits(pixelcnn, tiles, spread_indices(len(tiles), job.tiles))

    source = np.concatenate([np.load(path) for path in plan.outputs(job.real)])
    expected, expected_bits = respond(segmenters, source), bits(source) if pixelcnn else np.empty(0)
    candidates = [t for final in job.translations for t in (*snapshots_of(plan, final), final)]
    for t in candidates:
        job_translator = JobTranslator(context, job, t)
        probe = probe_of(job_translator, job.tissue, job.glass)
        found = respond(segmenters, probe.translated)
        scores = {
            "domain_shift": domain_shift(expected, found),
            "agreement": agreement(expected, found),
            "likelihood_distance": wasserstein_distance(expected_bits, bits(probe.translated))
            if pixelcnn
            else np.nan,
            "cycle_ssim": _cycle_ssim(context, job, job_translator, t),
        }
        rows.append(t.columns() | scores | {"flags": ", ".join(probe.flags), "model": t.model})
    write_text(job.output, json.dumps(rows))
