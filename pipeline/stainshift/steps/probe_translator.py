"""Check a translator and its snapshots, find its worst invention, and measure its round trips."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from stainshift.core.columns import LIKENESS
from stainshift.core.files import replacing
from stainshift.plan.jobs import QualityCheck, QualityCheckJob, Translation
from stainshift.plan.plan import Plan
from stainshift.scoring import quality_checks
from stainshift.scoring.image_quality import psnr, ssim
from stainshift.scoring.probe import Glass, Probe
from stainshift.scoring.stain_classifier import StainClassifier
from stainshift.steps.support.context import Context
from stainshift.steps.support.job_translator import JobTranslator
from stainshift.store.models import StoredModel


def snapshots_of(plan: Plan, translation: Translation) -> list[Translation]:
    """The translation at each earlier snapshot. Only the store knows them: they are in no key."""
    if translation.model is None:
        return []
    stored = StoredModel(plan.model_folder(translation.model))
    earlier = (epoch for epoch in stored.snapshot_epochs() if epoch != stored.card().kept_epoch)
    return [translation.model_copy(update={"epoch": epoch}) for epoch in earlier]


def probe_of(job_translator: JobTranslator, tissue: tuple[str, ...], glass: tuple[str, ...]) -> Probe:
    """Translate the patches that these jobs have cut."""
    real, translated = job_translator.real_and_translated(tissue)
    unfitted_patches, on_glass = 0, None
    for batch in job_translator.stored(tissue):
        translator = job_translator.on(batch.sample)
        if translator and translator.unfitted:
            unfitted_patches += len(batch.pixels)
    if glass:
        before, after = job_translator.real_and_translated(glass)
        on_glass = Glass(before[..., :3], after[..., :3], mask=before[..., 3] > 0)
    return Probe(real, translated, on_glass, unfitted_patches / len(real))


def _likeness(plan: Plan, check: QualityCheck, probe: Probe) -> dict[str, float]:
    """Return the share of the translated patches that pass for the destination, and its two controls."""
    if not (check.learnt and check.real):
        return {}
    real, original, destination = (
        np.concatenate([np.load(path) for path in plan.outputs(names)])
        for names in (check.real, *check.learnt)
    )
    taken = StainClassifier.fitted(original, destination).taken_for_destination
    return dict(zip(LIKENESS, map(taken, (probe.translated, probe.real, real)), strict=True))


class Findings:
    """What the checks of one model have found, as rows for the result files and as named pictures."""

    def __init__(self) -> None:
        self.rows: dict[str, list[dict[str, Any]]] = {"checks": [], "snapshots": [], "failures": []}
        self.pictures: dict[str, np.ndarray] = {}
        self._pictured: set[tuple[str, str, str]] = set()

    def add(self, translation: Translation, probe: Probe, likeness: dict[str, float]) -> None:
        """Picture a finished translator's worst invention, and a direction's new failure or note."""
        inventions = list(map(quality_checks.invention, probe.real, probe.translated))
        worst = inventions.index(max(inventions))
        row = probe.measures | likeness | dict(zip(("invention", "x", "y"), inventions[worst], strict=True))
        said = {"flags": ", ".join(probe.flags), "notes": ", ".join(quality_checks.notes(probe.measures))}
        if translation.epoch is None:
            pair = np.hstack([probe.real[worst], probe.translated[worst]])
            self.pictures[f"invention-{len(self.rows['checks'])}"] = pair
        self.rows["checks" if translation.epoch is None else "snapshots"].append(
            row | said | translation.columns()
        )
        noted = quality_checks.notes(probe.measures) if translation.epoch is None else []
        for flag in (*probe.flags, *noted):
            if (failure := (flag, translation.image_stain, translation.model_stain)) not in self._pictured:
                self._pictured.add(failure)
                self.pictures[f"failure-{len(self.rows['failures'])}"] = probe.example_of(flag)
                kind = "note" if flag in noted else "failure"
                self.rows["failures"].append(translation.columns() | {"flags": flag, "kind": kind})


def _reconstructions(context: Context, job: QualityCheckJob) -> Iterator[dict[str, Any]]:
    if job.round_trip:
        there, back = (JobTranslator(context, job, translation) for translation in job.round_trip)
        for content, names in job.patches.items():
            for patch, pair in enumerate(there.round_trips(back, names)):
                yield {"content": content, "patch": patch, "ssim": ssim(*pair), "psnr": psnr(*pair)}


def run(context: Context, job: QualityCheckJob) -> None:
    findings = Findings()
    # The plan names only the snapshots that are scored, so the store is asked for all of them.
    for check in (check for check in job.probes if check.translation.epoch is None):
        for translation in (check.translation, *snapshots_of(context.plan, check.translation)):
            job_translator = JobTranslator(context, job, translation)
            probe = probe_of(job_translator, check.tissue, check.glass)
            findings.add(translation, probe, _likeness(context.plan, check, probe))
    tables = findings.rows | {"reconstructions": list(_reconstructions(context, job))}
    arrays: dict[str, Any] = findings.pictures | {name: json.dumps(rows) for name, rows in tables.items()}
    with replacing(job.output) as partial:
        np.savez_compressed(partial, **arrays)
