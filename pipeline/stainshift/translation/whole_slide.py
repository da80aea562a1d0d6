"""Translating a whole slide, block by block, without seams and without touching its glass."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from stainshift.config.patches import TissueSettings
from stainshift.core.errors import Problem
from stainshift.formats.pyramid import Pixels
from stainshift.slides.inspection import require_brightfield
from stainshift.slides.slide import Slide, View, Window
from stainshift.slides.tissue.mask import Mask, Tissue, find_tissue, overview
from stainshift.slides.writing import write_pyramid
from stainshift.training.overlap import MOST_READERS, ahead, fetch, one_behind, send, stacked
from stainshift.translation.classical import Normaliser, Unfittable, measure_colours
from stainshift.translation.glass_colour import GlassColour
from stainshift.translation.interface import Place, SlideInfo, Translator
from stainshift.translation.progress import with_progress

LEAST_CONTEXT_PX = 64
"""Context is a multiple of this, which keeps every block in step with the networks' strides."""
RIM_CELLS = 4


def helper_threads() -> int:
    """Return how many threads read blocks, and how many compress them. They wait for a slow network."""
    return min(torch.get_num_threads(), MOST_READERS)


def block_px(translator: Translator) -> int:
    """The side of a block: so large that its context at most quadruples the work, up to the papers' sizes."""
    return 512 if translator.window_px <= 256 else 1024


def for_blocks(translator: Translator, size_px: int) -> Translator:
    """The translator that takes a block in one piece, with at least a window of context on each side."""
    context_px = LEAST_CONTEXT_PX * math.ceil(translator.window_px / LEAST_CONTEXT_PX)
    return translator.seamless(size_px + 2 * context_px)


def _faded(made: Pixels, real: Pixels, mask: Mask, cell_px: int, whitened: GlassColour | None) -> Pixels:
    """Fade the translation into the real image over the first cell of glass, to hide the mask's steps.

    The mask reaches `RIM_CELLS` beyond the block. Where lumens are `whitened`, empty pixels stay as they are
    that far into the mask too, since the mask's margin would show as a white line on the dim glass.
    """
    if mask.all():
        return made
    block = (slice(RIM_CELLS * cell_px, -RIM_CELLS * cell_px),) * 2

    def tissue_within(cells: int) -> NDArray[np.float32]:
        return ndimage.uniform_filter(mask.astype(np.float32), 2 * cells * cell_px + 1)[block]

    share = np.maximum(mask[block], (2 * tissue_within(1)).clip(max=1))
    if whitened:
        stained = whitened.stained_share(torch.tensor(real).flatten(0, 1).float()).view(share.shape).numpy()
        share *= np.maximum(stained, (4 * tissue_within(RIM_CELLS) - 3).clip(0, 1))
    return np.rint(share[..., None] * made + (1 - share[..., None]) * real).astype(np.uint8)


def translated_blocks(
    view: View, tissue: Tissue, translator: Translator, blocks: Iterable[Window], device: torch.device
) -> Iterator[Pixels]:
    """Squares of the slide, by a translator `for_blocks` of their size. Reading and computing overlap."""
    cell_px = max(1, round(tissue.mpp / view.mpp))
    if translator.whitened:  # Wide lumens are to look like the narrow ones.
        tissue = tissue.with_lumens()

    def read(block: Window) -> tuple[Window, Mask, Pixels]:
        mask = tissue.within(view, block.widened(block.width + 2 * RIM_CELLS * cell_px))
        with_context = mask.any() and translator.window_px > 1
        return block, mask, view.read(block.widened(translator.window_px) if with_context else block)

    def start(block: Window, mask: Mask, real: Pixels) -> Callable[[], Pixels]:
        if not mask.any():
            return lambda: real
        context_px = (len(real) - block.width) // 2
        inner = (slice(context_px, context_px + block.width),) * 2
        place = Place(block.x - context_px, block.y - context_px)
        translated = translator.translate(send(stacked([real], device), device), [place])
        made = fetch(translated[0].permute(1, 2, 0)[inner])
        return lambda: _faded(made(), real[inner], mask, cell_px, translator.whitened)

    started = starmap(start, ahead(read, blocks, helper_threads()))
    return (finish() for finish in one_behind(started))


def default_tissue(slide: Slide) -> Tissue:
    """The slide's tissue by the default rule. The rule `mean` would leave pale tissue out, as glass."""
    view = overview(slide)
    require_brightfield(view)
    tissue = find_tissue(view, TissueSettings())
    if not tissue.mask.any():
        print(f"Warning: {slide.name} shows no tissue.", file=sys.stderr)
    return tissue


def fitted_to_slide(translator: Translator, sample: str, view: View, tissue: Tissue) -> Translator:
    """The translator for this slide, which a classical method has to measure first."""
    if not isinstance(translator, Normaliser):
        return translator.for_slide(SlideInfo(sample, view.mpp))
    colours = measure_colours(view, tissue, np.random.default_rng(0))
    try:
        statistics = translator.method.fit(colours.tissue).tolist()
    except Unfittable as reason:
        raise Problem(f"The method cannot be fitted to {view.slide.name}: {reason}. Use another.") from None
    fitted = translator.for_slide(SlideInfo(sample, view.mpp, statistics, glass=colours.glass))
    if fitted.unfitted:
        raise Problem("This model could not be fitted to its reference. Use another method.")
    return fitted


def translated_view(view: View, tissue: Tissue, translator: Translator, device: torch.device) -> Pixels:
    """The pixels that `write_translated` writes, in memory."""
    translator = fitted_to_slide(translator, view.slide.name, view, tissue)
    blocks = view.blocks(block_px(translator))
    translator = for_blocks(translator, blocks[0].width)
    with with_progress(blocks, "Translating") as tracked:
        return assembled(view, blocks, translated_blocks(view, tissue, translator, tracked, device))


def assembled(view: View, blocks: Iterable[Window], made: Iterable[Pixels]) -> Pixels:
    """Return the (H, W, 3) image whose blocks have been `made`."""
    whole = np.empty((view.height, view.width, 3), np.uint8)
    for block, pixels in zip(blocks, made, strict=True):
        place = whole[block.y : block.y + block.height, block.x : block.x + block.width]
        place[:] = pixels[: place.shape[0], : place.shape[1]]
    return whole


def write_blocks(
    output: Path,
    view: View,
    made_of: Callable[[Iterable[Window]], Iterable[Pixels]],
    *,
    tile_px: int,
    verb: str,
    **stored_as: Any,
) -> None:
    """Write what is `made_of` the view's blocks as a pyramid. Compressing them overlaps with making them."""
    spread = partial(ahead, threads=helper_threads())
    with with_progress(view.blocks(tile_px), verb) as blocks:
        tiles, width, height = made_of(blocks), view.width, view.height
        write_pyramid(output, tiles, tile_px=tile_px, width=width, height=height, spread=spread, **stored_as)


def write_translated(
    output: Path, sample: str, view: View, translator: Translator, device: torch.device
) -> None:
    tissue = default_tissue(view.slide)
    translator = fitted_to_slide(translator, sample, view, tissue)
    tile_px = block_px(translator)
    translate = partial(translated_blocks, view, tissue, for_blocks(translator, tile_px), device=device)
    write_blocks(output, view, translate, tile_px=tile_px, verb="Translating", mpp=view.mpp)
