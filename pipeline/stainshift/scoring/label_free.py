"""Scores of a translation that need no label of its stain."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import wasserstein_distance

from stainshift.networks.precision import fast_convolutions
from stainshift.networks.unet import Segmenter, centre
from stainshift.scoring.mds1 import batches


@dataclass(frozen=True)
class Response:
    """What some U-Nets make of N patches."""

    features: NDArray[np.float32]
    """(U-Nets, N, filters): the mean of each filter of the bottleneck."""
    predicted: NDArray[np.bool_]
    """(U-Nets, N, S, S)."""


@torch.no_grad()
def respond(segmenters: Sequence[Segmenter], patches: NDArray[np.uint8]) -> Response:
    settings, device = segmenters[0].settings, segmenters[0].mean.device
    features, predicted = [], []
    for batch in batches(iter(patches), segmenters[0]):
        stored = torch.tensor(np.stack(batch), device=device).permute(0, 3, 1, 2)
        rgb = centre(stored, settings.patch_px, settings.patch_px) / 255
        for segmenter in segmenters:
            with fast_convolutions(device):
                levels = segmenter.unet.encode(segmenter.standardised(rgb))
                logits = centre(segmenter.unet.decode(levels), settings.scored_px, settings.scored_px)
            features.append(levels[-1].float().mean(dim=(2, 3)).cpu().numpy())
            predicted.append((logits[:, 1] > logits[:, 0]).cpu().numpy())
    count = len(segmenters)
    return Response(
        *(np.stack([np.concatenate(own[n::count]) for n in range(count)]) for own in (features, predicted))
    )


def domain_shift(real: Response, translated: Response) -> float:
    """The Wasserstein distance between each filter's means, averaged (Nisar et al. 2022)."""
    first, second = (
        response.features.transpose(0, 2, 1).reshape(-1, response.features.shape[1])
        for response in (real, translated)
    )
    return float(np.mean(list(map(wasserstein_distance, first, second))))


def agreement(real: Response, translated: Response) -> float:
    """Cohen's kappa between the U-Nets, which is 0 if they all predict nothing, or everything.

    They could still agree on a few specks, so it is scaled down if they find less than on real images.
    """
    if len(translated.predicted) < 2:
        return np.nan
    kappas = []
    for first, second in combinations(translated.predicted, 2):
        by_chance = first.mean() * (1 - second.mean()) + second.mean() * (1 - first.mean())
        kappas.append(1 - (first != second).mean() / by_chance if by_chance else 0)
    found, expected = translated.predicted.mean(), real.predicted.mean()
    return float(np.mean(kappas) * (found / expected if found < expected else 1))
