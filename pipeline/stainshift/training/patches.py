"""Stored patches as a trainer sees them, and the order in which a step counter visits them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from stainshift.core.hashing import seed_from
from stainshift.training.overlap import ahead, readers, send, stacked


class Patches:
    """Several (N, H, W, C) uint8 arrays as one sequence. Those in `.npy` files are read on demand.

    With `tile_px`, the items are the tiles into which the patches split, row by row.
    """

    def __init__(self, parts: Sequence[Path | NDArray[np.uint8]], tile_px: int | None = None) -> None:
        self.arrays = [np.load(part, mmap_mode="r") if isinstance(part, Path) else part for part in parts]
        self.starts = np.cumsum([0, *map(len, self.arrays)])
        patch_px = self.arrays[0].shape[1]
        self.tile_px = tile_px or patch_px
        self.across = patch_px // self.tile_px

    def __len__(self) -> int:
        return int(self.starts[-1]) * self.across**2

    def item(self, index: int) -> NDArray[np.uint8]:
        patch, tile = divmod(index, self.across**2)
        file = np.searchsorted(self.starts, patch, side="right") - 1
        top, left = (self.tile_px * position for position in divmod(tile, self.across))
        return self.arrays[file][
            patch - self.starts[file], top : top + self.tile_px, left : left + self.tile_px
        ]

    def read(self, indices: Iterable[int], device: torch.device) -> Tensor:
        """(N, C, H, W) uint8 on the host, ready to be sent to this device."""
        return stacked([self.item(index) for index in indices], device)

    def take(self, indices: Iterable[int], device: torch.device) -> Tensor:
        return send(self.read(indices, device), device)

    def batches(
        self, batch_size: int, device: torch.device, indices: Sequence[int] | None = None
    ) -> Iterator[Tensor]:
        wanted = range(len(self)) if indices is None else indices
        groups = (wanted[start : start + batch_size] for start in range(0, len(wanted), batch_size))
        for stored in ahead(lambda group: self.read(group, device), groups, readers(device)):
            yield send(stored, device)


@lru_cache(maxsize=8)
def _permutation(count: int, seed: int, lap: int) -> NDArray[np.int64]:
    return np.random.default_rng(seed_from(seed, lap)).permutation(count)


def batch_indices(count: int, *, step: int, batch_size: int, seed: int) -> list[int]:
    """The items of a step: the steps run through one shuffle of all items after another."""
    positions = range(step * batch_size, (step + 1) * batch_size)
    return [int(_permutation(count, seed, position // count)[position % count]) for position in positions]
