"""Check one translator for faults, find its worst invention, and measure its cycle reconstructions."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch

from stainshift.scoring import faults
from stainshift.scoring.image_quality import psnr, ssim
from stainshift.steps.context import Context
from stainshift.steps.device import device_for, translator_for
from stainshift.study.files import replacing
from stainshift.study.jobs import ProbeJob, Translation

BATCH_SIZE = 4


def _load(files: list[Path]) -> np.ndarray:
    return np.concatenate([np.load(file) for file in files])


def _translated(context: Context, translation: Translation, patches: np.ndarray) -> np.ndarray:
    device = device_for(context)
    translator = translator_for(context, translation, device)
    assert translator is not None
    batches = torch.from_numpy(patches).permute(0, 3, 1, 2).split(BATCH_SIZE)
    return torch.cat([translator(batch.to(device)).cpu() for batch in batches]).permute(0, 2, 3, 1).numpy()


def run(context: Context, job: ProbeJob) -> None:
    plan = context.plan
    checks, reconstructions = [], []
    arrays: dict[str, Any] = {}
    for number, probe in enumerate(job.probes):
        real = _load(plan.outputs(probe.tissue))
        translated = _translated(context, probe.translation, real)
        inventions = list(map(faults.invention, real, translated))
        worst = inventions.index(max(inventions))
        arrays |= {f"{number}-real": real[worst], f"{number}-translated": translated[worst]}
        measured = {
            "brightness_correlation": faults.brightness_correlation(real, translated),
            "spread_kept": faults.spread_kept(real, translated),
            "glass_painted": math.nan,
        }
        if probe.glass:
            real, mask = np.split(_load(plan.outputs(probe.glass)), [3], axis=3)
            translated = _translated(context, probe.translation, real)
            measured["glass_painted"] = faults.glass_painted(real, translated, mask[..., 0] > 0)
        place = dict(zip(("invention", "x", "y"), inventions[worst], strict=True))
        checks.append(measured | place | {"flags": ", ".join(faults.flags(measured))})
    for content, names in job.patches.items():
        if names and job.round_trip:
            real = back = _load(plan.outputs(names))
            for translation in job.round_trip:
                back = _translated(context, translation, back)
            reconstructions += [
                {"content": content, "patch": patch, "ssim": ssim(*pair), "psnr": psnr(*pair)}
                for patch, pair in enumerate(zip(real, back, strict=True))
            ]
    with replacing(job.output) as partial:
        np.savez_compressed(
            partial, checks=json.dumps(checks), reconstructions=json.dumps(reconstructions), **arrays
        )
