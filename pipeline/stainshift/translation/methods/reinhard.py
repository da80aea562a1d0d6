"""Reinhard et al. (2001): match the mean and deviation of each channel of CIELAB.

The statistics are those of the tissue.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from stainshift.networks.colour import from_lab, to_lab
from stainshift.translation.classical import ColourStatistics, Unfittable

LEAST_DEVIATION = 0.3
"""Less is the rounding of eight bits, which the map would blow up."""


def _lab(rgb: Tensor) -> Tensor:
    return to_lab(rgb.T[None, :, None])[0, :, 0].T


def _describe(rgb: Tensor) -> Tensor:
    deviation, mean = torch.std_mean(_lab(rgb), dim=0)
    if deviation.min() < LEAST_DEVIATION:
        raise Unfittable("too little variation in colour")
    return torch.cat([mean, deviation])


def _transfer(own: Tensor, reference: Tensor) -> Callable[[Tensor], Tensor]:
    scale = reference[3:] / own[3:]
    return lambda rgb: from_lab(((_lab(rgb) - own[:3]) * scale + reference[:3]).T[None, :, None])[0, :, 0].T


REINHARD = ColourStatistics(6, _describe, _transfer)
