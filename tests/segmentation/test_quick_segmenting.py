"""What makes the tuned segmenter quick on a CPU must not change what it finds."""

import numpy as np
import pytest
import torch
from torch import nn

from encoders import write_encoder
from lab import CPU, STORED
from pictures import tissue
from stainshift.config.patches import EncoderFacts
from stainshift.networks.encoder import Encoder, _network
from stainshift.networks.precision import OVERRIDE, in_float32
from stainshift.networks.quick_layers import Int8Linear
from stainshift.segmentation.interface import load_segmenter
from stainshift.segmentation.tiling import predictions, tiles_of
from stainshift.slides.slide import Slide


@pytest.fixture
def quick(monkeypatch):
    """Any CPU computes the quick layers, if slowly."""
    monkeypatch.setenv(OVERRIDE, "bfloat16")
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: True)


@pytest.mark.parametrize("bias", [True, False])
def test_a_token_is_rounded_on_its_own_scale(bias):
    torch.manual_seed(0)
    linear = nn.Linear(64, 24, bias).requires_grad_(False)
    linear.weight[:2] *= torch.tensor([[0], [1000]])
    tokens = torch.randn(2, 4, 64) * torch.tensor([0, 1e-3, 1, 1e4])[:, None]
    bound = 0.05 * tokens.std(dim=2, keepdim=True) * linear.weight.norm(dim=1) + 1e-6
    assert ((Int8Linear(linear)(tokens) - linear(tokens)).abs() <= bound).all()


@pytest.mark.parametrize("kind", ["dinov2", "registers", "vit", "clip"])
def test_quick_layers_give_the_features_of_float32(kind, quick, tmp_path):
    network, _ = _network(write_encoder(tmp_path, kind))
    facts = EncoderFacts(sha256="", token_px=4, width=16, blocks=2)
    encoder = Encoder(network, facts, {"do_normalize": False}).eval().requires_grad_(False)
    for part in encoder.modules():
        if isinstance(part, nn.Linear):
            part.weight.normal_(std=0.25)  # So that attention and the perceptrons weigh.
    rgb = torch.rand(2, 3, 24, 32)
    with in_float32():
        wanted = encoder.features(rgb)
    encoder.use_quick_layers()
    assert any(isinstance(part, Int8Linear) for part in encoder.modules())
    assert (encoder.features(rgb) - wanted).std() < 0.03


def test_a_tile_depends_neither_on_the_cores_nor_on_the_other_tiles(quick):
    segmenter = load_segmenter(STORED / "tuned-1", CPU)
    view = Slide(tissue(70, 90), segmenter.mpp).at(segmenter.mpp)
    tiles, before = [(tile, None) for tile in tiles_of(view, segmenter)], torch.get_num_threads()

    def probabilities(chosen, cores):
        torch.set_num_threads(cores)
        found = list(predictions(view, chosen, [segmenter], None, with_confidence=True))
        assert torch.get_num_threads() == cores
        return np.array([seen.probabilities for _, _, seen in found])

    try:
        np.testing.assert_array_equal(probabilities(tiles[1::2], 3), probabilities(tiles, 1)[1::2])
    finally:
        torch.set_num_threads(before)
