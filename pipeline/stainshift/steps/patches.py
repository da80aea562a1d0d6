"""Cut patches into one uint8 `.npy`, with a `.csv` of their coordinates beside it."""

import numpy as np

from stainshift.slides.patches import background_windows, cut, object_windows, uniform_windows
from stainshift.slides.slide import Window
from stainshift.slides.stack import write_stack
from stainshift.steps.context import Context
from stainshift.steps.inputs import Opened, open_samples
from stainshift.study.base import seed_from
from stainshift.study.files import write_text
from stainshift.study.jobs import PatchesJob
from stainshift.study.settings import ObjectPatches, PatchRequest


def windows_of(opened: Opened, request: PatchRequest, count: int) -> list[Window]:
    view, tissue, annotation, patch_px = opened.view, opened.tissue, opened.annotation, request.patch_px
    rng = np.random.default_rng(seed_from(opened.sample.image.fingerprint, patch_px, count))
    if annotation is None:
        return uniform_windows(view, tissue, patch_px=patch_px, count=count, rng=rng)
    elsewhere = background_windows(view, tissue, annotation, patch_px=patch_px, count=count, rng=rng)
    return object_windows(view, annotation, patch_px=patch_px) + elsewhere


def run(context: Context, job: PatchesJob) -> None:
    patch_px = job.request.patch_px
    lines = ["image,x,y"]
    with write_stack(job.output, (patch_px, patch_px, 3 + isinstance(job.request, ObjectPatches))) as append:
        for image, opened in enumerate(open_samples(context.plan, job)):
            for window in windows_of(opened, job.request, job.counts[image]):
                append(cut(opened.view, window, opened.annotation))
                lines.append(f"{image},{window.x},{window.y}")
        write_text(job.output.with_suffix(".csv"), "\n".join(lines) + "\n")
