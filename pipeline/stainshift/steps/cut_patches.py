"""Cut patches into one uint8 `.npy`, with a `.csv` of their coordinates beside it."""

import numpy as np

from stainshift.config.patches import (
    AnnotatedPatches,
    ClassPatches,
    ObjectPatches,
    PatchRequest,
    PlacedPatches,
    UniformPatches,
    channels,
)
from stainshift.core.files import write_text
from stainshift.core.hashing import seed_from
from stainshift.formats.pyramid import Pixels
from stainshift.plan.jobs import PatchesJob
from stainshift.slides.patches import (
    annotated_windows,
    background_windows,
    class_centres,
    cut,
    object_windows,
    uniform_windows,
)
from stainshift.slides.slide import Window
from stainshift.slides.stack import write_stack
from stainshift.slides.tissue.mask import Tissue
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import Opened, open_samples


def _placement(request: PatchRequest) -> str | None:
    return request.on if isinstance(request, PlacedPatches) else None


def _area_to_cut(opened: Opened, request: PatchRequest) -> Tissue:
    """The mask in which the patches are centred: the glass if the request asks for it, else the tissue."""
    return Tissue(~opened.tissue.mask, opened.tissue.mpp) if _placement(request) == "glass" else opened.tissue


def windows_of(
    opened: Opened, request: PatchRequest, count: int, on_classes: tuple[int, ...] = ()
) -> list[Window]:
    view, annotation, patch_px = opened.view, opened.annotation, request.patch_px
    rng = np.random.default_rng(seed_from(opened.sample.image.fingerprint, patch_px, count))
    if isinstance(request, ClassPatches):
        return [Window.around(view.width / 2, view.height / 2, patch_px)]
    if isinstance(request, UniformPatches) and request.glass_share and not opened.tissue.mask.all():
        on_glass, glass = round(request.glass_share * count), Tissue(~opened.tissue.mask, opened.tissue.mpp)
        return [
            *uniform_windows(view, opened.tissue, patch_px=patch_px, count=count - on_glass, rng=rng),
            *uniform_windows(view, glass, patch_px=patch_px, count=on_glass, rng=rng),
        ]
    if annotation is None:
        return uniform_windows(view, _area_to_cut(opened, request), patch_px=patch_px, count=count, rng=rng)
    if isinstance(request, AnnotatedPatches):
        return annotated_windows(view, annotation, patch_px=patch_px, count=count, rng=rng)
    if on_classes:
        on_objects = [
            Window.around(x, y, patch_px) for x, y in class_centres(annotation, on_classes, rng) / view.scale
        ]
    else:
        on_objects = object_windows(view, annotation, patch_px=patch_px)
    if _placement(request) == "objects":
        return [on_objects[index] for index in rng.permutation(len(on_objects))[:count]]
    elsewhere = background_windows(view, opened.tissue, annotation, patch_px=patch_px, count=count, rng=rng)
    return on_objects + elsewhere if isinstance(request, ObjectPatches) else elsewhere


def _patch(opened: Opened, request: PatchRequest, window: Window) -> Pixels:
    if isinstance(request, ObjectPatches | AnnotatedPatches):
        return cut(opened.view, window, opened.annotation)
    rgb = opened.view.read(window)
    if isinstance(request, ClassPatches):
        return np.dstack([rgb, np.full_like(rgb[..., 0], request.classes.index(opened.sample.label))])
    if channels(request) == 4:
        return np.dstack([rgb, _area_to_cut(opened, request).within(opened.view, window)])
    return rgb


def run(context: Context, job: PatchesJob) -> None:
    request = job.request
    lines = ["image,x,y"]
    with write_stack(job.output, (request.patch_px, request.patch_px, channels(request))) as append:
        for image, opened in enumerate(open_samples(context.plan, job)):
            for window in windows_of(
                opened, request, job.counts[image], job.on_classes[image] if job.on_classes else ()
            ):
                append(_patch(opened, request, window))
                lines.append(f"{image},{window.x},{window.y}")
        write_text(job.output.with_suffix(".csv"), "\n".join(lines) + "\n")
