"""The decoder of a tuned segmenter: from an encoder's tokens and the image itself to maps of every pixel."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.networks.precision import own_precision
from stainshift.networks.tensors import channels_last

CELLS_PER_TOKEN = 3
"""Along each side. A token's vector knows something of where within the token things lie."""


def _convolution(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]


def _enlarged(values: Tensor, like: Tensor) -> Tensor:
    with own_precision(values.device):
        return F.interpolate(values, like.shape[-2:], mode="bilinear")


class Decoder(nn.Module):
    """The tokens give coarse maps. A shallow U-Net on the pixels then moves their borders into place."""

    def __init__(self, features: int, width: int, maps: int) -> None:
        super().__init__()
        half, double = (width + 1) // 2, 2 * width
        self.tokens = nn.Sequential(
            nn.Conv2d(features, double, 1), nn.GELU(), nn.Conv2d(double, double, 3, padding=1), nn.GELU()
        )
        self.coarse = nn.Conv2d(double, maps, 3, padding=1)
        self.cells = nn.Sequential(
            nn.Conv2d(double, width * CELLS_PER_TOKEN**2, 1), nn.PixelShuffle(CELLS_PER_TOKEN)
        )
        self.to_half = nn.Sequential(*_convolution(3, half, 2), *_convolution(half, half))
        self.to_quarter = nn.Sequential(*_convolution(half, width, 2), *_convolution(width, width))
        self.at_quarter = nn.Sequential(*_convolution(double, width), *_convolution(width, width))
        self.at_half = nn.Sequential(*_convolution(width + half, half), nn.Conv2d(half, maps, 3, padding=1))

    def forward(self, rgb: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the fine and the coarse maps, each (N, maps, H, W) in float32."""
        tokens = self.tokens(features)
        half = self.to_half(channels_last(4 * rgb - 2))
        quarter = self.to_quarter(half)
        both = self.at_quarter(torch.cat([quarter, _enlarged(self.cells(tokens), quarter)], dim=1))
        correction = self.at_half(torch.cat([half, _enlarged(both, half)], dim=1))
        coarse = _enlarged(self.coarse(tokens).float(), rgb)
        return coarse + _enlarged(correction.float(), rgb), coarse
