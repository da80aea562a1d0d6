"""A translator's work on the patches that check it: its measures, and the patches that show it worst."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stainshift.scoring import quality_checks
from stainshift.scoring.quality_checks import (
    CHECKS,
    GLASS_MEASURES,
    NOTES,
    Mask,
    Patches,
)

SOME_PATCHES = 16
"""As many patches of tissue tell its brightness and grain well enough to choose a picture."""


class Glass(NamedTuple):
    """Patches that are centred on empty glass."""

    real: Patches
    translated: Patches
    mask: Mask
    """(N, H, W), true on the glass."""

    def darkest(self) -> int:
        """Return the index of the patch whose glass loses most brightness."""
        lost = self.real.mean(axis=3, dtype=np.float32) - self.translated.mean(axis=3, dtype=np.float32)
        return int((lost * self.mask).sum(axis=(1, 2)).argmax())

    def most_changed(self, measure: str, tissue: Patches) -> int:
        """Return the index of the patch on which most glass is changed, by this column of `checks.csv`."""
        patches = zip(self.real[:, None], self.translated[:, None], self.mask[:, None], strict=True)
        shares = [quality_checks.on_glass(*patch, tissue[:SOME_PATCHES])[measure] for patch in patches]
        return int((np.nan_to_num(shares) * self.mask.sum(axis=(1, 2))).argmax())


def worst_on_tissue(measure: str, real: Patches, translated: Patches) -> int:
    """Return the index of the patch that is worst by this column of `checks.csv`."""
    if measure == "patches_erased":
        return int(quality_checks.erased_blocks(real, translated).argmax())
    by_patch: dict[str, Callable[[Patches, Patches], float]] = {
        "brightness_correlation": quality_checks.brightness_correlation,
        "spread_kept": quality_checks.spread_kept,
        "structure_kept": quality_checks.structure_kept,
        "unfitted": quality_checks.mean_change,
    }
    if measure == "mean_change":  # Even the patch that changes most hardly does.
        return int(np.argmax(list(map(quality_checks.mean_change, real, translated))))
    values = list(map(by_patch[measure], real[:, None], translated[:, None]))
    return int(np.nan_to_num(values, nan=np.inf).argmin())


@dataclass(frozen=True)
class Probe:
    real: Patches
    """Patches of tissue."""
    translated: Patches
    glass: Glass | None
    unfitted: float
    """The share of the tissue patches whose image the method could not fit."""

    @cached_property
    def measures(self) -> dict[str, float]:
        """The measures of all quality checks, by their columns in `checks.csv`."""
        on_glass = dict.fromkeys(GLASS_MEASURES, math.nan)
        if self.glass:
            on_glass = quality_checks.on_glass(*self.glass, self.translated)
        return quality_checks.on_tissue(self.real, self.translated) | on_glass | {"unfitted": self.unfitted}

    @property
    def flags(self) -> list[str]:
        """The names of the checks that it fails."""
        return quality_checks.flags(self.measures)

    def example_of(self, flag: str) -> Patches:
        """Return the patch that shows a failure or a note best, with its translation at its right."""
        measure = (CHECKS | NOTES)[flag].measure
        if self.glass and measure in GLASS_MEASURES:
            worst = (
                self.glass.most_changed(measure, self.translated) if flag in NOTES else self.glass.darkest()
            )
            return np.hstack([self.glass.real[worst], self.glass.translated[worst]])
        worst = worst_on_tissue(measure, self.real, self.translated)
        return np.hstack([self.real[worst], self.translated[worst]])
