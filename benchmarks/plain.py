"""The baselines: the same networks in plain eager PyTorch, as a careful reader would write them.

They take our weights, so that a test can hold both to the same output.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.networks import gan, norms, pixelcnn
from stainshift.networks.logistic_mixture import bits_per_dimension
from stainshift.networks.tensors import centre
from stainshift.segmentation.unet import UNetSegmenter

_autocast = ContextVar("autocast", default=False)


@contextmanager
def computing_in(number_format: str) -> Iterator[None]:
    """`float32`; `TF32`, PyTorch's default for float32 on a recent GPU; or `autocast` to bfloat16."""
    token, before = _autocast.set(number_format == "autocast"), torch.backends.cudnn.allow_tf32
    torch.backends.cudnn.allow_tf32 = number_format != "float32"
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before
        _autocast.reset(token)


def forward_pass(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=_autocast.get())


def plain_gan(layer: nn.Module) -> nn.Module:
    """A generator or discriminator, rebuilt from torch's own layers."""
    if isinstance(layer, nn.Sequential):
        return nn.Sequential(*map(plain_gan, layer))
    if isinstance(layer, gan.ResidualBlock):
        block = copy.deepcopy(layer)
        block.body = plain_gan(layer.body)
        return block
    if isinstance(layer, gan.Reflected):
        kernel = layer.kernel_size[0]
        own = nn.Conv2d(
            layer.in_channels, layer.out_channels, kernel, padding=kernel // 2, padding_mode="reflect"
        )
    elif isinstance(layer, norms.GroupNorm):  # As instance norm, this is quicker than nn.InstanceNorm2d.
        own = nn.GroupNorm(layer.num_groups, layer.num_channels)
    else:
        return copy.deepcopy(layer)
    own.load_state_dict(layer.state_dict())
    return own.to(layer.weight.device)


class CycleStep:
    """Six passes of the generators and six of the discriminators, which are frozen for the first two."""

    def __init__(self, generators: nn.ModuleList, discriminators: nn.ModuleList) -> None:
        self.into, self.discriminators = (
            nn.ModuleList(map(plain_gan, own)) for own in (generators, discriminators)
        )
        self.optimisers = [
            torch.optim.Adam(own.parameters(), 2e-4, (0.5, 0.999)) for own in (self.into, self.discriminators)
        ]

    def __call__(self, real: list[Tensor]) -> None:
        into, discriminators = self.into, self.discriminators
        discriminators.requires_grad_(False)
        with forward_pass(real[0].device):
            fake = [into[s](real[1 - s]) for s in (0, 1)]
            loss = sum(
                gan.least_squares(discriminators[s](fake[s]), 1)
                + 10 * F.l1_loss(into[s](fake[1 - s]), real[s])
                + 5 * F.l1_loss(into[s](real[s]), real[s])
                for s in (0, 1)
            )
        self._descend(0, loss)
        discriminators.requires_grad_(True)
        with forward_pass(real[0].device):
            errors = sum(
                gan.least_squares(discriminators[s](real[s]), 1)
                + gan.least_squares(discriminators[s](fake[s].detach()), 0)
                for s in (0, 1)
            )
        self._descend(1, errors / 2)

    def _descend(self, which: int, loss: Tensor) -> None:
        self.optimisers[which].zero_grad()
        loss.backward()
        self.optimisers[which].step()


def segment(segmenter: UNetSegmenter, rgb: Tensor) -> Tensor:
    unet, skips = segmenter.unet, []
    x = segmenter.standardised(rgb.contiguous())
    for block in unet.down:
        x = block(F.max_pool2d(x, 2) if skips else x)
        skips.append(x)
    for enlarge, block, skip in zip(unet.enlarge, unet.up, skips[-2::-1], strict=True):
        x = enlarge(x)
        x = block(torch.cat([centre(skip, *x.shape[-2:]), x], dim=1))
    return unet.head(x)


def _concat_elu(x: Tensor) -> Tensor:
    return F.elu(torch.cat([x, -x], dim=1))


def _causal(conv: pixelcnn.CausalConv, x: Tensor) -> Tensor:
    if conv.resize == "double":
        return conv(x)
    rows, left = conv.padding
    weight = conv.gain[:, None, None, None] * F.normalize(conv.direction, dim=(1, 2, 3))
    right = left if conv.centred else 0
    padded = F.pad(x, (left, right, rows, 0)) if rows or left else x
    return F.conv2d(padded, weight, conv.bias, stride=2 if conv.resize == "halve" else 1)


def _gated(block: pixelcnn.GatedBlock, x: Tensor, *sides: Tensor) -> Tensor:
    hidden = _causal(block.first, _concat_elu(x))
    if sides:
        hidden = hidden + _causal(block.side, _concat_elu(torch.cat(sides, dim=1)))
    return x + F.glu(_causal(block.second, block.dropout(_concat_elu(hidden))), dim=1)


def _layer(layer: nn.Module, above: Tensor, before: Tensor, *skip: Tensor) -> tuple[Tensor, Tensor]:
    if isinstance(layer, pixelcnn.Resize):
        return _causal(layer.above, above), _causal(layer.before, before)
    above = _gated(layer.above, above, *skip[:1])
    return above, _gated(layer.before, before, above, *skip[1:])


def predict_pixels(network: pixelcnn.PixelCNN, x: Tensor) -> Tensor:
    x = F.pad(x.contiguous(), (0, 0, 0, 0, 0, 1), value=1)
    down, right = (0, 0, 1, -1), (1, -1, 0, 0)
    before = F.pad(_causal(network.row_above, x), down) + F.pad(_causal(network.column_left, x), right)
    skips = [(F.pad(_causal(network.rows_above, x), down), before)]
    for layer in network.encoder:
        skips.append(_layer(layer, *skips[-1]))
    streams = skips.pop()
    for layer in network.decoder:
        streams = _layer(layer, *streams, *(() if isinstance(layer, pixelcnn.Resize) else skips.pop()))
    return _causal(network.head, F.elu(streams[1]))


class PixelStep:
    """Adam's step, and the running average of the weights."""

    def __init__(self, network: pixelcnn.PixelCNN) -> None:
        self.network, self.average = copy.deepcopy(network), copy.deepcopy(network)
        self.optimiser = torch.optim.Adam(self.network.parameters(), 1e-3, (0.95, 0.9995))

    def __call__(self, pixels: Tensor) -> None:
        with forward_pass(pixels.device):
            predicted = predict_pixels(self.network, pixels)
        self.optimiser.zero_grad()
        bits_per_dimension(predicted, pixels).mean().backward()
        self.optimiser.step()
        move = torch.optim.swa_utils.get_ema_multi_avg_fn(0.9995)
        move(list(self.average.parameters()), list(self.network.parameters()), None)
