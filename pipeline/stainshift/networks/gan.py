"""The ResNet generator and PatchGAN discriminator of CycleGAN (Zhu et al. 2017), and their losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.networks.norms import norm_layer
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


def _reflected(inputs: int, outputs: int, kernel: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, padding_mode="reflect")


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, norm: Norm) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _reflected(channels, channels, 3),
            norm_layer(norm, channels),
            nn.ReLU(inplace=True),
            _reflected(channels, channels, 3),
            norm_layer(norm, channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class Generator(nn.Sequential):
    """(N, 3, H, W) in [-1, 1] to the same. H and W are multiples of 4."""

    def __init__(self, *, width: int, blocks: int, norm: Norm) -> None:
        def normed(conv: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
            return [conv, norm_layer(norm, conv.out_channels), nn.ReLU(inplace=True)]

        super().__init__(
            *normed(_reflected(3, width, 7)),
            *normed(nn.Conv2d(width, 2 * width, 3, stride=2, padding=1)),
            *normed(nn.Conv2d(2 * width, 4 * width, 3, stride=2, padding=1)),
            *(ResidualBlock(4 * width, norm) for _ in range(blocks)),
            *normed(nn.ConvTranspose2d(4 * width, 2 * width, 3, stride=2, padding=1, output_padding=1)),
            *normed(nn.ConvTranspose2d(2 * width, width, 3, stride=2, padding=1, output_padding=1)),
            _reflected(width, 3, 7),
            nn.Tanh(),
        )
        self.apply(_initialise)


class Discriminator(nn.Sequential):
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
