"""Choosing the patch that best shows why a translator fails a quality check."""

from collections.abc import Callable

import numpy as np

from stainshift.scoring import quality_checks
from stainshift.scoring.quality_checks import Mask, Patches


def _lowest(measure: Callable[[Patches, Patches], float], real: Patches, translated: Patches) -> int:
    values = [measure(before[None], after[None]) for before, after in zip(real, translated, strict=True)]
    return int(np.nan_to_num(values, nan=np.inf).argmin())


def worst_on_tissue(measure: str, real: Patches, translated: Patches) -> int:
    """The patch that is worst by this column of `checks.csv`."""
    if measure == "patches_erased":
        return int(quality_checks.erased_blocks(real, translated).argmax())
    by_patch = {
        "brightness_correlation": quality_checks.brightness_correlation,
        "spread_kept": quality_checks.spread_kept,
        "structure_kept": quality_checks.structure_kept,
        "unfitted": quality_checks.mean_change,
    }
    return _lowest(by_patch[measure], real, translated)


def darkest_glass(real: Patches, translated: Patches, glass: Mask) -> int:
    """The patch whose glass loses most brightness."""
    lost = real.mean(axis=3, dtype=np.float32) - translated.mean(axis=3, dtype=np.float32)
    return int((lost * glass).sum(axis=(1, 2)).argmax())
