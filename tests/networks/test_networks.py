import copy
import itertools
import math
from typing import get_args

import pytest
import torch

from stainshift.config.models import Norm, PixelCNNSettings, UNetSettings
from stainshift.networks import colour
from stainshift.networks.gan import Discriminator, Generator
from stainshift.networks.logistic_mixture import bits_per_dimension, draw, log_probability
from stainshift.networks.norms import norm_layer
from stainshift.networks.pixelcnn import PixelCNN
from stainshift.networks.resnet import Block, ResNet34
from stainshift.networks.tensors import channels_last
from stainshift.segmentation.unet import UNetSegmenter, min_max

LEVELS = torch.arange(256) / 127.5 - 1


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def parameter_count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_the_papers_unet_maps_508_to_324():
    settings = UNetSettings()
    with torch.device("meta"):
        segmenter = UNetSegmenter(settings)
        assert segmenter(torch.empty(1, 3, 508, 508)).shape == (1, 2, 324, 324)
    assert settings.output_px == settings.scored_px == 324
    assert [block[0].out_channels for block in segmenter.unet.down] == [64, 128, 256, 512, 1024]


@pytest.mark.parametrize(("patch_px", "levels", "padded"), [(44, 3, False), (92, 4, False), (48, 5, True)])
def test_settings_predict_the_unets_output_size(patch_px, levels, padded):
    settings = UNetSettings(patch_px=patch_px, levels=levels, padded=padded, width=2)
    assert UNetSegmenter(settings)(torch.rand(1, 3, patch_px, patch_px)).shape[-1] == settings.output_px


def test_min_max_stretches_each_patch_and_survives_a_flat_one():
    patches = torch.stack([0.2 + 0.3 * torch.rand(3, 8, 8), torch.full((3, 8, 8), 0.7)])
    stretched = min_max(patches)
    assert (stretched[0].min(), stretched[0].max()) == (0, 1)
    assert not stretched[1].any()


def standardised(x, axes):
    return (x - x.mean(axes, keepdim=True)) / (x.var(axes, keepdim=True, correction=0) + 1e-5).sqrt()


def by_groups(groups):
    return lambda x: torch.cat([standardised(part, (1, 2, 3)) for part in x.chunk(groups, dim=1)], dim=1)


DEFINITIONS = {
    "none": lambda x: x,
    "batch": lambda x: standardised(x, (0, 2, 3)),
    "instance": lambda x: standardised(x, (2, 3)),
    "layer": lambda x: standardised(x, (1, 2, 3)),
    "layer-per-pixel": lambda x: standardised(x, (1,)),
    **{f"group{groups}": by_groups(groups) for groups in (8, 16, 32)},
}


@pytest.mark.parametrize("norm", get_args(Norm))
def test_each_norm_matches_its_definition_and_no_other(norm):
    x = torch.randn(3, 64, 5, 7) * torch.rand(3, 64, 1, 1) + torch.randn(3, 64, 1, 1)
    layer = norm_layer(norm, 64)
    matching = [
        name for name, define in DEFINITIONS.items() if torch.allclose(layer(x), define(x), atol=1e-3)
    ]
    assert matching == [norm]
    assert parameter_count(layer) == (0 if norm == "none" else 2 * 64)


def test_batch_norm_uses_running_statistics_at_test_time():
    layer, x = norm_layer("batch", 2), torch.randn(4, 2, 8, 8)
    for _ in range(200):
        layer(x + 3)
    assert layer.eval()(x).mean().item() == pytest.approx(-3, abs=0.3)


@pytest.mark.parametrize("norm", get_args(Norm))
def test_generator_and_discriminator_both_use_the_norm(norm):
    with torch.device("meta"):
        generator, discriminator = (
            Generator(width=32, blocks=9, norm=norm),
            Discriminator(width=64, layers=3, norm=norm),
        )
        assert generator(torch.empty(1, 3, 512, 512)).shape == (1, 3, 512, 512)
        assert discriminator(torch.empty(1, 3, 256, 256)).shape == (1, 1, 30, 30)
    kind = type(norm_layer(norm, 32))
    norms = [sum(type(layer) is kind for layer in own.modules()) for own in (generator, discriminator)]
    assert norms == [5 + 18, 3]


def test_each_pixels_prediction_depends_on_the_pixels_before_it_and_no_others():
    network = PixelCNN(PixelCNNSettings(width=6, blocks=1, mixtures=2)).eval()
    x = (2 * torch.rand(4, 3, 8, 8) - 1).requires_grad_()
    network.calibrate(x)
    predicted = network(x)
    for index, (row, column) in enumerate(itertools.product(range(8), repeat=2)):
        (gradient,) = torch.autograd.grad(predicted[..., row, column].square().sum(), x, retain_graph=True)
        seen = gradient.abs().sum(dim=(0, 1)) > 0
        assert not seen.flatten()[index:].any()
        assert seen[max(0, row - 1) : row, max(0, column - 1) : column + 2].all()
        assert seen[row, max(0, column - 3) : column].all()


def test_probabilities_of_all_colours_sum_to_one():
    parameters = torch.randn(1, 20, 1, 1)
    parameters[0, 8:14] = torch.tensor([-7, -1, -3, 0.5, -5, -2])[:, None, None]  # Sharp and wide components.
    green, blue = torch.meshgrid(LEVELS, LEVELS, indexing="ij")
    total = 0.0
    for red in LEVELS:
        pixels = torch.stack([red.expand(256, 256), green, blue])[None]
        total += log_probability(parameters.expand(-1, -1, 256, 256), pixels).double().exp().sum().item()
    assert total == pytest.approx(1, abs=1e-4)


def one_logistic(mean, log_scale, size):
    return (
        torch.tensor([0, *[mean] * 3, *[log_scale] * 3, 0, 0, 0.0])
        .view(1, 10, 1, 1)
        .expand(-1, -1, size, size)
    )


def test_bits_per_dimension_match_a_worked_example():
    def below(level):
        return 1 / (1 + math.exp(-(level / 127.5 - 1 - 0.1) / math.exp(-2)))

    bits = bits_per_dimension(one_logistic(0.1, -2, 2), LEVELS[100].expand(1, 3, 2, 2))
    assert bits.item() == pytest.approx(-math.log2(below(100.5) - below(99.5)), rel=1e-5)


def test_a_colour_far_in_the_tail_has_a_finite_likelihood_and_gradient():
    parameters = one_logistic(-0.9, -7, 1).clone().requires_grad_()
    bits = bits_per_dimension(parameters, LEVELS[250].expand(1, 3, 1, 1))
    bits.backward()
    assert 100 < bits.item() < math.inf
    assert parameters.grad.isfinite().all()


def test_samples_follow_the_distribution():
    parameters = one_logistic(0.2, -3, 128).clone()
    parameters[:, 7] = math.atanh(0.5)  # Red shifts green.
    red, green, blue = draw(parameters)[0]
    assert torch.isin(((red + 1) * 127.5).round(decimals=2), torch.arange(256.0)).all()
    assert [c.mean().item() for c in (red, green, blue)] == pytest.approx([0.2, 0.3, 0.2], abs=0.005)
    assert red.std().item() == pytest.approx(math.exp(-3) * math.pi / math.sqrt(3), rel=0.05)


def test_colour_spaces_go_there_and_back():
    rgb = 0.02 + 0.98 * torch.rand(2, 3, 8, 8)
    assert torch.allclose(colour.from_dyes(colour.to_dyes(rgb)), rgb, atol=1e-4)
    assert torch.allclose(colour.from_unit_lab(colour.to_unit_lab(rgb)), rgb, atol=1e-3)


def test_pure_haematoxylin_unmixes_into_the_first_dye():
    rgb = torch.exp(-0.8 * torch.tensor([0.65, 0.70, 0.29])).view(1, 3, 1, 1)
    assert colour.to_dyes(rgb).flatten().tolist() == pytest.approx([0.8, 0, 0], abs=1e-4)


def test_resnet34_has_the_originals_parameters():
    network = ResNet34(classes=1000, width=64)
    assert sum(parameter.numel() for parameter in network.parameters()) == 21_797_672
    assert network.features(torch.zeros(2, 3, 64, 64)).shape == (2, 512, 2, 2)


@pytest.mark.parametrize("width", [2, 4, 8])
@pytest.mark.parametrize("side_px", [16, 33])
def test_a_narrow_block_halves_an_image_as_a_strided_convolution_does_and_learns_alike(width, side_px):
    block = Block(width, 2 * width)
    exact = copy.deepcopy(block).double()
    exact.shortcut[0].stride = (2, 2)
    x = channels_last(torch.randn(4, width, side_px, side_px))
    found, wanted = block(x), (exact.shortcut(x.double()) + exact.body(x.double())).relu()
    for output in (found, wanted):
        output.square().mean().backward()
    torch.testing.assert_close(found, wanted.float(), atol=1e-4, rtol=1e-4)
    for ours, theirs in zip(block.parameters(), exact.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad.float(), atol=1e-4, rtol=1e-3)
