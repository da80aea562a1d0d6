"""Vahadane et al. (2016): the dyes come from a sparse, non-negative factorisation of optical density."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from stainshift.translation.classical import ColourStatistics
from stainshift.translation.methods import two_dyes

SPARSITY = 0.1
MOST_ROUNDS = 300
SETTLED = 1e-5
FACTORISED_PIXELS = 5000


def _unmix(densities: Tensor, dyes: Tensor, sparsity: float = 0) -> Tensor:
    """The exact non-negative lasso for two unit vectors: both dyes, or else the better one alone."""
    alone = densities @ dyes.T - sparsity
    overlap = (dyes[0] @ dyes[1]).clamp(max=1 - 1e-6)
    both = (alone - overlap * alone.flip(1)) / (1 - overlap**2)
    better = alone.clamp(min=0) * (alone >= alone.flip(1))
    return torch.where((both >= 0).all(dim=1, keepdim=True), both, better)


def _describe(rgb: Tensor, faintest: float = two_dyes.FAINTEST) -> Tensor:
    densities = two_dyes.density(rgb)
    few = densities[:: len(densities) // FACTORISED_PIXELS + 1]
    dyes = torch.nn.functional.normalize(two_dyes.extreme_dyes(densities, faintest).clamp(min=0), dim=1)
    for _ in range(MOST_ROUNDS):
        amounts, before = _unmix(few, dyes, SPARSITY), dyes.clone()
        wanted, shared = amounts.T @ few, amounts[:, 0] @ amounts[:, 1]
        for dye in (0, 1):
            direction = (wanted[dye] - shared * dyes[1 - dye]).clamp(min=0)
            if direction.any():
                dyes[dye] = direction / direction.norm()
        if (dyes - before).abs().max() < SETTLED:
            break
    return two_dyes.statistics(densities, dyes, _unmix)


def _transfer(own: Tensor, reference: Tensor) -> Callable[[Tensor], Tensor]:
    dyes = own[:6].view(2, 3)
    return lambda rgb: two_dyes.colour(
        two_dyes.restained(_unmix(two_dyes.density(rgb), dyes), own, reference)
    )


VAHADANE = ColourStatistics(two_dyes.SIZE, _describe, _transfer, partial(_describe, faintest=0))
