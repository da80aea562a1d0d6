"""Telling the empty space within the tissue from the glass around it."""

import numpy as np
from scipy import ndimage

from stainshift.slides.tissue.overview_filters import Mask, Parts

WIDEST_CUT = 0.9
"""A lumen that the image's edge cuts has narrowed to this share of its width there."""


def lumens(tissue: Mask) -> Mask:
    """Return the gaps that the tissue encloses, however wide they are.

    A gap that meets one edge of the image counts if the tissue is closing round it there, as round a gland
    that lies mostly within the image. Any other gap at an edge may be the glass outside.
    """
    gaps = Parts(~tissue)
    edges = gaps.numbers[0], gaps.numbers[-1], gaps.numbers[:, 0], gaps.numbers[:, -1]
    cuts_px = np.stack([np.bincount(edge, minlength=gaps.count + 1) for edge in edges], axis=1)
    boxes = ndimage.find_objects(gaps.numbers)
    heights_px, widths_px = np.array([(0, 0), *([side.stop - side.start for side in box] for box in boxes)]).T
    along_edges_px = np.stack([widths_px, widths_px, heights_px, heights_px], axis=1)
    narrows = (cuts_px < WIDEST_CUT * along_edges_px).all(axis=1)
    return gaps.select(narrows & (np.count_nonzero(cuts_px, axis=1) <= 1))
