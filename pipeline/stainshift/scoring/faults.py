"""Label-free checks for the ways in which a translator fails outright. Patches are (N, H, W, 3) uint8."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Patches = NDArray[np.uint8]
LEAST_CORRELATION = -0.2
LEAST_SPREAD_KEPT = 0.12
MOST_GLASS_PAINTED = 0.25
MOST_UNFITTED = 0.1
GRAIN_PX = 5
PAINT_GRAIN = 4
"""Grey levels of local deviation, beyond twice the real glass's own, that make glass look like tissue."""
PAINT_SATURATION = 0.2


def _grey(rgb: Patches) -> NDArray[np.float32]:
    return rgb.mean(axis=-1, dtype=np.float32)


def brightness_correlation(real: Patches, translated: Patches) -> float:
    """Within patches, so that differences in exposure play no part. Missing if either side is flat."""
    before, after = (grey - grey.mean(axis=(1, 2), keepdims=True) for grey in map(_grey, (real, translated)))
    scale = float(before.std() * after.std())
    return float((before * after).mean()) / scale if scale else math.nan


def spread_kept(real: Patches, translated: Patches) -> float:
    """How much of the variation survives, within patches or between them, whichever is less.

    Output of one colour has neither. A fixed pattern has none between patches.
    """

    def spreads(patches: Patches) -> list[float]:
        thinned = patches[:, :: max(1, patches.shape[1] // 64), :: max(1, patches.shape[2] // 64)]
        return [float(thinned.std(axis=axes).mean()) for axes in ((1, 2), 0)]

    pairs = zip(spreads(real), spreads(translated), strict=True)
    return min((after / before for before, after in pairs if before), default=math.nan)


def glass_painted(real: Patches, translated: Patches, glass: NDArray[np.bool_]) -> float:
    """The share of the glass that has gained texture or colour. Missing without any glass."""

    def grain(rgb: Patches) -> NDArray[np.float32]:
        grey = _grey(rgb)
        detail = grey - ndimage.uniform_filter(grey, GRAIN_PX, axes=(1, 2))
        return np.sqrt(np.abs(ndimage.uniform_filter(detail**2, GRAIN_PX, axes=(1, 2))))

    def saturation(rgb: Patches) -> NDArray[np.float32]:
        return np.ptp(rgb, axis=-1) / (rgb.max(axis=-1) + np.float32(1))

    clear = ndimage.minimum_filter(glass, 2 * GRAIN_PX - 1, axes=(1, 2))
    painted = grain(translated) > 2 * grain(real) + PAINT_GRAIN
    painted |= saturation(translated) > saturation(real) + PAINT_SATURATION
    return float(painted[clear].mean()) if clear.any() else math.nan


def flags(measured: Mapping[str, float]) -> list[str]:
    """What is wrong, by the three measures above and the share of patches that could not be fitted."""
    found = {
        "inverts brightness": measured["brightness_correlation"] < LEAST_CORRELATION,
        "collapses to one colour": measured["spread_kept"] < LEAST_SPREAD_KEPT,
        "paints glass": measured["glass_painted"] > MOST_GLASS_PAINTED,
        "leaves images unfitted": measured.get("unfitted", 0) > MOST_UNFITTED,
    }
    return [name for name, holds in found.items() if holds]


def invention(real: Patches, translated: Patches) -> tuple[float, int, int]:
    """Where one (H, W, 3) translation departs most from any smooth recolouring of its input.

    Returns that departure in grey levels, x and y. A hallucinated or erased structure shows as one.
    """
    step, sigma_px = max(1, len(real) // 128), 1.5
    before, after = (
        ndimage.uniform_filter(rgb.astype(float), step + 1, axes=(0, 1))[::step, ::step]
        for rgb in (real, translated)
    )
    colours = np.concatenate([np.ones_like(before[..., :1]), before / 255], axis=2).reshape(-1, 4)
    terms = np.stack([colours[:, i] * colours[:, j] for i in range(4) for j in range(i, 4)], axis=1)
    recoloured = terms @ np.linalg.lstsq(terms, after.reshape(-1, 3), rcond=1e-6)[0]
    left = ndimage.gaussian_filter(after - recoloured.reshape(after.shape), sigma_px, axes=(0, 1))
    departure = np.sqrt((left**2).mean(axis=2))
    y, x = np.unravel_index(departure.argmax(), departure.shape)
    return float(departure.max()), int(x) * step, int(y) * step
