"""The H and E dyes of an (H, W, 3) uint8 image, by RestainNet's fixed matrix."""

import numpy as np
import torch
from numpy.typing import NDArray

from stainshift.networks.colour import from_dyes, to_dyes

BIN_EDGES = np.linspace(-0.5, 2.5, 61)
Image = NDArray[np.uint8]


def amounts(rgb: Image) -> NDArray[np.float32]:
    """The amounts of H and E, (2, H, W), in optical density."""
    return to_dyes(torch.tensor(rgb).permute(2, 0, 1)[None] / 255)[0, :2].numpy()


def histograms(rgb: Image) -> NDArray[np.int64]:
    """The histograms of H and E, (2, bins). The outer bins take whatever lies beyond them."""
    return np.stack([np.histogram(dye.clip(*BIN_EDGES[[0, -1]]), BIN_EDGES)[0] for dye in amounts(rgb)])


def distances(reference: Image, image: Image) -> dict[str, float]:
    """The Wasserstein distance between the two images' amounts of each dye."""
    first, second = (np.sort(amounts(rgb).reshape(2, -1)) for rgb in (reference, image))
    return dict(zip(("h_distance", "e_distance"), np.abs(first - second).mean(axis=1).tolist(), strict=True))


def dye_images(rgb: Image) -> list[Image]:
    """The image as each dye alone would show it."""
    alone = torch.eye(2, 3)[..., None, None] * torch.tensor(amounts(rgb))[:, None]
    return list((255 * from_dyes(alone)).round().to(torch.uint8).permute(0, 2, 3, 1).numpy())
