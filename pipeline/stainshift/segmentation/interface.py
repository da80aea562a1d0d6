"""The one interface through which every segmenter is applied.

A segmenter's settings name a `loader`: `load(settings, stored, device)`, which returns a `Segmenter`.
"""

import pkgutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from stainshift.config.models import ModelSettings
from stainshift.store.models import StoredModel


class Output(NamedTuple):
    logits: Tensor
    """(N, classes, h, w), with the background first. They cover at least the scored centre of the input."""
    features: Tensor | None = None
    """(N, channels, rows, columns), for a segmenter that can show what it sees."""


class Maps(NamedTuple):
    """What a model's seeds say of each pixel. Each map is (seeds, N, channels, h, w), all of one size."""

    logits: Tensor
    """A channel for each class, as in `Output`."""
    core: Tensor | None = None
    """One channel: the logit that the pixel lies in the core of its object, away from that object's border.

    Touching objects have separate cores. Without this map, they are told apart by their shape.
    """
    familiarity: Tensor | None = None
    """One channel, from 0 to 1: how like the training tissue the tissue at the pixel is."""

    def each(self, change: Callable[[Tensor], Tensor]) -> "Maps":
        """Return the maps that are present, each after the same change."""
        return Maps(change(self.logits), *(None if extra is None else change(extra) for extra in self[1:]))


class Segmenter(nn.Module):
    """Calling it takes (N, 3, window_px, window_px) RGB in [0, 1], and gives the logits of `Output`."""

    window_px: int
    scored_px: int
    """The side of the centre of a window in which its logits count."""
    mpp: float | None = None
    """The resolution at which it sees, if that is its own and not the study's."""
    token_px: int = 1
    """One with a resolution of its own must also take smaller windows, whose sides are multiples of this."""
    window_per_core: bool = False
    """Whether threads may call it at the same time, so that each core of a CPU takes a window by itself."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def with_features(self, rgb: Tensor) -> Output:
        return Output(self(rgb))

    @classmethod
    def logits_of_all(cls, seeds: Sequence[Self], rgb: Tensor) -> Tensor:
        """Return (seeds, N, classes, h, w). Seeds that have a part in common may compute it once."""
        return torch.stack([segmenter(rgb) for segmenter in seeds])

    @classmethod
    def maps_of_all(cls, seeds: Sequence[Self], rgb: Tensor) -> Maps:
        """Return what slides are outlined and scored from. A kind with more than logits overrides it."""
        return Maps(cls.logits_of_all(seeds, rgb))

    @classmethod
    def mean_output(cls, seeds: Sequence[Self], rgb: Tensor) -> Output:
        """Return the seeds' mean logits, with the first one's features."""
        outputs = [segmenter.with_features(rgb) for segmenter in seeds]
        return Output(torch.stack([output.logits for output in outputs]).mean(dim=0), outputs[0].features)


def segmenter_from(settings: ModelSettings, stored: StoredModel, device: torch.device) -> Segmenter:
    assert settings.loader is not None
    return pkgutil.resolve_name(settings.loader)(settings, stored, device)


def load_segmenter(folder: Path, device: torch.device) -> Segmenter:
    stored = StoredModel(folder)
    return segmenter_from(stored.card().model.settings, stored, device)
