"""Translate and segment a few examples for the gallery, window by window as MDS1 does."""

import math
from typing import Any

import numpy as np
import torch
from PIL import Image

from stainshift.core.files import replacing
from stainshift.core.labels import OBJECT
from stainshift.networks.tensors import centre
from stainshift.plan.jobs import GalleryJob
from stainshift.segmentation.tiling import segment_area
from stainshift.slides.patches import object_windows, uniform_windows
from stainshift.slides.slide import View, Window
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import device_for
from stainshift.steps.support.inputs import Opened, open_samples
from stainshift.steps.support.job_segmenters import job_segmenters
from stainshift.steps.support.job_translator import JobTranslator
from stainshift.translation.interface import Place, Translator

LEAST_TILES = 2
LEAST_SIDE_PX = 128
MOST_STORED_PX = 400


def _example(opened: Opened, size_px: int, number: int) -> Window:
    """An object of the first class, or failing that some tissue, chosen without regard to any score."""
    view, rng = opened.view, np.random.default_rng(number)
    objects = (
        object_windows(view, opened.annotation.of_class(OBJECT), patch_px=size_px)
        if opened.annotation
        else []
    )
    if not objects:
        return uniform_windows(view, opened.tissue, patch_px=size_px, count=1, rng=rng)[0]
    window = objects[rng.integers(len(objects))]
    x, y = max(0, min(window.x, view.width - size_px)), max(0, min(window.y, view.height - size_px))
    return Window(x, y, size_px, size_px)


def _translated(
    view: View, window: Window, translator: Translator | None, device: torch.device
) -> np.ndarray:
    if translator is None:
        return view.read(window)
    wider = window.widened(translator.covering_px(window.width))
    images = torch.tensor(view.read(wider), device=device).permute(2, 0, 1)[None]
    (translated,) = translator.translate(images, [Place(wider.x, wider.y)])
    return centre(translated, window.height, window.width).permute(1, 2, 0).cpu().numpy()


def _reduced(pixels: np.ndarray, factor: int) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels[::factor, ::factor]
    return np.asarray(Image.fromarray(pixels).reduce(factor))


def run(context: Context, job: GalleryJob) -> None:
    plan, device = context.plan, device_for(context)
    job_translators = [JobTranslator(context, job, translation) for translation in job.translations]
    segmenters = {name: job_segmenters(context, [name]) for name in set(job.segmenters) if name}
    size_px = job.tile_px * max(LEAST_TILES, math.ceil(LEAST_SIDE_PX / job.tile_px))
    factor = math.ceil(size_px / MOST_STORED_PX)
    arrays: dict[str, Any] = {}
    for image, opened in enumerate(open_samples(plan, job)):
        example, is_reference = divmod(image, 2)
        window = _example(opened, size_px, example)
        if opened.annotation:
            arrays[f"{image}-labels"] = _reduced(opened.annotation.labels(opened.view, window), factor)
        translators = (
            [None]
            if is_reference
            else [job_translator.on(opened.sample) for job_translator in job_translators]
        )
        for column, (translator, name) in enumerate(zip(translators, job.segmenters, strict=False)):
            if name:
                rgb, (predicted,) = segment_area(opened.view, window, segmenters[name], translator)
                made = {"rgb": rgb, "predicted": predicted}
            else:
                made = {"rgb": _translated(opened.view, window, translator, device)}
            arrays |= {f"{image}-{column}-{part}": _reduced(pixels, factor) for part, pixels in made.items()}
    with replacing(job.output) as partial:
        np.savez_compressed(partial, mpp=plan.study.mpp * factor, **arrays)
