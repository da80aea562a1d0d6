"""Macenko et al. (2009): the dyes are the edges of the tissue's plane of optical densities."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from stainshift.translation.classical import ColourStatistics
from stainshift.translation.methods import two_dyes


def _unmix(densities: Tensor, dyes: Tensor) -> Tensor:
    return densities @ torch.linalg.pinv(dyes)


def _describe(rgb: Tensor, faintest: float = two_dyes.FAINTEST) -> Tensor:
    densities = two_dyes.density(rgb)
    return two_dyes.statistics(densities, two_dyes.extreme_dyes(densities, faintest), _unmix)


def _transfer(own: Tensor, reference: Tensor) -> Callable[[Tensor], Tensor]:
    """Unmixing and restaining are linear, so together they are one 3 × 3 matrix."""
    matrix = two_dyes.restained(torch.linalg.pinv(own[:6].view(2, 3)), own, reference)
    return lambda rgb: two_dyes.colour(two_dyes.density(rgb) @ matrix)


MACENKO = ColourStatistics(two_dyes.SIZE, _describe, _transfer, partial(_describe, faintest=0))
