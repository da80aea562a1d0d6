"""Check a translator and its snapshots, find its worst invention, and measure its round trips."""

import json
import math
from typing import Any

import numpy as np

from stainshift.core.files import replacing
from stainshift.plan.jobs import QualityCheck, QualityCheckJob, Translation
from stainshift.plan.plan import Plan
from stainshift.scoring import quality_checks
from stainshift.scoring.failure_examples import darkest_glass, worst_on_tissue
from stainshift.scoring.image_quality import psnr, ssim
from stainshift.steps.support.context import Context
from stainshift.steps.support.job_translator import JobTranslator
from stainshift.store.models import StoredModel

Checked = tuple[str, Translation, QualityCheck]
"""What a translator or snapshot failed, which it is, and the patches that it was checked on."""


def snapshots_of(plan: Plan, translation: Translation) -> list[Translation]:
    """The translation at each earlier snapshot. Only the store knows them: they are in no key."""
    if translation.model is None:
        return []
    stored = StoredModel(plan.model_folder(translation.model))
    earlier = (epoch for epoch in stored.snapshot_epochs() if epoch != stored.card().kept_epoch)
    return [translation.model_copy(update={"epoch": epoch}) for epoch in earlier]


def fault_measures(
    job_translator: JobTranslator,
    tissue: tuple[str, ...],
    glass: tuple[str, ...],
    real: np.ndarray,
    translated: np.ndarray,
) -> dict[str, float]:
    """The measures of all quality checks. `real` and `translated` are the patches of the `tissue` jobs."""
    unfitted_patches = 0
    for batch in job_translator.stored(tissue):
        translator = job_translator.on(batch.sample)
        if translator and translator.unfitted:
            unfitted_patches += len(batch.pixels)
    unfitted = unfitted_patches / len(real)
    on_glass = dict.fromkeys(quality_checks.GLASS_MEASURES, math.nan)
    if glass:
        before, after = job_translator.real_and_translated(glass)
        on_glass = quality_checks.on_glass(before[..., :3], after[..., :3], before[..., 3] > 0, translated)
    return quality_checks.on_tissue(real, translated) | on_glass | {"unfitted": unfitted}


def _example_of(flag: str, job_translator: JobTranslator, check: QualityCheck) -> np.ndarray:
    """The patch that shows a failure best, and its translation at its right."""
    measure = quality_checks.CHECKS[flag].measure
    if measure in quality_checks.GLASS_MEASURES:
        before, after = job_translator.real_and_translated(check.glass)
        worst = darkest_glass(before[..., :3], after[..., :3], before[..., 3] > 0)
    else:
        before, after = job_translator.real_and_translated(check.tissue)
        worst = worst_on_tissue(measure, before, after)
    return np.hstack([before[worst, ..., :3], after[worst, ..., :3]])


def _check(
    job_translator: JobTranslator, check: QualityCheck
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A row of `checks.csv`, and the patch with the worst invention."""
    real, translated = job_translator.real_and_translated(check.tissue)
    inventions = list(map(quality_checks.invention, real, translated))
    worst = inventions.index(max(inventions))
    measured = fault_measures(job_translator, check.tissue, check.glass, real, translated)
    place = dict(zip(("invention", "x", "y"), inventions[worst], strict=True))
    findings = {
        "flags": ", ".join(quality_checks.flags(measured)),
        "notes": ", ".join(quality_checks.notes(measured)),
    }
    return measured | place | findings, {"real": real[worst].copy(), "translated": translated[worst].copy()}


def _first_failures(checked: list[Checked]) -> list[Checked]:
    """Each failure of each direction once, and by itself."""
    first: dict[tuple[str, str, str], Checked] = {}
    for flags, translation, check in checked:
        for flag in filter(None, flags.split(", ")):
            first.setdefault(
                (flag, translation.image_stain, translation.model_stain), (flag, translation, check)
            )
    return list(first.values())


def run(context: Context, job: QualityCheckJob) -> None:
    checks, snapshots, reconstructions = [], [], []
    checked: list[Checked] = []
    arrays: dict[str, Any] = {}
    # The plan names only the snapshots that are scored, so the store is asked for all of them.
    final = [check for check in job.probes if check.translation.epoch is None]
    for number, check in enumerate(final):
        row, worst = _check(JobTranslator(context, job, check.translation), check)
        checks.append(row | check.translation.columns())
        checked.append((row["flags"], check.translation, check))
        arrays |= {f"{number}-{name}": patch for name, patch in worst.items()}
        for snapshot in snapshots_of(context.plan, check.translation):
            row, _ = _check(JobTranslator(context, job, snapshot), check)
            snapshots.append(row | snapshot.columns())
            checked.append((row["flags"], snapshot, check))
    failures = _first_failures(checked)
    for number, (flag, translation, check) in enumerate(failures):
        arrays[f"failure-{number}"] = _example_of(flag, JobTranslator(context, job, translation), check)
    if job.round_trip:
        there, back = (JobTranslator(context, job, translation) for translation in job.round_trip)
        for content, names in job.patches.items():
            reconstructions += [
                {"content": content, "patch": patch, "ssim": ssim(*pair), "psnr": psnr(*pair)}
                for patch, pair in enumerate(there.round_trips(back, names))
            ]
    tables = {"checks": checks, "snapshots": snapshots, "reconstructions": reconstructions}
    tables["failures"] = [translation.columns() | {"flags": flag} for flag, translation, _ in failures]
    arrays |= {name: json.dumps(rows) for name, rows in tables.items()}
    with replacing(job.output) as partial:
        np.savez_compressed(partial, **arrays)
