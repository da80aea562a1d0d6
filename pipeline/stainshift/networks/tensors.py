"""Cropping batches of images, and laying them out in memory."""

import torch
from torch import Tensor
from torch.nn import functional as F


def centre(x: Tensor, height: int, width: int) -> Tensor:
    """The middle of the last two axes."""
    top, left = (x.shape[-2] - height) // 2, (x.shape[-1] - width) // 2
    return x[..., top : top + height, left : left + width]


def channels_last(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=torch.channels_last)


def resized(rgb: Tensor, side_px: int) -> Tensor:
    """(N, 3, S, S) in [0, 1] at another size."""
    if rgb.shape[-1] == side_px:
        return rgb
    return F.interpolate(rgb, side_px, mode="bicubic", antialias=True).clamp(0, 1)
