"""Finding sections that are as smooth and colourless as glass, for the tissue rule `stained`.

Such a section is a few grey levels darker than the glass, as shade is too. What tells them apart is the
border: lighting changes slowly, while a section begins with a step. Brightness is a logarithm throughout, so
that a dimmer lamp changes no difference.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from stainshift.formats.pyramid import Pixels
from stainshift.slides.tissue.glass import Tint, is_blank
from stainshift.slides.tissue.lighting import lighting
from stainshift.slides.tissue.overview_filters import Mask, Parts, edge_of, grey_of, opened, tint_of

Floats = NDArray[np.float32]
CELL_PX = 2
"""The overview is averaged over squares of this side, which lowers its noise."""
FAINTEST, DEEPEST = 0.028, 0.12
"""How much darker than the glass such a section is: 7 to 27 grey levels, where the glass has 245."""
SMALLEST_SECTION_UM2 = 250**2
STEP_CELLS = 10
"""A section reaches its depth within this distance from its border."""
LEAST_SLOPE = 0.0035
"""Per cell. A camera's vignetting and the shadows of its dust are less steep."""
STRAIGHT_DEGREES, MOST_STRAIGHT = 3, 0.4
"""A border is straight if over this share of it keeps so close to one direction, or to its right angle."""
COUNTERSTAIN_TINT = 0.006
MOST_STAINED = 0.15
"""An area that a scanner has chosen, and set in white, holds more stained tissue than this share."""


class Step(NamedTuple):
    """A faint area that begins with a step down from the glass, on over half of its outline."""

    box: tuple[slice, ...]
    cells: Mask
    """Those of the box that belong to it."""
    is_straight: bool
    meets_edge: bool
    stained_share: float
    """Of all that its outline encloses."""


def faint_sections(rgb: Pixels, glass: Mask, glass_tint: Tint, mpp: float) -> Mask:
    """Return the sections of an (H, W, 3) overview that were taken for `glass`, wholly or in part."""
    least_cells = SMALLEST_SECTION_UM2 / (CELL_PX * mpp) ** 2
    if not glass.any() or min(glass.shape) < STEP_CELLS * CELL_PX:
        return np.zeros_like(glass)
    brightness = ndimage.uniform_filter(np.log(_cells(grey_of(rgb)) + 1), 3)
    clear, blank = _cells(glass) == 1, _cells(is_blank(rgb)) == 1
    sections = np.zeros_like(clear)
    for step in _steps(brightness, clear & ~ndimage.maximum_filter(blank, 5), least_cells):
        # A scan's stripes and tiles and a coverslip's shadow are straight steps too, but they hold no dye.
        colour = rgb[CELL_PX - 1 :: CELL_PX, CELL_PX - 1 :: CELL_PX][step.box][step.cells].mean(
            axis=0, dtype=np.float64
        )
        is_tinted = np.abs(tint_of(colour) - glass_tint).max() > COUNTERSTAIN_TINT
        if not step.is_straight or is_tinted or (step.stained_share and not step.meets_edge):
            sections[step.box] |= step.cells
    if blank.any():  # Pure white is either glass, or what the scanner has left out round the real glass.
        for step in _steps(brightness, clear, least_cells):
            if not step.is_straight and step.stained_share <= MOST_STAINED:
                sections[step.box] |= step.cells
    enlarged = sections.repeat(CELL_PX, axis=0).repeat(CELL_PX, axis=1)
    return np.pad(enlarged, [(0, side % CELL_PX) for side in glass.shape], mode="edge")


def _cells(image: Floats | Mask) -> Floats:
    rows, columns = (side // CELL_PX for side in image.shape)
    corners = (image[y::CELL_PX, x::CELL_PX][:rows, :columns] for y, x in np.ndindex(CELL_PX, CELL_PX))
    return np.mean(list(corners), axis=0, dtype=np.float32)


def _depth(brightness: Floats, glass: Mask) -> Floats:
    """Return how much darker each cell is than the brightest glass would be there."""

    def below_brightest(image: Floats) -> Floats:
        levels = image[glass]
        brightest = np.median(levels[levels >= np.quantile(levels, 0.98) - FAINTEST / 2])
        return (brightest - image).astype(np.float32)

    # A scanner lights evenly, and there the fit follows the tissue. So it has to leave more glass level.
    depths = below_brightest(brightness), below_brightest(brightness - lighting(brightness, glass))
    return max(depths, key=lambda depth: np.count_nonzero(np.abs(depth[glass]) < FAINTEST / 4))


def _steps(brightness: Floats, glass: Mask, least_cells: float) -> Iterator[Step]:
    inner_glass = ndimage.minimum_filter(glass, 3)
    if np.count_nonzero(inner_glass) <= least_cells:
        return
    depth = _depth(brightness, inner_glass)
    bright = opened(depth <= 0.6 * FAINTEST, 7)  # Narrower bright spots are a section's mottling.
    parts = Parts(opened(~bright & (depth < DEEPEST), 5))
    large = np.flatnonzero(parts.areas_px(inner_glass)[1:] >= least_cells)
    beside_glass = ndimage.maximum_filter(opened(glass & bright, 7), 5)
    beside_glass &= ~ndimage.maximum_filter(depth >= DEEPEST, 5)  # Stained tissue has a step of its own.
    boxes, edge = ndimage.find_objects(parts.numbers), edge_of(glass)
    for index in large:
        box = tuple(slice(max(0, side.start - STEP_CELLS), side.stop + STEP_CELLS) for side in boxes[index])
        cells = parts.numbers[box] == index + 1
        enclosed = ndimage.binary_fill_holes(cells)
        outline = enclosed & ~ndimage.minimum_filter(enclosed, 3)
        border = outline & beside_glass[box]
        its_depth = float(np.median(depth[box][cells]))
        if its_depth < FAINTEST or not border.any():
            continue
        slopes, inwards = _slopes(depth[box], border), _slopes(enclosed.astype(np.float32), border)
        # The lighting may be misjudged where there is little glass, so the image itself must show the step.
        steepness = np.minimum(_along(slopes, inwards), -_along(_slopes(brightness[box], border), inwards))
        is_steep = steepness >= max(LEAST_SLOPE, its_depth / STEP_CELLS)
        if np.count_nonzero(is_steep) > np.count_nonzero(outline) / 2:
            stained_share = float((depth[box][enclosed] >= DEEPEST).mean())
            yield Step(box, cells, _is_straight(*slopes), bool(edge[box][cells].any()), stained_share)


def _slopes(image: Floats, where: Mask) -> Floats:
    """Return the change per cell at N cells, downwards and across, as (2, N)."""
    return np.stack([ndimage.gaussian_filter(image, 1, order)[where] for order in ((1, 0), (0, 1))])


def _along(slopes: Floats, directions: Floats) -> Floats:
    angles = np.arctan2(*directions)
    return slopes[0] * np.sin(angles) + slopes[1] * np.cos(angles)


def _is_straight(down: Floats, across: Floats) -> bool:
    """Tell from the slopes on a border whether it is made of lines at right angles."""
    directions = np.exp(4j * np.arctan2(down, across))
    turns = np.abs(np.angle(directions * directions.mean().conjugate(), deg=True)) / 4
    return bool((turns < STRAIGHT_DEGREES).mean() > MOST_STRAIGHT)
