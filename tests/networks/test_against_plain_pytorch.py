"""The networks compute what plain PyTorch does. How fast they are belongs to the benchmarks."""

from typing import get_args

import plain
import pytest
import torch
from kornia.color import lab_to_rgb, rgb_to_grayscale, rgb_to_lab
from torch._subclasses import FakeTensorMode

from lab import CPU
from stainshift.config.models import Norm, PixelCNNSettings, UNetSettings
from stainshift.core.errors import Problem
from stainshift.networks import colour, precision
from stainshift.networks.gan import ColourConv, Discriminator, Generator
from stainshift.networks.logistic_mixture import bits_per_dimension
from stainshift.networks.norms import GroupNorm, norm_layer
from stainshift.networks.pixelcnn import PixelCNN
from stainshift.segmentation.unet import UNetSegmenter


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setenv(precision.OVERRIDE, "float32")


@pytest.mark.parametrize("norm", get_args(Norm))
def test_the_gan_has_the_outputs_and_gradients_of_torchs_own_layers(norm):
    ours = torch.nn.Sequential(
        Generator(width=32, blocks=1, norm=norm), Discriminator(width=16, layers=1, norm=norm)
    )
    for parameter in ours.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    theirs, x = plain.plain_gan(ours), torch.rand(2, 3, 16, 12)
    found = []
    for network in (ours, theirs):
        scores = network(x)
        found.append(
            torch.cat(
                [
                    g.flatten()
                    for g in (scores, *torch.autograd.grad(scores.square().sum(), network.parameters()))
                ]
            )
        )
    assert (found[0] - found[1]).norm() < 1e-3 * found[1].norm()


def with_gradients(function, x, layer):
    y = function(x.requires_grad_())
    return y, torch.autograd.grad(
        (y * torch.arange(y.numel()).view(y.shape).sin()).sum(), [x, *layer.parameters()]
    )


@pytest.mark.parametrize("channels", [(3, 8), (8, 3)])
def test_the_gpus_colour_convolution_is_the_plain_one(channels):
    conv, x = ColourConv(*channels, 7), torch.randn(2, channels[0], 12, 20)
    found, wanted = (with_gradients(f, x, conv) for f in (conv.in_cells, conv))
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("groups", [1, 2, 8])
@pytest.mark.parametrize("spread", [1, 1e-3])
@pytest.mark.parametrize("way", ["from_channel_moments", "from_channel_sums"])
def test_the_gpus_group_norm_is_torchs_also_on_flat_glass(groups, spread, way):
    norm, exact = GroupNorm(groups, 8), torch.nn.GroupNorm(groups, 8).double()
    for parameter in norm.parameters():
        parameter.data.normal_()
    exact.load_state_dict(norm.state_dict())
    x = 10 + spread * (torch.randn(2, 8, 9, 7) + torch.randn(8, 1, 1))
    found, wanted = (
        with_gradients(getattr(norm, way), x, norm),
        with_gradients(exact, x.double(), exact),
    )
    for ours, theirs in zip((found[0], *found[1]), (wanted[0], *wanted[1]), strict=True):
        assert (ours - theirs).norm() < 1e-3 * theirs.norm()


@pytest.mark.parametrize("groups", [1, 2, 8])
def test_the_gpus_group_norm_rounds_bfloat16_only_once(groups):
    norm, exact = GroupNorm(groups, 8), torch.nn.GroupNorm(groups, 8).double()
    x = (30 + torch.randn(2, 8, 33, 31)).bfloat16().contiguous(memory_format=torch.channels_last)
    found, wanted = with_gradients(norm.from_channel_sums, x, norm), with_gradients(exact, x.double(), exact)
    assert (found[0] - wanted[0]).abs().le(2**-8 * wanted[0].abs() + 1e-5).all()
    assert (found[1][0] - wanted[1][0]).norm() < 2**-8 * wanted[1][0].norm()


@pytest.mark.parametrize("norm", ["instance", "layer", "group8", "layer-per-pixel"])
def test_under_cudas_autocast_a_norm_keeps_bfloat16_and_channels_last(norm):
    """Fake tensors have no values, but follow the rules of CUDA's autocast."""
    with FakeTensorMode(), torch.device("cuda"), torch.no_grad():
        layer = norm_layer(norm, 64)
        x = torch.empty(2, 64, 5, 7, dtype=torch.bfloat16, memory_format=torch.channels_last)
        torch.set_autocast_enabled("cuda", True)  # `torch.autocast` turns itself off without a GPU.
        try:
            assert torch.nn.functional.group_norm(x, 1).dtype == torch.float32
            y = layer(x)
        finally:
            torch.set_autocast_enabled("cuda", False)
    assert (y.dtype, y.stride()) == (x.dtype, x.stride())


def test_lab_and_grey_are_kornias():
    rgb = torch.rand(2, 3, 32, 32) ** 3
    lab = torch.cat([100 * rgb[:, :1], 200 * torch.rand(2, 2, 32, 32) - 100], dim=1)
    torch.testing.assert_close(colour.to_lab(rgb), rgb_to_lab(rgb), atol=1e-3, rtol=0)
    torch.testing.assert_close(colour.from_lab(lab), lab_to_rgb(lab), atol=1e-4, rtol=0)
    torch.testing.assert_close(colour.to_grey(rgb), rgb_to_grayscale(rgb))


@torch.no_grad()
def test_the_unet_and_pixelcnn_equal_their_baselines_and_bfloat16_is_close(monkeypatch):
    segmenter, pixelcnn = (
        UNetSegmenter(UNetSettings(patch_px=44, levels=3, width=8)),
        PixelCNN(PixelCNNSettings(width=8, blocks=1)).eval(),
    )
    rgb, pixels = torch.rand(2, 3, 44, 44), torch.randint(256, (8, 3, 8, 8)) / 127.5 - 1
    pixelcnn.calibrate(pixels)
    logits, predicted = plain.segment(segmenter, rgb), plain.predict_pixels(pixelcnn, pixels)
    torch.testing.assert_close(segmenter(rgb), logits, atol=1e-4, rtol=0)
    torch.testing.assert_close(pixelcnn(pixels), predicted, atol=1e-3, rtol=0)

    monkeypatch.setenv(precision.OVERRIDE, "bfloat16")
    assert 0 < (segmenter(rgb) - logits).abs().max() < 0.05 * logits.abs().max()
    bits = [bits_per_dimension(own, pixels).mean() for own in (pixelcnn(pixels), predicted)]
    assert 0 < abs(bits[0] - bits[1]) < 0.05


def test_pixelcnn_is_calibrated_alike_in_both_formats(monkeypatch):
    pixels, biases = torch.rand(8, 3, 8, 8), []
    for name in ("float32", "bfloat16"):
        monkeypatch.setenv(precision.OVERRIDE, name)
        torch.manual_seed(0)
        network = PixelCNN(PixelCNNSettings(width=8, blocks=1, dropout=0))
        network.calibrate(pixels)
        biases.append(network.head.bias)
    torch.testing.assert_close(*biases, atol=0.02, rtol=0)


def test_bfloat16_is_used_only_where_it_is_native(monkeypatch):
    monkeypatch.delenv(precision.OVERRIDE)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    assert precision.precision(torch.device("cuda", 7)) == "float32"
    monkeypatch.setenv(precision.OVERRIDE, "half")
    with pytest.raises(Problem, match="Set it to bfloat16 or float32"):
        precision.precision(CPU)
