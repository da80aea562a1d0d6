"""By how much each level of a pyramid is smaller than the first."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Size = tuple[int, int]
ROUNDING_PX = 1.5
UNUSABLE = math.inf
"""The downsample of a level that cannot be placed. Finer levels are read in its stead."""


class Level(NamedTuple):
    size: Size
    tile: Size
    pixel_size: float | None
    """In any unit that the levels share."""


def downsample_by_size(full: Size, own: Size) -> float:
    """A level's downsample from the sizes alone. A cut-off last pixel gives 4, not 4.0003."""
    measured = sum(full) / sum(own)
    whole = round(measured)
    return whole if whole and max(map(abs, _surplus_px(full, own, whole))) < ROUNDING_PX else measured


def _surplus_px(full: Size, own: Size, downsample: float) -> list[float]:
    return [own_px - full_px / downsample for full_px, own_px in zip(full, own, strict=True)]


def _may_be_padded(full: Size, level: Level, downsample: int) -> bool:
    surplus_px = _surplus_px(full, level.size, downsample)
    return all(-ROUNDING_PX < px < tile_px for px, tile_px in zip(surplus_px, level.tile, strict=True))


def _stated(first: Level, level: Level) -> int | None:
    """The downsample of a padded level. Some writers give every level the first one's pixel size."""
    if not (first.pixel_size and level.pixel_size):
        return None
    ratio = level.pixel_size / first.pixel_size
    whole = round(ratio)
    is_whole = whole > 1 and math.isclose(ratio, whole, rel_tol=1e-3)
    if not (is_whole and _may_be_padded(first.size, level, whole)):
        return None
    return whole if max(_surplus_px(first.size, level.size, whole)) >= ROUNDING_PX else None


def _by_whole_tiles(full: Size, level: Level) -> list[int]:
    """The powers of two that give this level, if it was filled up to whole tiles."""
    if any(px % tile_px for px, tile_px in zip(level.size, level.tile, strict=True)):
        return []
    return [2**power for power in range(1, 20) if _may_be_padded(full, level, 2**power)]


def downsamples(levels: Sequence[Level]) -> list[float]:
    """Each level's downsample. Philips and some converters pad levels to whole tiles, so sizes mislead."""
    first, *reduced = levels
    by_size = [downsample_by_size(first.size, level.size) for level in reduced]
    by_tiles = [_by_whole_tiles(first.size, level) for level in reduced]
    padded = all(by_tiles) and any(size not in tiles for size, tiles in zip(by_size, by_tiles, strict=True))
    found: list[float] = [1]
    for level, measured, candidates in zip(reduced, by_size, by_tiles, strict=True):
        if stated := _stated(first, level):
            found.append(stated)
        elif not padded:
            found.append(measured)
        else:  # A single level may fit by chance.
            found.append(candidates[0] if len(candidates) == 1 and len(reduced) > 1 else UNUSABLE)
    return found
