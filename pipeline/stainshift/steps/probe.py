"""Check a translator and its snapshots, find its worst invention, and measure its round trips."""

import json
import math
from typing import Any

import numpy as np

from stainshift.scoring import faults
from stainshift.scoring.image_quality import psnr, ssim
from stainshift.steps.context import Context
from stainshift.steps.translating import Translating
from stainshift.study.files import replacing
from stainshift.study.jobs import Probe, ProbeJob, Translation
from stainshift.study.plan import Plan
from stainshift.training.store import StoredModel


def snapshots_of(plan: Plan, translation: Translation) -> list[Translation]:
    """The store says which there are, since they are no part of a model's key."""
    if translation.model is None:
        return []
    stored = StoredModel(plan.model_folder(translation.model))
    earlier = (epoch for epoch in stored.snapshot_epochs() if epoch != stored.card().kept_epoch)
    return [translation.model_copy(update={"epoch": epoch}) for epoch in earlier]


def fault_measures(
    translating: Translating,
    tissue: tuple[str, ...],
    glass: tuple[str, ...],
    real: np.ndarray,
    translated: np.ndarray,
) -> dict[str, float]:
    """`real` and `translated` are the patches of the `tissue` jobs."""
    translators = ((translating.on(sample), len(own)) for sample, own in translating.stored(tissue))
    unfitted = sum(count for used, count in translators if used and used.unfitted) / len(real)
    on_glass = dict.fromkeys(faults.GLASS_MEASURES, math.nan)
    if glass:
        before, after = translating.both(glass)
        on_glass = faults.on_glass(before[..., :3], after[..., :3], before[..., 3] > 0, translated)
    return faults.on_tissue(real, translated) | on_glass | {"unfitted": unfitted}


def _check(translating: Translating, probe: Probe) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A row of `checks.csv`, and the patch with the worst invention."""
    real, translated = translating.both(probe.tissue)
    inventions = list(map(faults.invention, real, translated))
    worst = inventions.index(max(inventions))
    measured = fault_measures(translating, probe.tissue, probe.glass, real, translated)
    place = dict(zip(("invention", "x", "y"), inventions[worst], strict=True))
    findings = {"flags": ", ".join(faults.flags(measured)), "notes": ", ".join(faults.notes(measured))}
    return measured | place | findings, {"real": real[worst].copy(), "translated": translated[worst].copy()}


def run(context: Context, job: ProbeJob) -> None:
    checks, snapshots, reconstructions = [], [], []
    arrays: dict[str, Any] = {}
    # The plan names only the snapshots that are scored, so the store is asked for all of them.
    for number, probe in enumerate(probe for probe in job.probes if probe.translation.epoch is None):
        row, worst = _check(Translating(context, job, probe.translation), probe)
        checks.append(row | probe.translation.columns())
        arrays |= {f"{number}-{name}": patch for name, patch in worst.items()}
        for snapshot in snapshots_of(context.plan, probe.translation):
            snapshots.append(_check(Translating(context, job, snapshot), probe)[0] | snapshot.columns())
    if job.round_trip:
        there, back = (Translating(context, job, translation) for translation in job.round_trip)
        for content, names in job.patches.items():
            pairs = (
                pair
                for sample, real in there.stored(names)
                for pair in zip(real, back.batch(sample, there.batch(sample, real)), strict=True)
            )
            reconstructions += [
                {"content": content, "patch": patch, "ssim": ssim(*pair), "psnr": psnr(*pair)}
                for patch, pair in enumerate(pairs)
            ]
    tables = {"checks": checks, "snapshots": snapshots, "reconstructions": reconstructions}
    arrays |= {name: json.dumps(rows) for name, rows in tables.items()}
    with replacing(job.output) as partial:
        np.savez_compressed(partial, **arrays)
