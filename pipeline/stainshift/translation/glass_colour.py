"""The colour of a slide's empty space, and how a classical normaliser keeps that space empty.

A normaliser is fitted to tissue, so it would give a lumen whatever colour its map happens to have there. Its
change is therefore faded out as a pixel's colour nears the glass's. That depends on the colour alone, so it
holds for lumens of any size, and draws no line where a mask ends.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stainshift.slides.patches import tissue_colours
from stainshift.slides.slide import View
from stainshift.slides.tissue.glass import DARKEST_GLASS
from stainshift.slides.tissue.mask import Mask, Tissue

MOST_PIXELS = 100_000
NOISE = (2, 12)
"""The fewest and the most grey levels that are put down to noise."""
FADE = (4, 20)
"""The fewest and the most grey levels over which the change fades in."""
PALE_SHARE = 0.25
"""The palest tissue. The fade ends early enough to reach no more than this share."""
DIM, WHITE = 232, 245
"""Glass below the first grey level can be darker than normalised tissue. It then gets the second."""
Colour = tuple[float, float, float]
Recolouring = Callable[[Tensor], Tensor]
"""(M, 3) RGB in [0, 1] to the same."""


class GlassColour(NamedTuple):
    """How one slide's empty space looks, in lumens as outside. Colours and depths run from 0 to 255."""

    rgb: Colour
    """Where it is brightest."""
    shade: float
    """The share of that light which reaches its dimmest part."""
    empty_depth: float = 0
    """Up to this `depth` a pixel is empty."""
    stained_depth: float = 1
    """From this `depth` on it is normalised in full."""
    pale_tissue: Colour = (0, 0, 0)
    """The mean colour of the slide's palest tissue."""

    def depth(self, colours: Tensor) -> Tensor:
        """Return how far each of (M, 3) colours lies below the glass in any channel, beyond mere shade."""
        glass = colours.new_tensor(self.rgb)
        light = (colours / glass).amax(dim=1, keepdim=True).clamp(self.shade, 1)
        return (light * glass - colours).amax(dim=1).clamp(min=0)

    def stained_share(self, colours: Tensor) -> Tensor:
        """Return 0 for each of (M, 3) colours that is empty, rising to 1 for one that is surely tissue."""
        return ((self.depth(colours) - self.empty_depth) / (self.stained_depth - self.empty_depth)).clamp(
            0, 1
        )

    def is_outshone_by(self, recolour: Recolouring, device: torch.device) -> bool:
        """Tell whether the glass is so dim that recoloured tissue would be brighter than its own lumens."""
        tissue = 255 * recolour(torch.tensor([self.pale_tissue], device=device) / 255).mean().item()
        grey = sum(self.rgb) / 3
        return grey < DIM and self.shade * grey < tissue

    def sparing(self, recolour: Recolouring, *, whitened: bool) -> Recolouring:
        """Return a recolouring that passes smoothly into this one, and under which empty space stays empty.

        Empty space keeps its colour, unless it is `whitened`. Nothing else becomes brighter than it, since
        the blurred rim of each lumen would then show as a halo.
        """
        gains = [WHITE / (self.shade * level) if whitened else 1 for level in self.rgb]
        brightest = min(1, float(np.mean(np.multiply(self.rgb, gains))) / 255)

        def spared(rgb: Tensor) -> Tensor:
            empty, tissue = (rgb * rgb.new_tensor(gains)).clamp(max=1), recolour(rgb)
            tissue = tissue * (brightest / tissue.mean(dim=1, keepdim=True).clamp(min=brightest))
            return torch.lerp(empty, tissue, self.stained_share(255 * rgb)[:, None])

        return spared


def measure_glass(view: View, tissue: Tensor, coarse: View, empty: Mask) -> GlassColour | None:
    """Return the colour of a view's empty space, or None if it has none.

    `tissue` is (M, 3) uint8 colours of its tissue. `empty` marks cells of the overview `coarse`. Noise is
    measured at the view's resolution.
    """
    pixels = torch.from_numpy(tissue_colours(view, Tissue(empty, coarse.mpp), np.random.default_rng(0)))
    if not len(pixels):
        return None
    colours = _thinned(torch.from_numpy(coarse.whole[empty]))
    rgb = _palest(colours)
    glass = GlassColour(
        rgb, float(np.clip(colours.sum(dim=1).quantile(0.02).item() / sum(rgb), DARKEST_GLASS, 1))
    )

    # Dust and the tissue's edge would set a high quantile. Twice the upper quartile covers nearly all noise.
    noise = float(np.clip(2 * glass.depth(_thinned(pixels)).quantile(0.75).item() + 1, *NOISE))
    tissue = _thinned(tissue)
    stained = tissue[glass.depth(tissue) > noise]
    if not len(stained):
        return glass._replace(empty_depth=noise, stained_depth=noise + FADE[0])
    fade = float(np.clip(glass.depth(stained).quantile(PALE_SHARE).item() - noise, *FADE))
    return glass._replace(empty_depth=noise, stained_depth=noise + fade, pale_tissue=_palest(stained))


def _thinned(colours: Tensor) -> Tensor:
    return colours[:: len(colours) // MOST_PIXELS + 1].float()


def _palest(colours: Tensor) -> Colour:
    sums = colours.sum(dim=1)
    red, green, blue = colours[sums >= sums.quantile(1 - PALE_SHARE)].mean(dim=0).clamp(min=1).tolist()
    return red, green, blue
