"""A classifier that tells two real stains apart, to ask what it takes a translation for.

It is Fisher's linear discriminant on colour and grain. It shares nothing with any translator or segmenter,
so no method can have learnt to please it. Patches are (N, H, W, 3) uint8.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Patches = NDArray[np.uint8]
Floats = NDArray[np.float64]

MOST_SIDE_PX = 128
"""Larger patches are thinned to about this."""
SHADES = 4
"""A stain shows in which structures take which dye, so colours are described from dark to light."""
GRAIN_PX = 3, 9
SHRINKAGE = 0.1
"""Added to each standardised feature's variance, since there are hardly more patches than features."""


def _described(patch: Patches) -> Floats:
    step = max(1, len(patch) // MOST_SIDE_PX)
    red, green, blue = np.log(patch[::step, ::step] + 8.0).transpose(2, 0, 1)
    planes = np.stack([(red + green + blue) / 3, red - blue, green - (red + blue) / 2])
    pixels = planes.reshape(3, -1)
    shades = np.array_split(pixels[:, pixels[0].argsort(kind="stable")], SHADES, axis=1)
    details = (planes - ndimage.uniform_filter(planes, side_px, axes=(1, 2)) for side_px in GRAIN_PX)
    return np.concatenate(
        [
            *(shade.mean(axis=1) for shade in shades),
            *(shade[1:].std(axis=1) for shade in shades),
            *(detail.std(axis=(1, 2)) for detail in details),
        ]
    )


def _features(patches: Patches) -> Floats:
    return np.stack(list(map(_described, patches)))


class StainClassifier(NamedTuple):
    midpoint: Floats
    direction: Floats
    """It points from the original stain to the destination."""

    @classmethod
    def fitted(cls, original: Patches, destination: Patches) -> Self:
        groups = _features(original), _features(destination)
        scale = np.concatenate(groups).std(axis=0) + 1e-6
        start, end = (group.mean(axis=0) for group in groups)
        within = sum(np.cov(group / scale, rowvar=False, bias=True) for group in groups) / 2
        direction = np.linalg.solve(within + SHRINKAGE * np.eye(len(scale)), (end - start) / scale)
        return cls((start + end) / 2, direction / scale)

    def taken_for_destination(self, patches: Patches) -> float:
        """Return the share of the patches that it takes for the destination stain."""
        return float(np.mean((_features(patches) - self.midpoint) @ self.direction > 0))
