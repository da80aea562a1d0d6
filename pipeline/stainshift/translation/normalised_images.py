"""Normalised images, as arrays, as small files of their own format, and as pyramids."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch

from stainshift.config.methods.classical import ClassicalSettings
from stainshift.config.registry import method_kinds
from stainshift.core.errors import Problem
from stainshift.formats.pyramid import Pixels
from stainshift.slides.slide import NoPixelSize, Slide, View, Window
from stainshift.slides.small_images import Samples, icc_profile_of, is_small, write_recoloured
from stainshift.slides.writing import Compression
from stainshift.training.overlap import ahead
from stainshift.translation.colour_map import ColourTable
from stainshift.translation.glass_colour import Recolouring
from stainshift.translation.normalising import Staining, without_mpp
from stainshift.translation.progress import with_progress
from stainshift.translation.whole_slide import assembled, helper_threads, write_blocks

BLOCK_PX = 512
TABLE_FROM_PX = 512**2
"""Below this, computing every pixel is quicker than setting up a table."""


def open_at_any_scale(image: Path | Pixels, scene: int | None = None) -> tuple[Slide, float | None]:
    """Return the slide, and its pixel size if it states one."""
    try:
        slide = Slide(image, None, scene)
    except NoPixelSize:
        return without_mpp(image, scene), None
    return slide, slide.mpp


def require_classical(method: str) -> None:
    methods = [kind for kind, settings in method_kinds().items() if issubclass(settings, ClassicalSettings)]
    if method not in methods:
        raise Problem(f"'{method}' is no method of normalising. Choose among {', '.join(methods)}.")


def _table(recolour: Recolouring) -> ColourTable:
    return ColourTable(1, lambda rgb: recolour(rgb.flatten(1))[..., None, None])


def _computed(recolour: Recolouring, samples: Samples) -> Samples:
    white = np.iinfo(samples.dtype).max
    made = recolour(torch.from_numpy(samples.reshape(-1, 3) / np.float32(white)))
    return np.rint(white * made.numpy()).clip(0, white).astype(samples.dtype).reshape(samples.shape)


def _blocks(view: View, table: ColourTable, blocks: Iterable[Window]) -> Iterator[Pixels]:
    return map(table.look_up, ahead(view.read, blocks, helper_threads()))


class Template(NamedTuple):
    """The reference to which images are normalised."""

    staining: Staining
    icc_profile: bytes | None
    """Normalised pixels are in the reference's colour space, so they carry its profile and not their own."""

    @classmethod
    def of(cls, reference: Slide, method: str) -> Self:
        require_classical(method)
        try:
            return cls(Staining.of(reference, method), icc_profile_of(reference))
        except Problem as problem:
            raise Problem(f"The reference cannot be used. {problem}") from None

    def _recolouring(self, slide: Slide) -> Recolouring:
        return Staining.of(slide, self.staining.method).recolouring(self.staining)

    def pixels(self, view: View) -> Pixels:
        """Return the view's (H, W, 3) normalised pixels. The method is fitted to its whole slide."""
        blocks = view.blocks(min(BLOCK_PX, max(view.width, view.height)))
        table = _table(self._recolouring(view.slide))
        with with_progress(blocks, "Normalising") as tracked:
            return assembled(view, blocks, _blocks(view, table, tracked))

    def write(self, file: Path, slide: Slide, *, mpp: float | None, jpeg_quality: int | None) -> None:
        """Write the normalised image at full resolution. `mpp` is its pixel size, if that is known."""
        recolour = self._recolouring(slide)
        if is_small(slide):
            is_worth_table = slide.pyramid.bits == 8 and slide.width * slide.height >= TABLE_FROM_PX
            samples = _table(recolour).look_up if is_worth_table else partial(_computed, recolour)
            write_recoloured(
                file, slide, samples, mpp=mpp, jpeg_quality=jpeg_quality, icc_profile=self.icc_profile
            )
            return
        view = slide.at(slide.mpp)
        write_blocks(
            file,
            view,
            partial(_blocks, view, _table(recolour)),
            tile_px=BLOCK_PX,
            verb="Normalising",
            mpp=mpp,
            compression=Compression(jpeg_quality),
            icc_profile=self.icc_profile,
        )
