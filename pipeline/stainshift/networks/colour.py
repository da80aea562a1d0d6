"""Differentiable colour spaces. Images are (N, 3, H, W); RGB is sRGB in [0, 1]."""

from functools import cache

import torch
from torch import Tensor

# Rows are the optical densities of haematoxylin, eosin and DAB (RestainNet, section III-B).
DYES = torch.tensor([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
UNMIXING = torch.linalg.inv(DYES)
DARKEST = 1 / 255

# Rows are sRGB's primaries in CIE XYZ, as shares of the white point D65.
PRIMARIES = torch.tensor(
    [[0.412453, 0.212671, 0.019334], [0.357580, 0.715160, 0.119193], [0.180423, 0.072169, 0.950227]],
    dtype=torch.float64,
) / torch.tensor([0.95047, 1, 1.08883], dtype=torch.float64)
FROM_XYZ = torch.linalg.inv(PRIMARIES)
# Both sRGB and Lab are power laws with a straight piece near black.
SRGB_KNEE, SRGB_SLOPE = 0.04045, 12.92
LAB_KNEE, LAB_SLOPE, LAB_BLACK = 0.008856, 7.787, 16 / 116


@cache
def _on(matrix: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    """The matrix on this device. A copy in every step would wait for the GPU, and break a CUDA graph."""
    return matrix.to(dtype).to(device)


def _mix(image: Tensor, matrix: Tensor) -> Tensor:
    rows = _on(matrix, image.device, image.dtype)
    return (rows.T.expand(len(image), 3, 3) @ image.flatten(2)).view(image.shape)


def to_grey(rgb: Tensor) -> Tensor:
    """The grey image (N, 1, H, W), by the weights of ITU-R BT.601."""
    red, green, blue = rgb.split(1, dim=1)
    return (0.299 * red).add(green, alpha=0.587).add(blue, alpha=0.114)


def to_dyes(rgb: Tensor) -> Tensor:
    """The amounts of the three dyes by the Beer-Lambert law, in natural-log optical density."""
    return _mix(-rgb.clamp(min=DARKEST).log(), UNMIXING)


def from_dyes(dyes: Tensor) -> Tensor:
    return torch.exp(-_mix(dyes, DYES)).clamp(0, 1)


def to_lab(rgb: Tensor) -> Tensor:
    """CIELAB. Each power is clamped to its own piece, since the other's gradient could be infinite."""
    linear = torch.where(rgb > SRGB_KNEE, ((rgb.clamp(min=0) + 0.055) / 1.055) ** 2.4, rgb / SRGB_SLOPE)
    xyz = _mix(linear, PRIMARIES)
    roots = torch.where(xyz > LAB_KNEE, xyz.clamp(min=LAB_KNEE) ** (1 / 3), LAB_SLOPE * xyz + LAB_BLACK)
    x, y, z = roots.unbind(1)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], dim=1)


def from_lab(lab: Tensor) -> Tensor:
    """RGB, clipped where the colour is out of gamut."""
    lightness, a, b = lab.unbind(1)
    y = (lightness + 16) / 116
    roots = torch.stack([y + a / 500, y, (y - b / 200).clamp(min=0)], dim=1)
    xyz = torch.where(roots > LAB_KNEE ** (1 / 3), roots**3, (roots - LAB_BLACK) / LAB_SLOPE)
    linear, knee = _mix(xyz, FROM_XYZ), SRGB_KNEE / SRGB_SLOPE
    rgb = torch.where(linear > knee, 1.055 * linear.clamp(min=knee) ** (1 / 2.4) - 0.055, SRGB_SLOPE * linear)
    return rgb.clamp(0, 1)


def to_unit_lab(rgb: Tensor) -> Tensor:
    """Lab with each channel scaled to about [-1, 1]."""
    lab = to_lab(rgb)
    return torch.cat([lab[:, :1] / 50 - 1, lab[:, 1:] / 110], dim=1)


def from_unit_lab(lab: Tensor) -> Tensor:
    return from_lab(torch.cat([(lab[:, :1] + 1) * 50, lab[:, 1:] * 110], dim=1))
