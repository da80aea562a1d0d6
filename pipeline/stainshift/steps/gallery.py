"""Translate and segment a few examples for the gallery, window by window as MDS1 does."""

import math
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from stainshift.networks.unet import Segmenter, centre
from stainshift.scoring.mds1 import load_segmenter, segment
from stainshift.slides.patches import object_windows, uniform_windows
from stainshift.slides.slide import View, Window
from stainshift.steps.context import Context
from stainshift.steps.device import device_for
from stainshift.steps.inputs import Opened, open_samples
from stainshift.steps.translating import Translating
from stainshift.study.files import replacing
from stainshift.study.jobs import GalleryJob
from stainshift.translation.interface import Translator

LEAST_TILES = 2
LEAST_SIDE_PX = 128
MOST_STORED_PX = 400


def _example(opened: Opened, size_px: int, number: int) -> Window:
    """An object, or failing that some tissue, chosen without regard to any score."""
    view, rng = opened.view, np.random.default_rng(number)
    objects = object_windows(view, opened.annotation, patch_px=size_px) if opened.annotation else []
    if not objects:
        return uniform_windows(view, opened.tissue, patch_px=size_px, count=1, rng=rng)[0]
    window = objects[rng.integers(len(objects))]
    x, y = max(0, min(window.x, view.width - size_px)), max(0, min(window.y, view.height - size_px))
    return Window(x, y, size_px, size_px)


def _stitch(tiles: Tensor, across: int) -> np.ndarray:
    """(across², C, S, S) to (across × S, across × S, C)."""
    rows = [torch.cat(list(row), dim=2) for row in tiles.unflatten(0, (across, across))]
    return torch.cat(rows, dim=1).permute(1, 2, 0).cpu().numpy()


def _segmented(
    view: View, window: Window, segmenter: Segmenter, translator: Translator | None
) -> dict[str, np.ndarray]:
    tile_px = segmenter.settings.scored_px
    starts = range(0, window.width, tile_px)
    tiles = [Window(window.x + x, window.y + y, tile_px, tile_px) for y in starts for x in starts]
    images, predictions = segment(view, tiles, [segmenter], translator)
    predicted = _stitch(predictions[0, :, None], len(starts))[..., 0]
    return {"rgb": _stitch(images, len(starts)), "predicted": predicted}


def _translated(
    view: View, window: Window, translator: Translator | None, device: torch.device
) -> np.ndarray:
    if translator is None:
        return view.read(window)
    pixels = view.read(window.widened(translator.covering_px(window.width)))
    images = translator(torch.tensor(pixels, device=device).permute(2, 0, 1)[None])
    return _stitch(centre(images, window.height, window.width), 1)


def _reduced(pixels: np.ndarray, factor: int) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels[::factor, ::factor]
    return np.asarray(Image.fromarray(pixels).reduce(factor))


def run(context: Context, job: GalleryJob) -> None:
    plan, device = context.plan, device_for(context)
    translatings = [Translating(context, job, translation) for translation in job.translations]
    segmenters = {unet: load_segmenter(plan.model_folder(unet), device) for unet in set(job.unets) if unet}
    size_px = job.tile_px * max(LEAST_TILES, math.ceil(LEAST_SIDE_PX / job.tile_px))
    factor = math.ceil(size_px / MOST_STORED_PX)
    arrays: dict[str, Any] = {}
    for image, opened in enumerate(open_samples(plan, job)):
        example, is_reference = divmod(image, 2)
        window = _example(opened, size_px, example)
        if opened.annotation:
            arrays[f"{image}-labels"] = _reduced(opened.annotation.labels(opened.view, window), factor)
        translators = (
            [None] if is_reference else [translating.on(opened.sample) for translating in translatings]
        )
        for column, (translator, unet) in enumerate(zip(translators, job.unets, strict=False)):
            if unet:
                made = _segmented(opened.view, window, segmenters[unet], translator)
            else:
                made = {"rgb": _translated(opened.view, window, translator, device)}
            arrays |= {f"{image}-{column}-{name}": _reduced(pixels, factor) for name, pixels in made.items()}
    with replacing(job.output) as partial:
        np.savez_compressed(partial, mpp=plan.study.mpp * factor, **arrays)
