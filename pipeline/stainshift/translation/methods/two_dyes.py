"""Describing tissue as two dyes, as Macenko and Vahadane do.

The statistics are the dyes' unit vectors of optical density, the one that absorbs more red first, and then
a high amount of each.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from stainshift.translation.classical import LEAST_PIXELS, Unfittable

SIZE = 8
FAINTEST = 0.15
EXTREME = 0.01
LEAST_ANGLE = math.radians(3)
LEAST_AMOUNT = 0.05
Unmixing = Callable[[Tensor, Tensor], Tensor]
"""(M, 3) densities and (2, 3) dyes to (M, 2) amounts."""


def density(rgb: Tensor) -> Tensor:
    return rgb.mul(255 / 256).add_(1 / 256).log_().neg_()


def _quantile(values: Tensor, shares: float | list[float]) -> Tensor:
    """NumPy selects where torch would sort, which takes ten times as long."""
    return torch.from_numpy(np.quantile(values.numpy(), shares, axis=0))


def extreme_dyes(densities: Tensor, faintest: float) -> Tensor:
    """Return the directions at the robust edges of the plane in which the stained pixels lie.

    A stained pixel has at least the density `faintest` in every channel. Macenko's 0.15 keeps glass out, but
    also eosin that absorbs no red.
    """
    stained = densities[(densities >= faintest).all(dim=1)]
    if len(stained) < LEAST_PIXELS:
        raise Unfittable("too little stained tissue")
    plane = torch.linalg.eigh(stained.T.cov()).eigenvectors[:, 1:]
    points = stained @ plane
    centre = points.mean(dim=0) / points.mean(dim=0).norm()
    across = torch.stack([-centre[1], centre[0]])
    angles = _quantile(torch.atan2(points @ across, points @ centre), [EXTREME, 1 - EXTREME])
    if angles[1] - angles[0] < LEAST_ANGLE:
        raise Unfittable("only one dye")
    return (angles.cos()[:, None] * centre + angles.sin()[:, None] * across) @ plane.T


def statistics(densities: Tensor, dyes: Tensor, unmix: Unmixing) -> Tensor:
    dyes = dyes[dyes[:, 0].argsort(descending=True)]
    if dyes[0] @ dyes[1] > math.cos(LEAST_ANGLE):
        raise Unfittable("only one dye")
    amounts = _quantile(unmix(densities, dyes), 1 - EXTREME)
    if amounts.min() < LEAST_AMOUNT:
        raise Unfittable("only one dye")
    return torch.cat([dyes.flatten(), amounts])


def restained(amounts: Tensor, own: Tensor, reference: Tensor) -> Tensor:
    """The densities of an image's (M, 2) amounts, in the reference's dyes and at its strength."""
    return amounts * (reference[6:] / own[6:]) @ reference[:6].view(2, 3)


def colour(densities: Tensor) -> Tensor:
    return densities.neg().exp_().mul_(256 / 255).sub_(1 / 255).clamp_(0, 1)
