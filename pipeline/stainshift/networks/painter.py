"""The re-stainer's decoder, and the colourless form of an image that it paints.

Images are (N, 3, H, W) RGB in [0, 1], with sides that are multiples of 16.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.networks.compiling import compiled_part
from stainshift.networks.precision import fast_convolutions
from stainshift.networks.tensors import channels_last

DIMMEST_LAMP = 1e-3
LEAST_CONTRAST = 0.03
"""Local contrast is divided out only above this, so that the noise of glass is not taken for tissue."""
TISSUE_GRAIN, TISSUE_DARKNESS = 0.02, 0.25
"""A pixel with this much of either is wholly tissue. With less than half of both, it is empty."""
TOKEN_WIDTH, CONDITION_WIDTH = 32, 64


def _resized(values: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(values, like.shape[-2:], mode="bilinear")


def _smoothed(cells: Tensor, like: Tensor) -> Tensor:
    return _resized(F.avg_pool2d(F.pad(cells, (1, 1, 1, 1), mode="replicate"), 3, stride=1), like)


def local_mean(values: Tensor, cell_px: int) -> Tensor:
    """Return the mean over about three cells across."""
    return _smoothed(F.avg_pool2d(values, cell_px), values)


def detail(values: Tensor, cell_px: int) -> Tensor:
    return values - local_mean(values, cell_px)


def lamp(rgb: Tensor) -> Tensor:
    """Return the brightest level within about 40 px, which stands for the exposure."""
    brightest = F.max_pool2d(F.avg_pool2d(rgb.amax(dim=1, keepdim=True), 2), 8)
    return _smoothed(F.max_pool2d(brightest, 5, stride=1, padding=2), rgb).clamp(min=DIMMEST_LAMP)


def tissue_share(transmitted: Tensor) -> Tensor:
    """Return 0 on smooth, bright glass and lumens, and 1 on tissue. `transmitted` is RGB over its lamp."""
    grey = transmitted.mean(dim=1, keepdim=True)
    grain, darkness = local_mean(detail(grey, 2) ** 2, 2).sqrt(), 1 - local_mean(grey, 2)
    return (2 * torch.maximum(grain / TISSUE_GRAIN, darkness / TISSUE_DARKNESS) - 1).clamp(0, 1)


def destained(grey: Tensor) -> Tensor:
    """Return two channels of structure, without the stain's colour or strength: detail, and darkness."""
    fine, darkness = detail(grey, 8), 1 - grey
    standardised = fine / (local_mean(fine**2, 8) + LEAST_CONTRAST**2).sqrt()
    return torch.cat([standardised, darkness / (local_mean(darkness, 16) + 0.05) - 1], dim=1)


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)


class Modulated(nn.Module):
    """A convolution whose channels are scaled and shifted by a coarser map of conditions."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.convolution = _convolution(inputs, outputs, stride)
        self.modulation = nn.Conv2d(CONDITION_WIDTH, 2 * outputs, 1)

    def forward(self, values: Tensor, conditions: Tensor) -> Tensor:
        values = self.convolution(values)
        scale, shift = _resized(self.modulation(conditions), values).chunk(2, dim=1)
        return F.silu(values * (1 + scale) + shift)


class Painter(nn.Module):
    """A small U-Net. The tokens are too coarse to draw anything, so all detail is the image's own."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.narrowing = nn.Conv2d(features, TOKEN_WIDTH, 1)
        self.conditioning = _convolution(TOKEN_WIDTH + 3, CONDITION_WIDTH)
        self.entry = _convolution(2, width)
        self.down_to_half = Modulated(width, 2 * width, stride=2)
        self.down_to_quarter = Modulated(2 * width, 2 * width, stride=2)
        self.bottom = _convolution(2 * width, 2 * width)
        self.up_at_half = Modulated(2 * width, 2 * width)
        self.halving = nn.Conv2d(2 * width, width, 1)
        self.up_at_full = Modulated(width, width)
        self.head = nn.Conv2d(width, 3, 1)

    def forward(self, structure: Tensor, tokens: Tensor, tint: Tensor) -> Tensor:
        """Return the transmitted light. `tint`, (N, 3, 1, 1), is how a slide departs from the usual."""
        with fast_convolutions(structure.device):
            return 0.6 + 0.3 * self._painted(channels_last(structure), tokens, tint).float()

    @compiled_part
    def _painted(self, structure: Tensor, tokens: Tensor, tint: Tensor) -> Tensor:
        tokens = self.narrowing(tokens)
        tint = tint.expand(len(tokens), -1, *tokens.shape[2:])
        conditions = F.silu(self.conditioning(torch.cat([tokens, tint], dim=1)))
        full = F.silu(self.entry(structure))
        half = self.down_to_half(full, conditions)
        quarter = F.silu(self.bottom(self.down_to_quarter(half, conditions)))
        half = self.up_at_half(half + _resized(quarter, half), conditions)
        return self.head(self.up_at_full(full + _resized(self.halving(half), full), conditions))
