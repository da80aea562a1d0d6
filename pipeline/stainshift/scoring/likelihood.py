"""What a trained PixelCNN++ gives: the likelihood of tiles, and samples of its own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from stainshift.config.models import PixelCNNSettings
from stainshift.core.errors import Problem
from stainshift.networks.logistic_mixture import bits_per_dimension, draw
from stainshift.networks.pixelcnn import PixelCNN
from stainshift.store.models import StoredModel
from stainshift.training.patches import Patches
from stainshift.training.weights import load_weights

BATCH_SIZE = {"cpu": 16, "cuda": 256}


def load_pixelcnn(folder: Path, device: torch.device) -> PixelCNN:
    stored = StoredModel(folder)
    settings = stored.card().model.settings
    assert isinstance(settings, PixelCNNSettings)
    return load_weights(PixelCNN(settings), stored.weights, device)


def spread_indices(available: int, wanted: int) -> list[int]:
    """A fixed random subset, so that a real tile and its translations are scored at the same places."""
    return sorted(np.random.default_rng(0).permutation(available)[:wanted].tolist())


@torch.no_grad()
def tile_bits(network: PixelCNN, tiles: Patches, indices: Sequence[int]) -> NDArray[np.float32]:
    """The bits per dimension of these tiles."""
    device = network.head.bias.device
    batches = (stored / 127.5 - 1 for stored in tiles.batches(BATCH_SIZE[device.type], device, indices))
    bits = torch.cat([bits_per_dimension(network(pixels), pixels) for pixels in batches])
    if not bits.isfinite().all():
        raise Problem("PixelCNN++ gave a likelihood that is not finite. Train it with a lower learning_rate.")
    return bits.cpu().numpy()


@torch.no_grad()
def generate(network: PixelCNN, count: int) -> Tensor:
    """Samples of the network, (count, 3, T, T) uint8, drawn pixel by pixel."""
    tile_px = network.settings.tile_px
    pixels = torch.zeros(count, 3, tile_px, tile_px, device=network.head.bias.device)
    for row in range(tile_px):
        rows_so_far = pixels[:, :, : (row // 4 + 1) * 4]  # The network is causal: later rows change nothing.
        for column in range(tile_px):
            here = ..., slice(row, row + 1), slice(column, column + 1)
            pixels[here] = draw(network(rows_so_far)[here])
    return ((pixels + 1) * 127.5).round().to(torch.uint8)
