"""The PixelCNN++ network (Salimans et al. 2017).

Two streams run through three scales: `above` sees the rows above a pixel, and `before` sees those and the
pixels to its left. Padding on the top and left only is what keeps them causal.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.models import PixelCNNSettings
from stainshift.networks.compiling import compiled_part
from stainshift.networks.logistic_mixture import PARAMETERS_PER_MIXTURE
from stainshift.networks.precision import fast_convolutions, precision
from stainshift.networks.tensors import channels_last

SCALES = 3
Stream = Literal["above", "before"]
KERNELS: dict[Stream, tuple[int, int]] = {"above": (2, 3), "before": (2, 2)}


class CausalConv(nn.Module):
    """A weight-normalised convolution that looks up, and either both ways (`centred`) or to the left."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: tuple[int, int] = (1, 1),
        *,
        centred: bool = False,
        resize: Literal["same", "halve", "double"] = "same",
        first_scale: float = 1,
    ) -> None:
        super().__init__()
        self.direction = nn.Parameter(0.05 * torch.randn(outputs, inputs, *kernel))
        self.gain = nn.Parameter(torch.ones(outputs))
        self.bias = nn.Parameter(torch.zeros(outputs))
        rows, columns = kernel[0] - 1, kernel[1] - 1
        self.centred = centred
        self.padding = rows, columns // 2 if centred else columns
        self.resize = resize
        self.first_scale = first_scale
        self.calibrating = False

    def _convolve(self, x: Tensor) -> Tensor:
        length = torch.linalg.vector_norm(self.direction, dim=(1, 2, 3))
        weight = self.direction * (self.gain / length)[:, None, None, None]
        if self.resize == "double":
            wide = F.conv_transpose2d(x, weight.transpose(0, 1), self.bias, stride=2, output_padding=1)
            left = self.padding[1] if self.centred else 0
            return wide[..., : 2 * x.shape[-2], left : left + 2 * x.shape[-1]]
        stride = 2 if self.resize == "halve" else 1
        if torch.compiler.is_compiling():  # The padding is then written along with the input, at no cost.
            rows, left = self.padding
            right = left if self.centred else 0
            return F.conv2d(F.pad(x, (left, right, rows, 0)), weight, self.bias, stride)
        # Padding both sides inside the convolution, and cutting off the surplus, saves a copy of the input.
        wide = F.conv2d(x, weight, self.bias, stride, self.padding)
        return wide[..., : x.shape[-2] // stride, : x.shape[-1] // stride]

    def forward(self, x: Tensor) -> Tensor:
        if self.calibrating:
            deviation, mean = torch.std_mean(self._convolve(x), dim=(0, 2, 3))
            self.gain.copy_(self.first_scale / (deviation + 1e-5))
            self.bias.copy_(-mean * self.gain)
        return self._convolve(x)


def _stream_conv(
    stream: Stream,
    inputs: int,
    outputs: int,
    resize: Literal["same", "halve", "double"] = "same",
    first_scale: float = 1,
) -> CausalConv:
    centred = stream == "above"
    return CausalConv(
        inputs, outputs, KERNELS[stream], centred=centred, resize=resize, first_scale=first_scale
    )


def _concat_elu(x: Tensor) -> Tensor:
    """The ELU of x and of -x. Only one of the two needs an exponential, which inference makes use of."""
    if x.requires_grad:
        return F.elu(torch.cat([x, -x], dim=1))
    channels = x.shape[1]
    x = x.movedim(1, -1)
    both = x.new_empty(*x.shape[:-1], 2 * channels)
    opposite = -x
    below = torch.minimum(x, opposite).exp_().sub_(1)
    torch.maximum(x, below, out=both[..., :channels])
    torch.maximum(opposite, below, out=both[..., channels:])
    return both.movedim(-1, 1)


class GatedBlock(nn.Module):
    def __init__(self, stream: Stream, width: int, side_inputs: int, dropout: float) -> None:
        super().__init__()
        self.first = _stream_conv(stream, 2 * width, width)
        self.side = CausalConv(2 * side_inputs * width, width) if side_inputs else None
        self.dropout = nn.Dropout(dropout)
        self.second = _stream_conv(stream, 2 * width, 2 * width, first_scale=0.1)

    def forward(self, x: Tensor, *sides: Tensor) -> Tensor:
        hidden = self.first(_concat_elu(x))
        if self.side is not None:
            hidden = hidden + self.side(_concat_elu(torch.cat(sides, dim=1)))
        return x + F.glu(self.second(self.dropout(_concat_elu(hidden))), dim=1)


class Layer(nn.Module):
    """A gated block on each stream. In the decoder it also takes the encoder's streams."""

    def __init__(self, width: int, dropout: float, *, decoder: bool) -> None:
        super().__init__()
        self.above = GatedBlock("above", width, int(decoder), dropout)
        self.before = GatedBlock("before", width, 1 + int(decoder), dropout)

    @compiled_part
    def forward(self, above: Tensor, before: Tensor, *skip: Tensor) -> tuple[Tensor, Tensor]:
        above = self.above(above, *skip[:1])
        return above, self.before(before, above, *skip[1:])


class Resize(nn.Module):
    def __init__(self, width: int, resize: Literal["halve", "double"]) -> None:
        super().__init__()
        self.above = _stream_conv("above", width, width, resize)
        self.before = _stream_conv("before", width, width, resize)

    def forward(self, above: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
        return channels_last(self.above(above)), channels_last(self.before(before))


class PixelCNN(nn.Module):
    """(N, 3, H, W) in [-1, 1] to each pixel's mixture, given the pixels before it. H, W: multiples of 4."""

    def __init__(self, settings: PixelCNNSettings) -> None:
        super().__init__()
        width = settings.width
        self.settings = settings
        self.rows_above = CausalConv(4, width, (2, 3), centred=True)
        self.row_above = CausalConv(4, width, (1, 3), centred=True)
        self.column_left = CausalConv(4, width, (2, 1))
        self.encoder, self.decoder = nn.ModuleList(), nn.ModuleList()
        for scale in range(SCALES):
            if scale:
                self.encoder.append(Resize(width, "halve"))
                self.decoder.append(Resize(width, "double"))
            self.encoder.extend(Layer(width, settings.dropout, decoder=False) for _ in range(settings.blocks))
            decoder_blocks = settings.blocks + 1 if scale else settings.blocks
            self.decoder.extend(Layer(width, settings.dropout, decoder=True) for _ in range(decoder_blocks))
        self.head = CausalConv(width, PARAMETERS_PER_MIXTURE * settings.mixtures)

    def forward(self, x: Tensor) -> Tensor:
        # A channel of ones lets the network tell the image from the padding.
        x = channels_last(F.pad(x, (0, 0, 0, 0, 0, 1), value=1))
        down, right = (0, 0, 1, -1), (1, -1, 0, 0)
        streams: tuple[Tensor, ...] = (
            F.pad(self.rows_above(x), down),
            F.pad(self.row_above(x), down) + F.pad(self.column_left(x), right),
        )
        with fast_convolutions(x.device):
            skips = [tuple(stream.to(getattr(torch, precision(x.device))) for stream in streams)]
            for layer in self.encoder:
                skips.append(layer(*skips[-1]))
            streams = skips.pop()
            for layer in self.decoder:
                streams = layer(*streams) if isinstance(layer, Resize) else layer(*streams, *skips.pop())
        return self.head(F.elu(streams[1].float()))

    @torch.no_grad()
    def calibrate(self, x: Tensor) -> None:
        """Weight norm's data-dependent initialisation: standardise each new layer's output on this batch."""
        convs = [module for module in self.modules() if isinstance(module, CausalConv)]
        for conv in convs:
            conv.calibrating = True
        self(x)
        for conv in convs:
            conv.calibrating = False
