"""Recipes on synthetic patches, for trying and timing a step without any slide."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from stainshift.config.models import ModelSettings
from stainshift.config.patches import EncodedPatches, PatchRequest, channels
from stainshift.core.labels import UNIT_WEIGHT
from stainshift.training.patches import Patches
from stainshift.training.recipe import Recipe, TrainingData, recipe_class

DISTINCT_PATCHES = 8
BLOB_PX = 16
META = torch.device("meta")


def synthetic_patches(request: PatchRequest, count: int, seed: int = 0) -> NDArray[np.uint8]:
    """(count, S, S, C): coloured blobs with grain. Further channels mark and weigh the redder ones."""
    random, side_px = torch.Generator().manual_seed(seed), request.patch_px
    if isinstance(request, EncodedPatches):
        features = torch.randint(112, 144, (count, side_px, side_px, request.features), generator=random)
        labels = (features[..., :1] > 128).expand(-1, -1, -1, request.token_px**2)
        return torch.cat([features, labels], dim=3).to(torch.uint8).numpy()
    coarse = torch.rand(count, 3, *[side_px // BLOB_PX + 2] * 2, generator=random)
    blobs = F.interpolate(coarse, size=side_px, mode="bilinear")
    rgb = 60 + 160 * blobs + 30 * torch.rand(blobs.shape, generator=random)
    marked, core = blobs[:, :1] > 0.5, blobs[:, :1] > 0.6
    patches = torch.cat([rgb, marked, core, UNIT_WEIGHT * (1 + marked)], dim=1)[:, : channels(request)]
    return patches.to(torch.uint8).permute(0, 2, 3, 1).contiguous().numpy()


class _Repeated(Patches):
    """So many patches, among which a few take turns. A pass over all of them sees only the first batch."""

    def __init__(self, distinct: NDArray[np.uint8], count: int) -> None:
        laps, rest = divmod(count, len(distinct))
        super().__init__([distinct] * laps + [distinct[:rest]])

    def batches(
        self, batch_size: int, device: torch.device, indices: Sequence[int] | None = None
    ) -> Iterator[Tensor]:
        return islice(super().batches(batch_size, device, indices), 1)


def stand_in_recipe(settings: ModelSettings, device: torch.device, patches: int = DISTINCT_PATCHES) -> Recipe:
    """With the schedule that it has for so many training patches per stain."""
    request, distinct = settings.patch_requests()["train"], 1 if device == META else DISTINCT_PATCHES
    stains: list[Patches] = [
        _Repeated(synthetic_patches(request, distinct, seed), patches) for seed in (0, 1)
    ]
    torch.manual_seed(0)
    return recipe_class(settings)(settings, TrainingData(stains, None), 1, device)
