"""Cut patches into one uint8 `.npy`, with a `.csv` of their coordinates beside it."""

import numpy as np

from stainshift.slides.patches import background_windows, cut, object_windows, uniform_windows
from stainshift.slides.slide import Window
from stainshift.slides.stack import write_stack
from stainshift.slides.tissue import Tissue
from stainshift.steps.context import Context
from stainshift.steps.inputs import Opened, open_samples
from stainshift.study.base import seed_from
from stainshift.study.files import write_text
from stainshift.study.jobs import PatchesJob
from stainshift.study.settings import ObjectPatches, PatchRequest, PlacedPatches


def _on_glass(request: PatchRequest) -> bool:
    return isinstance(request, PlacedPatches) and request.on == "glass"


def windows_of(opened: Opened, request: PatchRequest, count: int) -> list[Window]:
    view, tissue, annotation, patch_px = opened.view, opened.tissue, opened.annotation, request.patch_px
    rng = np.random.default_rng(seed_from(opened.sample.image.fingerprint, patch_px, count))
    if _on_glass(request):
        tissue = Tissue(~tissue.mask, tissue.mpp)
    if annotation is None:
        return uniform_windows(view, tissue, patch_px=patch_px, count=count, rng=rng)
    on_objects = object_windows(view, annotation, patch_px=patch_px)
    if isinstance(request, PlacedPatches) and request.on == "objects":
        return [on_objects[index] for index in rng.permutation(len(on_objects))[:count]]
    elsewhere = background_windows(view, tissue, annotation, patch_px=patch_px, count=count, rng=rng)
    return on_objects + elsewhere if isinstance(request, ObjectPatches) else elsewhere


def run(context: Context, job: PatchesJob) -> None:
    patch_px, labelled, glass = (
        job.request.patch_px,
        isinstance(job.request, ObjectPatches),
        _on_glass(job.request),
    )
    lines = ["image,x,y"]
    with write_stack(job.output, (patch_px, patch_px, 3 + (labelled or glass))) as append:
        for image, opened in enumerate(open_samples(context.plan, job)):
            for window in windows_of(opened, job.request, job.counts[image]):
                patch = cut(opened.view, window, opened.annotation if labelled else None)
                append(np.dstack([patch, ~opened.tissue.within(opened.view, window)]) if glass else patch)
                lines.append(f"{image},{window.x},{window.y}")
        write_text(job.output.with_suffix(".csv"), "\n".join(lines) + "\n")
