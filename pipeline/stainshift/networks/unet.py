"""The U-Net (Ronneberger et al. 2015)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.networks.compiling import compiled_part
from stainshift.networks.precision import fast_convolutions
from stainshift.networks.tensors import centre, channels_last


def _two_convolutions(inputs: int, outputs: int, *, padded: bool, batch_norm: bool) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        conv = nn.Conv2d(channels, outputs, 3, padding=int(padded), bias=not batch_norm)
        nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
        layers += [conv, nn.BatchNorm2d(outputs) if batch_norm else nn.Identity(), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    """(N, 3, H, W) to (N, outputs, h, w). Unpadded, the output covers only the centre of the input."""

    def __init__(self, *, outputs: int, levels: int, width: int, padded: bool, batch_norm: bool) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(levels)]
        self.down = nn.ModuleList(
            _two_convolutions(before, after, padded=padded, batch_norm=batch_norm)
            for before, after in zip([3, *widths], widths, strict=False)
        )
        rising = widths[-2::-1]
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, stride=2) for w in rising)
        self.up = nn.ModuleList(
            _two_convolutions(2 * w, w, padded=padded, batch_norm=batch_norm) for w in rising
        )
        self.head = nn.Conv2d(width, outputs, 1)

    @torch.no_grad()
    def deal_out_filters(self) -> None:
        """Let the last filters speak for the outputs in turn."""
        turns = torch.arange(self.head.in_channels) % self.head.out_channels
        self.head.weight.copy_(F.one_hot(turns, self.head.out_channels).T[..., None, None])

    def forward(self, x: Tensor) -> Tensor:
        with fast_convolutions(x.device):
            return self._down_and_up(x)

    @compiled_part
    def _down_and_up(self, x: Tensor) -> Tensor:
        return self.decode(self.encode(x))

    def decode(self, levels: list[Tensor]) -> Tensor:
        *skips, x = levels
        for enlarge, block, skip in zip(self.enlarge, self.up, skips[::-1], strict=True):
            x = enlarge(x)
            x = block(torch.cat([channels_last(centre(skip, *x.shape[-2:])), x], dim=1))
        return self.head(x).float()

    def encode(self, x: Tensor) -> list[Tensor]:
        """The features of each level, down to the bottleneck."""
        x = channels_last(x)
        skips: list[Tensor] = []
        for block in self.down:
            x = block(F.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        return skips
