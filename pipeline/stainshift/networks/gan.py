"""The ResNet generator and PatchGAN discriminator of CycleGAN (Zhu et al. 2017), and their losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.networks.norms import norm_layer
from stainshift.networks.precision import channels_last, fast_convolutions, own_precision
from stainshift.study.settings import Norm


def least_squares(scores: Tensor, wanted: float) -> Tensor:
    return (scores - wanted).square().mean()


def log_loss(scores: Tensor, wanted: float) -> Tensor:
    return F.binary_cross_entropy_with_logits(scores, torch.full_like(scores, wanted))


def _initialise(module: nn.Module) -> None:
    if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
        nn.init.normal_(module.weight, std=0.02)
        assert module.bias is not None
        nn.init.zeros_(module.bias)


class Reflected(nn.Conv2d):
    """A convolution that keeps the size of an image by mirroring its edges."""

    def padded(self, x: Tensor) -> Tensor:
        with own_precision(x.device):
            return F.pad(x, [self.kernel_size[0] // 2] * 4, "reflect")

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(self.padded(x))


class ToColours(Reflected):
    """Computes 2 × 2 pixels at a time, since three channels would leave most of a vector register idle."""

    def forward(self, x: Tensor) -> Tensor:
        assert self.bias is not None
        shifted = [F.pad(self.weight, (left, 1 - left, top, 1 - top)) for top in (0, 1) for left in (0, 1)]
        weight, bias = torch.stack(shifted, dim=1).flatten(0, 1), self.bias.repeat_interleave(4)
        return F.pixel_shuffle(F.conv2d(self.padded(x), weight, bias, stride=2).float(), 2)


class FastSequential(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        with fast_convolutions(x.device):
            return super().forward(channels_last(x)).float()


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, norm: Norm) -> None:
        super().__init__()
        self.body = nn.Sequential(
            Reflected(channels, channels, 3),
            norm_layer(norm, channels),
            nn.ReLU(inplace=True),
            Reflected(channels, channels, 3),
            norm_layer(norm, channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class Generator(FastSequential):
    """(N, 3, H, W) in [-1, 1] to the same. H and W are multiples of 4."""

    def __init__(self, *, width: int, blocks: int, norm: Norm) -> None:
        def normed(conv: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
            return [conv, norm_layer(norm, conv.out_channels), nn.ReLU(inplace=True)]

        super().__init__(
            *normed(Reflected(3, width, 7)),
            *normed(nn.Conv2d(width, 2 * width, 3, stride=2, padding=1)),
            *normed(nn.Conv2d(2 * width, 4 * width, 3, stride=2, padding=1)),
            *(ResidualBlock(4 * width, norm) for _ in range(blocks)),
            *normed(nn.ConvTranspose2d(4 * width, 2 * width, 3, stride=2, padding=1, output_padding=1)),
            *normed(nn.ConvTranspose2d(2 * width, width, 3, stride=2, padding=1, output_padding=1)),
            ToColours(width, 3, 7),
            nn.Tanh(),
        )
        self.apply(_initialise)


class Discriminator(FastSequential):
    """(N, channels, H, W) to a map of scores, one for each 70 px patch when `layers` is 3."""

    def __init__(self, *, width: int, layers: int, norm: Norm, channels: int = 3) -> None:
        modules: list[nn.Module] = [nn.Conv2d(channels, width, 4, stride=2, padding=1), nn.LeakyReLU(0.2)]
        for layer in range(1, layers + 1):
            modules += [
                nn.Conv2d(width, 2 * width, 4, stride=2 if layer < layers else 1, padding=1),
                norm_layer(norm, 2 * width),
                nn.LeakyReLU(0.2),
            ]
            width *= 2
        super().__init__(*modules, nn.Conv2d(width, 1, 4, padding=1))
        self.apply(_initialise)
