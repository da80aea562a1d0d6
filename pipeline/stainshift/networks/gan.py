"""The ResNet generator and PatchGAN discriminator of CycleGAN (Zhu et al. 2017), and their losses."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.models import Norm
from stainshift.networks.compiling import compiled_part
from stainshift.networks.norms import norm_layer
from stainshift.networks.precision import fast_convolutions, own_precision
from stainshift.networks.tensors import channels_last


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


class ColourConv(Reflected):
    """The 7 × 7 convolution from or to three colours, which are too few to fill a GPU's matrix units."""

    def in_cells(self, x: Tensor) -> Tensor:
        """The same as a 3 × 3 convolution of cells of 4 × 4 pixels, with 16 times the channels.

        This form is for the compiler, which merges the rearranging into the neighbouring operations.
        """
        assert self.bias is not None
        with own_precision(x.device):
            padded = F.pad(x, [4] * 4, "reflect")
        cells = padded.unflatten(3, (-1, 4)).unflatten(2, (-1, 4)).permute(0, 2, 4, 3, 5, 1).flatten(3)
        # For each pixel of the output cell, the kernel at its place within the 12 × 12 pixels around.
        placed = F.pad(self.weight, [4] * 4).unfold(2, 12, 1).unfold(3, 12, 1).flip(2, 3)
        weight = placed.unflatten(5, (3, 4)).unflatten(4, (3, 4)).permute(2, 3, 0, 4, 6, 5, 7, 1)
        made = F.conv2d(cells.movedim(3, 1), weight.flatten(5).flatten(0, 2).movedim(3, 1))
        pixels = made.movedim(1, 3).unflatten(3, (4, 4, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2)
        return (pixels + self.bias.to(made.dtype)).movedim(3, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.in_cells(x) if torch.compiler.is_compiling() else super().forward(x)


class ToColours(ColourConv):
    """The generator's last convolution.

    Eagerly it computes 2 × 2 pixels at a time, since three channels leave most of a CPU's vector idle.
    """

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            return self.in_cells(x).float()
        assert self.bias is not None
        shifted = [F.pad(self.weight, (left, 1 - left, top, 1 - top)) for top in (0, 1) for left in (0, 1)]
        weight, bias = torch.stack(shifted, dim=1).flatten(0, 1), self.bias.repeat_interleave(4)
        return F.pixel_shuffle(F.conv2d(self.padded(x), weight, bias, stride=2).float(), 2)


@compiled_part
def _through(layers: Sequence[nn.Module], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x


class FastSequential(nn.Sequential):
    """Layers that run channels-last and in the fast number format, and give float32."""

    def parts(self) -> list[list[nn.Module]]:
        """The runs of layers that are compiled together."""
        return [list(self)]

    def forward(self, x: Tensor) -> Tensor:
        x = channels_last(x)
        with fast_convolutions(x.device):
            for layers in self.parts():
                x = _through(layers, x)
        return x.float()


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


def _around_blocks(layers: list[nn.Module]) -> list[list[nn.Module]]:
    """The residual blocks are parts of their own, so that one compilation serves them all."""
    blocks = [at for at, layer in enumerate(layers) if isinstance(layer, ResidualBlock)]
    return [layers[: blocks[0]], *([layers[at]] for at in blocks), layers[blocks[-1] + 1 :]]


class Generator(FastSequential):
    """(N, 3, H, W) in [-1, 1] to the same. H and W are multiples of 4."""

    def __init__(self, *, width: int, blocks: int, norm: Norm) -> None:
        def normed(conv: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
            return [conv, norm_layer(norm, conv.out_channels), nn.ReLU(inplace=True)]

        super().__init__(
            *normed(ColourConv(3, width, 7)),
            *normed(nn.Conv2d(width, 2 * width, 3, stride=2, padding=1)),
            *normed(nn.Conv2d(2 * width, 4 * width, 3, stride=2, padding=1)),
            *(ResidualBlock(4 * width, norm) for _ in range(blocks)),
            *normed(nn.ConvTranspose2d(4 * width, 2 * width, 3, stride=2, padding=1, output_padding=1)),
            *normed(nn.ConvTranspose2d(2 * width, width, 3, stride=2, padding=1, output_padding=1)),
            ToColours(width, 3, 7),
            nn.Tanh(),
        )
        self.apply(_initialise)

    def parts(self) -> list[list[nn.Module]]:
        return _around_blocks(list(self))

    def features(self, x: Tensor) -> list[Tensor]:
        """The image, then its features after each halving, after the first block and after the middle one."""
        layers, found = list(self), [x]
        blocks = [at for at, layer in enumerate(layers) if isinstance(layer, ResidualBlock)]
        ends = sorted({blocks[0] - 3, blocks[0], blocks[0] + 1, blocks[len(blocks) // 2] + 1})
        x = channels_last(x)
        with fast_convolutions(x.device):
            for start, end in pairwise([0, *ends]):
                x = _through(layers[start:end], x)
                found.append(x.float())
        return found


class Enlarged(nn.Upsample):
    """Twice the size, bilinearly. Unlike a transposed convolution, it leaves no checkerboard."""

    def __init__(self) -> None:
        super().__init__(scale_factor=2, mode="bilinear")

    def forward(self, x: Tensor) -> Tensor:
        with own_precision(x.device):
            return super().forward(x)


class Correction(FastSequential):
    """The layers of a `Generator` without any norm, and with bilinear enlarging. It starts as zero."""

    def __init__(self, *, width: int, blocks: int) -> None:
        def activated(conv: nn.Conv2d) -> list[nn.Module]:
            nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
            return [conv, nn.ReLU(inplace=True)]

        super().__init__(
            *activated(ColourConv(3, width, 7)),
            *activated(nn.Conv2d(width, 2 * width, 3, stride=2, padding=1)),
            *activated(nn.Conv2d(2 * width, 4 * width, 3, stride=2, padding=1)),
            *(ResidualBlock(4 * width, "none") for _ in range(blocks)),
            Enlarged(),
            *activated(Reflected(4 * width, 2 * width, 3)),
            Enlarged(),
            *activated(Reflected(2 * width, width, 3)),
            ToColours(width, 3, 7),
        )
        for parameter in self[-1].parameters():
            nn.init.zeros_(parameter)

    def parts(self) -> list[list[nn.Module]]:
        return _around_blocks(list(self))


class ResidualGenerator(nn.Module):
    """(N, 3, H, W) in [-1, 1] to about the same: the input, plus a change of colours, plus a `Correction`."""

    def __init__(self, *, width: int, blocks: int) -> None:
        super().__init__()
        last = nn.Conv2d(2 * width, 3, 1)
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        self.colours = FastSequential(
            nn.Conv2d(3, 2 * width, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(2 * width, 2 * width, 1),
            nn.ReLU(inplace=True),
            last,
        )
        self.correction = Correction(width=width, blocks=blocks)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.colours(x) + self.correction(x)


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
