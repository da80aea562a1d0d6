"""The one interface through which every method translates.

A method's settings name a `loader`: `load(settings, weights, destination, device)`, which returns a
`Translator` into the stain at index `destination` of the model's stains.
"""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from stainshift.config.models import ModelSettings
from stainshift.slides.slide import View
from stainshift.slides.stretched import StretchedView
from stainshift.store.models import StoredModel
from stainshift.translation.glass_colour import GlassColour


class SlideInfo(NamedTuple):
    """The image that is about to be translated."""

    sample: str
    """The image's name in the sheet or, outside a study, its file's name."""
    mpp: float
    """The resolution of the pixels that the translator is given."""
    statistics: list[float] | None = None
    """For a method that is fitted per slide: what was measured, unless that failed."""
    translated: View | StretchedView | None = None
    """For a method of given images: this one's, at that resolution."""
    glass: GlassColour | None = None
    """For a method that is fitted per slide: the colour of the image's empty space, if it has any."""


class Place(NamedTuple):
    """A square's top left corner, in pixels of its slide at that resolution. It may lie beyond the edges."""

    x: int
    y: int


class Translator:
    """Translates images into one stain.

    Callers ask `for_slide` first, and then let the result `translate` squares of that slide.
    """

    window_px: int
    """The side of its training patches. Most norms depend on the window, so it is scored on no other."""
    unfitted: bool = False
    """Whether it leaves images as they are, because their slide or the reference could not be fitted."""
    whitened: GlassColour | None = None
    """The colour of the slide's dim glass, if it turns that colour white."""

    def for_slide(self, slide: SlideInfo) -> "Translator":
        return self

    def zoomed(self, zoom: float) -> "Translator":
        """For images whose pixels are `zoom` times as wide as its own. Only an exported network resamples."""
        return self

    def seamless(self, size_px: int) -> "Translator":
        """A form of this translator that takes squares of this side in one piece."""
        return self

    def translate(self, images: Tensor, places: Sequence[Place]) -> Tensor:
        """(N, 3, S, S) uint8 to the same. `places` says where each of the N squares lies."""
        raise NotImplementedError

    def covering_px(self, size_px: int) -> int:
        """The side of the fewest windows that cover a square."""
        return -(-size_px // self.window_px) * self.window_px


def _mirrored_to(images: Tensor, size_px: int) -> Tensor:
    period = 2 * images.shape[-1]
    position = torch.arange(size_px, device=images.device) % period
    indices = torch.minimum(position, period - 1 - position)
    return images[:, :, indices][:, :, :, indices]


@dataclass(frozen=True)
class WindowTranslator(Translator):
    """A function of the pixels alone, which is applied window by window."""

    window_px: int
    apply: Callable[[Tensor], Tensor]
    """(N, 3, window_px, window_px) in [0, 1] to the same."""
    apply_to_any_size: Callable[[Tensor], Tensor] | None = None
    """For a network that depends on its window: a form of it that has no windows, and so no seams."""
    unfitted: bool = False
    whitened: GlassColour | None = None

    def seamless(self, size_px: int) -> Translator:
        return replace(self, window_px=size_px, apply=self.apply_to_any_size or self.apply)

    def translate(self, images: Tensor, places: Sequence[Place]) -> Tensor:
        return self(images)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        """Where the side is not a whole number of windows, the images are mirrored to make it one."""
        size, window = images.shape[-1], self.window_px
        if size % window:
            images = _mirrored_to(images, self.covering_px(size))
        count, across = len(images), images.shape[-1] // window
        windows = images.reshape(count, 3, across, window, across, window).permute(0, 2, 4, 1, 3, 5)
        translated = self.apply(windows.reshape(-1, 3, window, window) / 255)
        whole = translated.reshape(count, across, across, 3, window, window).permute(0, 3, 1, 4, 2, 5)
        rounded = (whole.reshape(images.shape) * 255).round_().clamp_(0, 255).to(torch.uint8)
        return rounded[:, :, :size, :size]


def translator_from(
    settings: ModelSettings, weights: Path, destination: int, device: torch.device
) -> Translator:
    assert settings.loader is not None
    return pkgutil.resolve_name(settings.loader)(settings, weights, destination, device)


def load_translator(
    folder: Path, destination: int, device: torch.device, *, epoch: int | None = None, **options: Any
) -> Translator:
    """The stored model's translator into the stain at this index of its `stains`.

    `epoch` selects a snapshot, and `options` override the method's settings for test time.
    """
    stored = StoredModel(folder)
    settings = stored.spec_for(epoch).settings.model_copy(update=options)
    return translator_from(settings, stored.snapshot(epoch) if epoch else stored.weights, destination, device)
