"""Whole slides through a network that takes one size of window only."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from stainshift.translation.interface import Place, Translator, WindowTranslator


@dataclass
class Blended(Translator):
    """Windows that overlap by half and fade into each other, on a grid that is fixed to the slide."""

    window_px: int
    apply: Callable[[Tensor], Tensor]
    network_px: int

    def _spans(self, origin: int, size: int) -> list[slice]:
        """Return where the windows lie along one side of a square."""
        side, stride = self.network_px, self.network_px // 2
        starts = sorted({0, *range(-origin % stride, size - side, stride), size - side})
        return [slice(start, start + side) for start in starts]

    def _square(self, image: Tensor, place: Place) -> Tensor:
        side, size = self.network_px, image.shape[-1]
        ramp = torch.minimum(torch.arange(1, side + 1), torch.arange(side, 0, -1)).to(image.device)
        fade, across = ramp.outer(ramp), self._spans(place.x, size)
        total = torch.zeros(image.shape, device=image.device)
        weights = torch.zeros(size, size, device=image.device)
        for rows in self._spans(place.y, size):
            made = self.apply(torch.stack([image[:, rows, columns] for columns in across]) / 255)
            for columns, window in zip(across, made, strict=True):
                total[:, rows, columns] += fade * window
                weights[rows, columns] += fade
        return (255 * total / weights).round().clamp(0, 255).to(torch.uint8)

    @torch.no_grad()
    def translate(self, images: Tensor, places: Sequence[Place]) -> Tensor:
        return torch.stack(list(map(self._square, images, places)))


class FixedWindows(WindowTranslator):
    """A network that takes one size only."""

    def seamless(self, size_px: int) -> Translator:
        return self if size_px == self.window_px else Blended(size_px, self.apply, self.window_px)
