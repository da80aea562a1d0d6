"""Label-free checks for the ways in which a translator fails outright. Patches are (N, H, W, 3) uint8.

A translator fails if it destroys tissue, or turns glass dark. Texture on glass leaves the tissue and its F1
alone, so it is a note.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Patches = NDArray[np.uint8]
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]

MOST_GLASS_CHANGED = 0.25


class Check(NamedTuple):
    measure: str
    """Its column in `checks.csv`."""
    limit: float
    fails_below: bool

    def is_passed_by(self, measured: Mapping[str, float]) -> bool:
        """Return whether the measure keeps to the limit. One that is missing does."""
        value = measured.get(self.measure, math.nan)
        return not (value < self.limit if self.fails_below else value > self.limit)


CHECKS = {
    "inverts brightness": Check("brightness_correlation", -0.2, fails_below=True),
    "collapses to one colour": Check("spread_kept", 0.12, fails_below=True),
    "loses the structure": Check("structure_kept", 0.15, fails_below=True),
    "erases tissue": Check("patches_erased", 0.1, fails_below=False),
    "darkens glass": Check("glass_darkened", MOST_GLASS_CHANGED, fails_below=False),
    "leaves images unfitted": Check("unfitted", 0.1, fails_below=False),
}
"""By what a translator does that fails it."""
LEAST_MEAN_CHANGE = 3
NOTES = {
    "makes glass look like tissue": Check("glass_as_tissue", MOST_GLASS_CHANGED, fails_below=False),
    "adds texture or colour to glass": Check("glass_painted", MOST_GLASS_CHANGED, fails_below=False),
    "changes almost nothing": Check("mean_change", LEAST_MEAN_CHANGE, fails_below=True),
}
"""The measure and the limit behind each of the notes, which are no failures."""

GRAIN_PX = 5
PAINT_GRAIN = 4
"""Grey levels of local deviation, beyond twice the real glass's own, that count as added texture."""
PAINT_SATURATION = 0.2
DARK_GLASS = 0.6
"""Glass is dark below this share of its real brightness. Exposure alone can take it to two thirds."""
DARKER = 0.8
"""Glass is also dark below this share of both its own brightness and the translated tissue's."""
GLASS_BAND = 15
"""Grey levels below a patch's brightest, within which a pixel is taken for glass or a lumen."""
TISSUE_GRAIN = 3
"""Grey levels of local deviation below which there is no structure to lose."""
LEAST_BLOCKS = 50
BLOB_DEPARTURE = 25
"""Grey levels by which a blob differs from what a recolouring would put there."""
BLOB_GRAIN = 0.2
"""A blob keeps less than this share of the tissue's local deviation, scaled to the translation's contrast."""
WHITE = 245
GLASS_MEASURES = "glass_painted", "glass_darkened", "glass_as_tissue"


def _grey(rgb: Patches | Floats) -> Floats:
    return rgb.mean(axis=-1, dtype=np.float32)


def _block_px(height: int) -> int:
    """Return the side of blocks of which about 128 span a patch. It is even, which cancels a checkerboard."""
    return 2 * max(1, height // 256)


def _coarse(patches: Patches) -> Floats:
    """Return the mean of each block."""
    count, height, width, _ = patches.shape
    side = _block_px(height)
    rows, columns = height // side, width // side
    blocks = patches[:, : rows * side, : columns * side].reshape(count, rows, side, columns, side, -1)
    return blocks.mean(axis=2, dtype=np.float32).mean(axis=3)


def _local_deviation(grey: Floats) -> Floats:
    mean, square = (ndimage.uniform_filter(power, 3, axes=(1, 2)) for power in (grey, grey**2))
    return np.sqrt(np.maximum(square - mean**2, 0))


def _recoloured(before: Floats, after: Floats, *, quadratic: bool) -> Floats:
    """The closest that a polynomial of each pixel's colour comes to a translation. Both are (..., 3)."""
    colours = np.concatenate([np.ones((*before.shape[:-1], 1)), before / 255], axis=-1).reshape(-1, 4)
    pairs = [(i, j) for i in range(4 if quadratic else 1) for j in range(i, 4)]
    terms = np.stack([colours[:, i] * colours[:, j] for i, j in pairs], axis=1)
    return (terms @ np.linalg.lstsq(terms, after.reshape(-1, 3), rcond=1e-6)[0]).reshape(after.shape)


def brightness_correlation(real: Patches, translated: Patches) -> float:
    """The correlation of real and translated brightness. NaN if either is flat.

    It is taken within patches, so that differences in exposure play no part.
    """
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


def structure_kept(real: Patches, translated: Patches) -> float:
    """The share of a translation's variance that its input explains, in the lower quartile of the patches.

    It is near 0 for noise and for unrelated tissue. The brightest parts are left out, since keeping only the
    tissue's outline would explain much. Missing if every patch is flat on either side.
    """
    shares = []
    for patch, translation in zip(_coarse(real), _coarse(translated), strict=True):
        grey = _grey(patch)
        inside = ndimage.maximum_filter(grey, 2) < grey.max() - GLASS_BAND
        before, after = patch[inside], translation[inside]
        if (
            inside.sum() >= LEAST_BLOCKS
            and _grey(before).std() > TISSUE_GRAIN
            and after.var(axis=0).sum() > 1
        ):
            explained = _recoloured(before, after, quadratic=False)
            shares.append(explained.var(axis=0).sum() / after.var(axis=0).sum())
    return float(np.quantile(shares, 0.25)) if shares else math.nan


def erased_blocks(real: Patches, translated: Patches) -> NDArray[np.int64]:
    """For each patch, the area in which textured tissue has become a flat blob.

    A blob is white, or of a colour that the rest of the patch does not give to such tissue.
    """
    before, after = _coarse(real), _coarse(translated)
    real_grain, grain = (_local_deviation(_grey(rgb)) for rgb in (before, after))
    contrast = min(1, float(grain.mean() / real_grain.mean())) if real_grain.any() else 1
    flattened = (real_grain > TISSUE_GRAIN) & (grain < BLOB_GRAIN * contrast * real_grain)
    erased = np.zeros(len(real), np.int64)
    for patch in np.flatnonzero(flattened.any(axis=(1, 2))):
        expected = _recoloured(before[patch], after[patch], quadratic=True)
        foreign = np.abs(after[patch] - expected).max(axis=2) > BLOB_DEPARTURE
        blob = flattened[patch] & (foreign | (after[patch].min(axis=2) > WHITE))
        erased[patch] = ndimage.minimum_filter(blob, 3, mode="constant").sum()
    return erased


def mean_change(real: Patches, translated: Patches) -> float:
    """The mean absolute difference in grey levels, over pixels and channels."""
    return float((np.maximum(real, translated) - np.minimum(real, translated)).mean())


def on_tissue(real: Patches, translated: Patches) -> dict[str, float]:
    """Each measure by its column in `checks.csv`."""
    return {
        "brightness_correlation": brightness_correlation(real, translated),
        "spread_kept": spread_kept(real, translated),
        "structure_kept": structure_kept(real, translated),
        "patches_erased": float((erased_blocks(real, translated) > 0).mean()),
        "mean_change": mean_change(real, translated),
    }


def _painted(real: Patches, translated: Patches) -> Mask:
    """The pixels to which the translation has added texture or colour."""

    def grain(rgb: Patches) -> Floats:
        grey = _grey(rgb)
        detail = grey - ndimage.uniform_filter(grey, GRAIN_PX, axes=(1, 2))
        return np.sqrt(np.abs(ndimage.uniform_filter(detail**2, GRAIN_PX, axes=(1, 2))))

    def saturation(rgb: Patches) -> Floats:
        return np.ptp(rgb, axis=-1) / (rgb.max(axis=-1) + np.float32(1))

    textured = grain(translated) > 2 * grain(real) + PAINT_GRAIN
    return textured | (saturation(translated) > saturation(real) + PAINT_SATURATION)


def on_glass(real: Patches, translated: Patches, glass: Mask, tissue: Patches) -> dict[str, float]:
    """The shares of the glass that gain any texture or colour, that turn dark, and that look like tissue.

    `tissue` is the same translator's output on patches of tissue. All are missing without any glass.
    """
    clear = ndimage.minimum_filter(glass, 2 * GRAIN_PX - 1, axes=(1, 2))
    coarse_clear = _coarse(clear[..., None].astype(np.uint8))[..., 0] == 1
    if not coarse_clear.any():
        return dict.fromkeys(GLASS_MEASURES, math.nan)
    before, after, typical = (_grey(_coarse(patches)) for patches in (real, translated, tissue))
    real_level, level = (ndimage.uniform_filter(grey, GRAIN_PX, axes=(1, 2)) for grey in (before, after))
    darker_than_tissue = level < DARKER * np.minimum(np.median(typical), real_level)
    dim_real_glass = np.quantile(real_level[coarse_clear], 0.1)  # Evening out the exposures is no fault.
    darkened = darker_than_tissue | (level < np.minimum(DARK_GLASS * real_level, dim_real_glass))
    tissue_grain = float(np.median(_local_deviation(typical)))
    least_added_grain = max(tissue_grain / 2, PAINT_GRAIN)
    as_grainy_as_tissue = _local_deviation(after) > 2 * _local_deviation(before) + least_added_grain
    shares = (
        _painted(real, translated)[clear],
        darkened[coarse_clear],
        as_grainy_as_tissue[coarse_clear],
    )
    return {name: float(found.mean()) for name, found in zip(GLASS_MEASURES, shares, strict=True)}


def flags(measured: Mapping[str, float]) -> list[str]:
    """Return the names of the checks that fail."""
    return [name for name, check in CHECKS.items() if not check.is_passed_by(measured)]


def notes(measured: Mapping[str, float]) -> list[str]:
    """Return what a reader should know, although it is no failure. Of glass, only the worse is said."""
    found = [name for name, check in NOTES.items() if not check.is_passed_by(measured)]
    of_glass = [name for name in found if NOTES[name].measure in GLASS_MEASURES]
    return [name for name in found if name not in of_glass[1:]]


def _without_frame(departure: Floats) -> Floats:
    """Remove from the outer eighth of an (H, W, 3) departure what runs all along its row or column."""
    by_row, by_column = (departure - np.median(departure, axis=axis, keepdims=True) for axis in (1, 0))
    framed = np.where(np.abs(by_row) < np.abs(by_column), by_row, by_column)
    inner = (slice(len(departure) // 8, len(departure) - len(departure) // 8),) * 2
    framed[inner] = departure[inner]
    return framed


def invention(real: Patches, translated: Patches) -> tuple[float, int, int]:
    """Find where one (H, W, 3) translation departs most from any smooth recolouring of its input.

    Returns that departure in grey levels, x and y. A hallucinated or erased structure shows as one. A
    network's padding marks a patch's border, so the outermost blocks and any frame inside them do not count.
    """
    before, after = (_coarse(rgb[None])[0, 1:-1, 1:-1] for rgb in (real, translated))
    block_px, sigma_px = _block_px(len(real)), 1.5 * max(1, len(real) // 128)
    left = _without_frame(after - _recoloured(before, after, quadratic=True))
    # Mirroring would count the border twice, and so draw the maximum there.
    smooth = ndimage.gaussian_filter(left, sigma_px / block_px, mode="constant", axes=(0, 1))
    departure = np.sqrt((smooth**2).mean(axis=2))
    y, x = (int((index + 1.5) * block_px) for index in np.unravel_index(departure.argmax(), departure.shape))
    return float(departure.max()), x, y
