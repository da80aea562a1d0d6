"""Scores of a translation that need no label of its stain."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import wasserstein_distance
from torch import Tensor

from stainshift.networks.tensors import centre
from stainshift.segmentation.interface import Segmenter
from stainshift.segmentation.tiling import batches, likeliest


@dataclass(frozen=True)
class Response:
    """What some segmenters make of N patches."""

    features: NDArray[np.float32] | None
    """(segmenters, N, channels): the mean of each channel of their features, if they show any."""
    predicted: NDArray[np.uint8]
    """(segmenters, N, S, S)."""


def _joined(by_segmenter: list[list[Tensor]]) -> NDArray[Any]:
    return torch.stack([torch.cat(own) for own in by_segmenter]).numpy()


@torch.no_grad()
def respond(segmenters: Sequence[Segmenter], patches: NDArray[np.uint8]) -> Response:
    window_px, scored_px = segmenters[0].window_px, segmenters[0].scored_px
    features: list[list[Tensor]] = [[] for _ in segmenters]
    predicted: list[list[Tensor]] = [[] for _ in segmenters]
    for batch in batches(iter(patches), segmenters[0]):
        stored = torch.tensor(np.stack(batch), device=segmenters[0].device).permute(0, 3, 1, 2)
        rgb = centre(stored, window_px, window_px) / 255
        for number, segmenter in enumerate(segmenters):
            output = segmenter.with_features(rgb)
            predicted[number].append(likeliest(centre(output.logits, scored_px, scored_px)).cpu())
            if output.features is not None:
                features[number].append(output.features.mean(dim=(2, 3)).cpu())
    return Response(_joined(features) if all(features) else None, _joined(predicted))


def domain_shift(real: Response, translated: Response) -> float:
    """The Wasserstein distance between each filter's means, averaged (Nisar et al. 2022)."""
    if real.features is None or translated.features is None:
        return np.nan
    before, after = (
        features.transpose(0, 2, 1).reshape(-1, features.shape[1])
        for features in (real.features, translated.features)
    )
    return float(np.mean(list(map(wasserstein_distance, before, after))))


def agreement(real: Response, translated: Response) -> float:
    """Cohen's kappa between the segmenters, which is 0 if they all predict nothing, or everything.

    They could still agree on a few specks, so it is scaled down if they find less than on real images.
    """
    if len(translated.predicted) < 2:
        return np.nan
    kappas = []
    for first, second in combinations(translated.predicted, 2):
        by_chance = 1 - sum((first == label).mean() * (second == label).mean() for label in np.unique(first))
        kappas.append(1 - (first != second).mean() / by_chance if by_chance else 0)
    found, expected = (translated.predicted > 0).mean(), (real.predicted > 0).mean()
    return float(np.mean(kappas) * (found / expected if found < expected else 1))
