"""The one interface through which every method translates.

A method is the module `stainshift.translation.<kind>`. It offers a recipe named `Training`, and
`load(settings, weights, destination, device)`, which returns a `Translator`. A method that is fitted per
slide returns a `Normaliser` instead, and also offers `fit(colours)`.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from stainshift.training.store import StoredModel


@dataclass(frozen=True)
class Translator:
    window_px: int
    """The size that it was trained on. Most norms depend on the window, so it is scored on no other."""
    apply: Callable[[Tensor], Tensor]
    """(N, 3, window_px, window_px) in [0, 1] to the same."""
    apply_to_any_size: Callable[[Tensor], Tensor] | None = None
    """For a network that depends on its window: a form of it that has no windows, and so no seams."""
    unfitted: bool = False
    """It leaves images as they are, because their slide or the reference could not be fitted."""

    def covering_px(self, size_px: int) -> int:
        """The side of the fewest windows that cover a square."""
        return -(-size_px // self.window_px) * self.window_px

    def seamless(self, size_px: int) -> "Translator":
        """One that takes squares of this side in one piece."""
        return replace(self, window_px=size_px, apply=self.apply_to_any_size or self.apply)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        """Translate (N, 3, S, S) uint8 window by window, into uint8 as a stored image would be.

        Where S is not a whole number of windows, the images are mirrored to make it one.
        """
        size, window = images.shape[-1], self.window_px
        if size % window:
            lap = (torch.arange(self.covering_px(size), device=images.device)) % (2 * size)
            mirrored = torch.minimum(lap, 2 * size - 1 - lap)
            images = images[:, :, mirrored][:, :, :, mirrored]
        count, across = len(images), images.shape[-1] // window
        windows = images.reshape(count, 3, across, window, across, window).permute(0, 2, 4, 1, 3, 5)
        translated = self.apply(windows.reshape(-1, 3, window, window) / 255)
        whole = translated.reshape(count, across, across, 3, window, window).permute(0, 3, 1, 4, 2, 5)
        rounded = (whole.reshape(images.shape) * 255).round_().clamp_(0, 255).to(torch.uint8)
        return rounded[:, :, :size, :size]


Normaliser = Callable[[list[float] | None], Translator]
"""Gives the translator for a slide from what `fit` found for it, or from None if it found nothing."""


def method_module(kind: str) -> ModuleType:
    return importlib.import_module(f"stainshift.translation.{kind}")


def load_translator(
    folder: Path, destination: int, device: torch.device, *, epoch: int | None = None, **options: Any
) -> Translator | Normaliser:
    """The stored model's translator into the stain at this index of its `stains`.

    `epoch` chooses a snapshot, and `options` override the method's settings for test time.
    """
    stored = StoredModel(folder)
    settings = stored.card().model.settings.model_copy(update=options)
    weights = stored.snapshot(epoch) if epoch else stored.weights
    return method_module(settings.kind).load(settings, weights, destination, device)
