"""Register pairs of images and cut their common patches into one `.npy` of six channels.

Beside it are a `.csv` of the patches' coordinates and a `.json` of each pair's fit.
"""

import json
from typing import Any

import numpy as np
from skimage.transform import AffineTransform

from stainshift.config.tasks import PairedSettings
from stainshift.core.files import write_text
from stainshift.formats.pyramid import Pixels
from stainshift.plan.jobs import RegisterJob
from stainshift.slides.registration import Unregistered, register
from stainshift.slides.slide import Window
from stainshift.slides.stack import write_stack
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import Opened, open_samples


def _register(
    own: Opened, truth: Opened, settings: PairedSettings
) -> tuple[dict[str, Any], dict[Window, Pixels]]:
    """One pair's fit, and its patches of six channels by their windows."""
    try:
        overlay, residual_px = register(own.view, truth.view, own.tissue)
    except Unregistered as reason:
        return {"problem": str(reason), "patches": 0, "patches_left_out": 0}, {}
    windows = overlay.windows(own.tissue, settings.patch_px, settings.patch_px, settings.patches)
    kept = {window: found for window in windows if (found := overlay.patch(window))}
    transform = AffineTransform(overlay.matrix)
    fit = {
        "scale": float(np.mean(transform.scale)),
        "rotation_degrees": float(np.degrees(transform.rotation)),
        **dict(zip(("shift_x_um", "shift_y_um"), transform.translation.tolist(), strict=True)),
        "residual_px": residual_px,
        "patches": len(kept),
        "patches_left_out": len(windows) - len(kept),
    }
    if kept:
        fit["correlation"] = float(np.mean([correlation for _, correlation in kept.values()]))
    else:
        fit["problem"] = (
            "no patch matches" if windows else f"no room for a {settings.patch_px} px patch of tissue"
        )
    return fit, {window: patch for window, (patch, _) in kept.items()}


def run(context: Context, job: RegisterJob) -> None:
    fits = []
    lines = ["image,x,y"]
    opened = open_samples(context.plan, job)  # An iterator, so zipping it with itself gives the pairs.
    with write_stack(job.output, (job.settings.patch_px, job.settings.patch_px, 6)) as append:
        for pair, (own, truth) in enumerate(zip(opened, opened, strict=True)):
            fit, patches = _register(own, truth, job.settings)
            fits.append(fit)
            for window, patch in patches.items():
                append(patch)
                lines.append(f"{2 * pair},{window.x},{window.y}")
        write_text(job.output.with_suffix(".csv"), "\n".join(lines) + "\n")
        write_text(job.output.with_suffix(".json"), json.dumps(fits))
