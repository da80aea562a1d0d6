"""The residual CycleGAN, CUT and greyscale."""

import math

import pytest
import torch
from safetensors.torch import load_file, save_file

from lab import CPU
from pictures import tissue
from stainshift.config.methods.greyscale import GreyscaleSettings
from stainshift.networks.gan import ResidualGenerator
from stainshift.training.session import train
from stainshift.translation.interface import load_translator, translator_from
from stainshift.translation.methods.cut import contrastive_loss
from stainshift.translation.methods.residual import detail
from trainings import session_for

IMAGES = torch.tensor(tissue(192, 192)).permute(2, 0, 1)[None]


@pytest.fixture(scope="module")
def residual(tmp_path_factory):
    """With random weights, since a few steps would leave it near the identity."""
    session = session_for("cyclegan-residual", tmp_path_factory.mktemp("residual"))
    train(session)
    weights, random = load_file(session.stored.weights), torch.Generator().manual_seed(0)
    save_file(
        {k: 0.1 * torch.randn(w.shape, generator=random) for k, w in weights.items()}, session.stored.weights
    )
    return session.stored.folder


def test_a_residual_generator_starts_as_the_identity():
    images = IMAGES / 127.5 - 1
    assert torch.equal(ResidualGenerator(width=4, blocks=1)(images), images)


def test_its_translation_of_a_pixel_does_not_depend_on_the_window(residual):
    translator = load_translator(residual, 0, CPU)
    whole, part = translator.seamless(192)(IMAGES), translator.seamless(96)(IMAGES[..., 48:144, 48:144])
    assert (whole.int() - IMAGES).abs().float().mean() > 2
    assert (whole[..., 80:112, 80:112].int() - part[..., 32:64, 32:64]).abs().max() <= 1


def test_half_strength_goes_half_of_the_way(residual):
    rgb = IMAGES[..., :16, :16] / 255
    full, half = (load_translator(residual, 0, CPU, strength=share).apply(rgb) for share in (1, 0.5))
    torch.testing.assert_close(half, (full + rgb) / 2)


def test_detail_ignores_exposure_and_contrast_but_not_inversion():
    images = IMAGES / 127.5 - 1
    assert (detail(0.6 * images + 0.2) - detail(images)).abs().mean() < 0.05
    assert (detail(-images) - detail(images)).abs().mean() > 1


def test_the_contrastive_loss_is_that_of_picking_ones_own_position():
    keys = torch.eye(8)[None]
    wanted = -math.log(math.exp(1 / 0.5) / (math.exp(1 / 0.5) + 7))
    assert contrastive_loss(3 * keys, keys, 0.5).item() == pytest.approx(wanted)
    assert contrastive_loss(keys.roll(1, 1), keys, 0.5).item() == pytest.approx(wanted + 1 / 0.5)


def test_greyscale_takes_the_colour_and_keeps_a_grey():
    translator = translator_from(GreyscaleSettings(), None, 0, CPU)
    grey = translator(IMAGES[..., :8, :8])
    assert (grey == grey[:, :1]).all() and torch.equal(translator(grey), grey)
