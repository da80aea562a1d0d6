"""Judging a translation by a segmenter that works on any stain, on a sample of fields.

A field is an area as large as that segmenter's window. Its outlines on the real field stand in for labels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch.nn import functional as F

from stainshift.core.class_scores import f1_score
from stainshift.formats.pyramid import Pixels
from stainshift.segmentation.interface import Segmenter
from stainshift.segmentation.tiling import likeliest
from stainshift.slides.slide import View, Window
from stainshift.slides.tissue.mask import Mask, Tissue

LEAST_TISSUE = 0.25
CELL_TOKENS = 4
"""Features are averaged over squares of so many tokens across. Each square on tissue is one vector."""
MOST_OVERLAP = 0.2
"""An object is lost if the other outlines cover less of it than this."""


def choose_fields(
    view: View, tissue: Tissue, side_px: int, count: int, rng: np.random.Generator
) -> list[Window]:
    """Up to so many from a grid in the middle of the image, so that no object is seen twice."""
    width, height = min(side_px, view.width), min(side_px, view.height)
    columns = range(view.width % width // 2, view.width - width + 1, width)
    rows = range(view.height % height // 2, view.height - height + 1, height)
    grid = [Window(x, y, width, height) for y in rows for x in columns]
    shares = np.array([tissue.within(view, field).mean() for field in grid])
    with_tissue = np.flatnonzero((shares >= min(LEAST_TISSUE, shares.max())) & (shares > 0))
    return [grid[index] for index in sorted(rng.permutation(with_tissue)[:count])]


class Reading(NamedTuple):
    objects: Pixels
    """Each pixel's class, within the tissue."""
    features: NDArray[np.float32]
    """(cells on tissue, channels)."""


@torch.no_grad()
def read_field(rgb: Pixels, tissue: Mask, mpp: float, seeds: Sequence[Segmenter]) -> Reading:
    """What the seeds of a segmenter together find on a field of this resolution."""
    first = seeds[0]
    zoom = mpp / (first.mpp or mpp)
    tokens = (max(1, round(side * zoom / first.token_px)) for side in tissue.shape)
    size = [min(first.window_px, count * first.token_px) for count in tokens]
    window = torch.tensor(rgb, device=first.device).permute(2, 0, 1)[None] / 255
    logits, features = first.mean_output(seeds, F.interpolate(window, size, mode="bicubic", antialias=True))
    assert features is not None
    objects = likeliest(F.interpolate(logits, tissue.shape, mode="bilinear"))[0].cpu().numpy()
    cells = (max(1, features.shape[2] // CELL_TOKENS), max(1, features.shape[3] // CELL_TOKENS))
    on_tissue = F.adaptive_avg_pool2d(torch.tensor(tissue)[None].float(), cells)[0] > 0.5
    return Reading(objects * tissue, F.adaptive_avg_pool2d(features, cells)[0].cpu()[:, on_tissue].T.numpy())


def objects_in(mask: Mask, least_px: float) -> list[Mask]:
    numbers, _ = ndimage.label(mask)
    sizes = np.bincount(numbers.ravel())
    return [numbers == number for number in np.flatnonzero(sizes >= least_px) if number]


def lost_objects(before: Mask, after: Mask, least_px: float) -> list[Mask]:
    """The objects of `before` that `after` lacks. With the two swapped, those that are new."""
    return [found for found in objects_in(before, least_px) if after[found].mean() < MOST_OVERLAP]


def pooled_f1(predicted: Sequence[Mask], wanted: Sequence[Mask]) -> float:
    """The mean over segmenters of the F1 pooled over the fields.

    For each field, `predicted` is (segmenters, H, W) and `wanted` is (H, W).
    """
    errors = [
        np.sum([found & truth, found & ~truth, ~found & truth], axis=(2, 3))
        for found, truth in zip(predicted, wanted, strict=True)
    ]
    return float(np.mean(f1_score(*np.sum(errors, axis=0))))


def f1_by_class(predicted: Sequence[Pixels], wanted: Sequence[Pixels], classes: int) -> list[float]:
    """`pooled_f1` of each class, from labels."""
    return [
        pooled_f1([found == number for found in predicted], [truth == number for truth in wanted])
        for number in range(1, classes + 1)
    ]
