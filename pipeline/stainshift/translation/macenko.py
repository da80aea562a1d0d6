"""Macenko et al. (2009): the dyes are the edges of the tissue's plane of optical densities."""

from functools import partial

import torch
from torch import Tensor

from stainshift.translation import two_dyes
from stainshift.translation.classical import Classical, Fitting


def _unmix(densities: Tensor, dyes: Tensor) -> Tensor:
    return densities @ torch.linalg.pinv(dyes)


def _describe(rgb: Tensor) -> Tensor:
    densities = two_dyes.density(rgb)
    return two_dyes.statistics(densities, two_dyes.extreme_dyes(densities), _unmix)


METHOD = Classical(two_dyes.SIZE, _describe, partial(two_dyes.restain, unmix=_unmix))
fit, load = METHOD.fit, METHOD.load


class Training(Fitting):
    method = METHOD
