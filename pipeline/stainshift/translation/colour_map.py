"""Translators that map each pixel alone."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from stainshift.translation.interface import Translator

TABLE_FROM_PX = 512


class ColourMap(Translator):
    """Its window is one pixel, so it has no seams as it is."""

    def seamless(self, size_px: int) -> Translator:
        return ColourTable(1, self.apply, unfitted=self.unfitted) if size_px >= TABLE_FROM_PX else self


class ColourTable(Translator):
    """Computes each colour once, since a slide has far fewer colours than pixels."""

    @cached_property
    def table(self) -> Tensor:
        """By packed colour: the translated one, with a fourth byte that is set once it is known."""
        return torch.zeros(256**3, dtype=torch.int32)

    def __call__(self, images: Tensor) -> Tensor:
        if not images.is_cpu:
            return super().__call__(images)
        pixels = F.pad(images.movedim(1, -1), (0, 1)).contiguous()
        codes = pixels.view(torch.int32).flatten()
        found = self.table.index_select(0, codes)
        if len(new := torch.from_numpy(np.flatnonzero(found.numpy() == 0))):
            made = super().__call__(pixels.view(-1, 4, 1, 1)[new, :3]).flatten(1)
            self.table[codes[new]] = found[new] = (
                F.pad(made, (0, 1), value=1).contiguous().view(torch.int32)[:, 0]
            )
        return found.view(torch.uint8).view(pixels.shape)[..., :3].movedim(-1, 1)
