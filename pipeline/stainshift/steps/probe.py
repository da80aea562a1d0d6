"""Check one translator for faults, find its worst invention, and measure its cycle reconstructions."""

import json
import math
from typing import Any

import numpy as np

from stainshift.scoring import faults
from stainshift.scoring.image_quality import psnr, ssim
from stainshift.steps.context import Context
from stainshift.steps.translating import Translating
from stainshift.study.files import replacing
from stainshift.study.jobs import ProbeJob


def fault_measures(
    translating: Translating,
    tissue: tuple[str, ...],
    glass: tuple[str, ...],
    real: np.ndarray,
    translated: np.ndarray,
) -> dict[str, float]:
    """`real` and `translated` are the patches of the `tissue` jobs."""
    translators = ((translating.on(sample), len(own)) for sample, own in translating.stored(tissue))
    measured = {
        "brightness_correlation": faults.brightness_correlation(real, translated),
        "spread_kept": faults.spread_kept(real, translated),
        "glass_painted": math.nan,
        "unfitted": sum(count for used, count in translators if used and used.unfitted) / len(real),
    }
    if glass:
        real, translated = translating.both(glass)
        measured["glass_painted"] = faults.glass_painted(real[..., :3], translated[..., :3], real[..., 3] > 0)
    return measured


def run(context: Context, job: ProbeJob) -> None:
    checks, reconstructions = [], []
    arrays: dict[str, Any] = {}
    for number, probe in enumerate(job.probes):
        translating = Translating(context, job, probe.translation)
        real, translated = translating.both(probe.tissue)
        inventions = list(map(faults.invention, real, translated))
        worst = inventions.index(max(inventions))
        arrays |= {f"{number}-real": real[worst], f"{number}-translated": translated[worst]}
        measured = fault_measures(translating, probe.tissue, probe.glass, real, translated)
        place = dict(zip(("invention", "x", "y"), inventions[worst], strict=True))
        checks.append(measured | place | {"flags": ", ".join(faults.flags(measured))})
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
    with replacing(job.output) as partial:
        np.savez_compressed(
            partial, checks=json.dumps(checks), reconstructions=json.dumps(reconstructions), **arrays
        )
