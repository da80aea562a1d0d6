"""Translating a whole slide, block by block, without seams and without touching its glass."""

import math

import numpy as np
import torch
from scipy import ndimage

from stainshift.slides.formats import Pixels
from stainshift.slides.slide import View, Window
from stainshift.slides.tissue import Tissue
from stainshift.translation.interface import Translator

LEAST_CONTEXT_PX = 64
"""Context is a multiple of this, which keeps every block in step with the networks' strides."""


def block_px(translator: Translator) -> int:
    """Large enough that its context makes it at most four times as dear, up to the papers' sizes."""
    return 512 if translator.window_px <= 256 else 1024


def for_blocks(translator: Translator, size_px: int) -> Translator:
    """It takes a block in one piece, with at least a window's width of context on each side."""
    context_px = LEAST_CONTEXT_PX * math.ceil(translator.window_px / LEAST_CONTEXT_PX)
    return translator.seamless(size_px + 2 * context_px)


def translated_block(
    view: View, tissue: Tissue, translator: Translator, block: Window, device: torch.device
) -> Pixels:
    """A square of the slide, by a translator `for_blocks` of its size."""
    fade_px = max(1, round(tissue.mpp / view.mpp))
    mask = tissue.within(view, block.widened(block.width + 2 * fade_px))
    if not mask.any():
        return view.read(block)
    context_px = (translator.window_px - block.width) // 2 if translator.window_px > 1 else 0
    real = view.read(block.widened(block.width + 2 * context_px))
    whole = translator(torch.tensor(real, device=device).permute(2, 0, 1)[None])
    inner = (slice(context_px, context_px + block.width),) * 2
    real, made = real[inner], whole[0].permute(1, 2, 0).cpu().numpy()[inner]
    if mask.all():
        return made
    # The translation fades out over the first cell of glass, so that the mask's steps do not show.
    nearby = ndimage.uniform_filter(mask.astype(np.float32), 2 * fade_px + 1)
    share = np.maximum(mask, (2 * nearby).clip(max=1))[fade_px:-fade_px, fade_px:-fade_px, None]
    return np.rint(share * made + (1 - share) * real).astype(np.uint8)
