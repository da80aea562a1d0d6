"""Differentiable colour spaces. Images are (N, 3, H, W); RGB is in [0, 1]."""

from functools import cache

import torch
from kornia.color import lab_to_rgb, rgb_to_lab
from torch import Tensor

# Rows are the optical densities of haematoxylin, eosin and DAB (RestainNet, section III-B).
DYES = torch.tensor([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
UNMIXING = torch.linalg.inv(DYES)
DARKEST = 1 / 255


@cache
def _on(matrix: Tensor, device: torch.device) -> Tensor:
    """A copy in every step would wait for the GPU."""
    return matrix.to(device)


def _mix(image: Tensor, matrix: Tensor) -> Tensor:
    return (_on(matrix, image.device).T.to(image.dtype).expand(len(image), 3, 3) @ image.flatten(2)).view(
        image.shape
    )


def to_dyes(rgb: Tensor) -> Tensor:
    """The amounts of the three dyes by the Beer-Lambert law, in natural-log optical density."""
    return _mix(-rgb.clamp(min=DARKEST).log(), UNMIXING)


def from_dyes(dyes: Tensor) -> Tensor:
    return torch.exp(-_mix(dyes, DYES)).clamp(0, 1)


def to_unit_lab(rgb: Tensor) -> Tensor:
    """Lab with each channel scaled to about [-1, 1]."""
    lab = rgb_to_lab(rgb)
    return torch.cat([lab[:, :1] / 50 - 1, lab[:, 1:] / 110], dim=1)


def from_unit_lab(lab: Tensor) -> Tensor:
    """RGB, clipped where the colour is out of gamut."""
    return lab_to_rgb(torch.cat([(lab[:, :1] + 1) * 50, lab[:, 1:] * 110], dim=1))
