"""From the pixels that a segmenter marks to single objects, for the outlines and for object F1 alike.

A region is a connected area of one class. It is one object, unless it has several cores: those that the
segmenter gives or, if it gives none, the bodies between the region's necks.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.segmentation import watershed

from stainshift.segmentation.necks import Sides, may_have_necks, split_at_necks
from stainshift.segmentation.runs import Numbers, Runs
from stainshift.slides.slide import Window

CORE_SPECK = 0.25
"""A core is a speck below this share of the least object's area, since it is only a part of its object."""
LEAST_CORE_PX = 4
LACE_SHARE = 0.5
"""Of the side of the least object."""
BLOCK_PX, MARGIN_PX = 1536, 256
"""A larger region is shared out among its cores block by block, each seen with this margin."""
MOST_THICKNESS_PX, MOST_BOX_PX = 64, 2048**2
"""The necks of a region that is thicker, or has a larger box, are sought on a coarser grid."""


class Objects(NamedTuple):
    runs: Runs
    """The objects are numbered from 1, in the reading order of their first pixels."""
    classes: Numbers
    """The class of each number, from 0."""


class Marks:
    """The pixels that one segmenter marks on a slide, gathered from tiles of any size and order."""

    def __init__(self, width: int, height: int) -> None:
        self._image = Window(0, 0, width, height)
        self._marked: list[Runs] = []
        self._cores: list[Runs] = []

    def add(self, tile: Window, labels: NDArray[np.uint8], in_core: NDArray[np.bool_] | None) -> None:
        if labels.any():
            self._marked.append(Runs.of(labels, tile.x, tile.y))
            if in_core is not None:
                self._cores.append(Runs.of(labels * in_core, tile.x, tile.y))

    def objects(self, least_px: Sequence[float]) -> Objects:
        """Return objects that hold each marked pixel once.

        `least_px` is, by class, the area below which a region is a speck. No smaller part is split off.
        """
        marked = Runs.joined(self._marked)
        regions = marked.regions()
        least = np.array([0, *least_px])[_numbers_around(regions, marked)]
        large = regions.areas() >= 2 * least
        if self._cores:
            cores = _cores_in(regions, Runs.joined(self._cores).regions(), least)
        else:
            tried = large & ~_is_lace(regions, least) & may_have_necks(regions)
            cores = _bodies_in(regions[tried[regions.numbers]], self._image)
        is_split = np.zeros(len(least), bool)
        is_split[list(cores)] = True
        is_split &= large
        parts = [
            _split(region, cores[number], least[number])
            for number, region in regions[is_split[regions.numbers]].each()
        ]
        whole = regions[~is_split[regions.numbers]]
        pieces = Runs.joined([*_numbered_apart(parts, len(least)), whole]).regions()
        return Objects(pieces, _numbers_around(pieces, marked))


def _is_lace(regions: Runs, least_px: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return for each region whether it is mostly thinner than any object, as a failing segmenter's are.

    Such a region has no objects to part, and seeking its necks would take far longer than segmenting it.
    """
    mean_width = regions.areas() / regions.sums(np.ones(len(regions))).clip(1)
    return mean_width < LACE_SHARE * np.sqrt(least_px)


def _numbers_around(areas: Runs, around: Runs) -> Numbers:
    """Return for each area, from 0, the number of the larger area in which it lies."""
    numbers = np.zeros(areas.numbers.max(initial=0) + 1, np.int32)
    numbers[areas.numbers] = around.numbers_under(areas)
    return numbers


def _numbered_apart(pieces: Sequence[Runs], first: int) -> list[Runs]:
    """Return the pieces with numbers from `first` on, of which no two pieces share any."""
    apart = []
    for piece in pieces:
        numbers, index = np.unique(piece.numbers, return_inverse=True)
        apart.append(piece.numbered(first + index))
        first += len(numbers)
    return apart


def _cores_in(regions: Runs, cores: Runs, least_px: NDArray[np.float64]) -> dict[int, Runs]:
    """Return the cores of each region that has several, without the specks."""
    region_of = _numbers_around(cores, regions)
    kept = cores.areas() >= np.maximum(CORE_SPECK * least_px[region_of], LEAST_CORE_PX)
    kept &= np.bincount(region_of, kept)[region_of] > 1
    cores = cores[kept[cores.numbers]]
    by_region = cores.numbered(region_of[cores.numbers]).each()
    return {number: runs.numbered(cores.numbers_under(runs)) for number, runs in by_region}


def _bodies_in(regions: Runs, image: Window) -> dict[int, Runs]:
    """Return the bodies of each region that has several."""
    found = {}
    for number, region in regions.each():
        box = region.box
        thickness = (region.ends - region.starts).sum() / max(len(region), box.width)
        step = math.ceil(max(thickness / MOST_THICKNESS_PX, math.sqrt(box.width * box.height / MOST_BOX_PX)))
        cut_off = Sides(
            top=box.y == 0,
            bottom=box.y + box.height == image.height,
            left=box.x == 0,
            right=box.x + box.width == image.width,
        )
        bodies = Runs.of(split_at_necks(region.image(box, step) > 0, cut_off))
        if bodies.numbers.max(initial=0) > 1:
            rows, starts, ends = bodies.rows * step, bodies.starts * step, bodies.ends * step
            filled = [
                Runs(rows + box.y + row, starts + box.x, ends + box.x, bodies.numbers) for row in range(step)
            ]
            found[number] = Runs.joined(filled)
    return found


def _split(region: Runs, cores: Runs, least_px: float) -> Runs:
    """Return the region numbered by its cores, without those whose part would be a speck."""
    parts = _grown(region, cores)
    numbers, index = np.unique(parts.numbers, return_inverse=True)
    kept = np.isin(cores.numbers, numbers[np.bincount(index, parts.ends - parts.starts) >= least_px])
    return parts if kept.all() else _grown(region, cores[kept])


def _grown(region: Runs, cores: Runs) -> Runs:
    """Return the region with each pixel numbered as its nearest core, to which it is connected."""
    if not len(cores):
        return region
    parts, out_of_reach = [], cores.numbers.max() + 1
    margin = MARGIN_PX if max(region.box.width, region.box.height) > BLOCK_PX else 0
    for block in region.blocks(BLOCK_PX):
        window = Window(
            block.x - margin, block.y - margin, block.width + 2 * margin, block.height + 2 * margin
        )
        inside = region.image(window) > 0
        numbers = cores.image(window) * inside
        if numbers.any() and not numbers[inside].all():
            distance = ndimage.distance_transform_edt(numbers == 0)
            numbers = watershed(distance, numbers, connectivity=2, mask=inside)
        numbers[inside & (numbers == 0)] = out_of_reach
        parts.append(Runs.of(numbers[margin:, margin:][: block.height, : block.width], block.x, block.y))
    return parts[0] if len(parts) == 1 else Runs.joined(parts)
