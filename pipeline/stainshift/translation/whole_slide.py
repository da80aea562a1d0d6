"""Translating a whole slide, block by block, without seams and without touching its glass."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import starmap

import numpy as np
import torch
from scipy import ndimage

from stainshift.slides.formats import Pixels
from stainshift.slides.slide import View, Window
from stainshift.slides.tissue import Mask, Tissue
from stainshift.training.overlap import ahead, fetch, one_behind, readers, send, stacked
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


def _faded(made: Pixels, real: Pixels, mask: Mask, fade_px: int) -> Pixels:
    """The translation fades out over the first cell of glass, so that the mask's steps do not show."""
    if mask.all():
        return made
    nearby = ndimage.uniform_filter(mask.astype(np.float32), 2 * fade_px + 1)
    share = np.maximum(mask, (2 * nearby).clip(max=1))[fade_px:-fade_px, fade_px:-fade_px, None]
    return np.rint(share * made + (1 - share) * real).astype(np.uint8)


def translated_blocks(
    view: View, tissue: Tissue, translator: Translator, blocks: Iterable[Window], device: torch.device
) -> Iterator[Pixels]:
    """Squares of the slide, by a translator `for_blocks` of their size. Reading and computing overlap."""
    fade_px = max(1, round(tissue.mpp / view.mpp))

    def read(block: Window) -> tuple[Window, Mask, Pixels]:
        mask = tissue.within(view, block.widened(block.width + 2 * fade_px))
        with_context = mask.any() and translator.window_px > 1
        return block, mask, view.read(block.widened(translator.window_px) if with_context else block)

    def start(block: Window, mask: Mask, real: Pixels) -> Callable[[], Pixels]:
        if not mask.any():
            return lambda: real
        context_px = (len(real) - block.width) // 2
        inner = (slice(context_px, context_px + block.width),) * 2
        made = fetch(translator(send(stacked([real], device), device))[0].permute(1, 2, 0)[inner])
        return lambda: _faded(made(), real[inner], mask, fade_px)

    return (finish() for finish in one_behind(starmap(start, ahead(read, blocks, readers(device)))))
