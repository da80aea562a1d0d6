"""Where a pretrained segmenter's training windows lie, and the targets that teach it single objects."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from stainshift.core.labels import UNIT_WEIGHT
from stainshift.formats.pyramid import Pixels
from stainshift.slides.annotations.annotation import Annotation, Shapes
from stainshift.slides.patches import background_windows, class_centres
from stainshift.slides.slide import View, Window
from stainshift.slides.tissue.mask import Tissue

RIM_SHARE, MOST_RIM_PX = 0.35, 6
"""An object's rim is this share of the radius of the largest circle in it, and the rest is its core.

A wider rim would cut the core of a winding gland into pieces.
"""
SIZES_WEIGHED = 0.1, 10
"""An object's weight follows its area between these shares of the mean."""


def _centres_of_small(
    annotation: Annotation, counts: Sequence[int], rng: np.random.Generator
) -> NDArray[np.float64]:
    """Return so many centres of each class's objects. The smaller one is, the more often it comes."""
    found = [np.empty((0, 2))]
    for number, count in enumerate(counts, 1):
        if count:
            objects = annotation.of_class(number).objects
            centres, areas = objects.centres(), shapely.area(objects.shapes)
            chances = np.cumsum(annotation.counted(centres) / np.clip(areas / areas.mean(), *SIZES_WEIGHED))
            evenly = (np.arange(count) + rng.random()) / count * chances[-1]
            found.append(centres[np.searchsorted(chances, evenly, side="right")])
    return np.concatenate(found)


def window_centres(
    view: View,
    tissue: Tissue,
    annotation: Annotation,
    *,
    on_objects: Sequence[int],
    on_tissue: int,
    shift_px: float,
    rng: np.random.Generator,
    favour_small: bool = False,
) -> list[tuple[float, float]]:
    """Return points up to `shift_px` from objects of each class, and then some on annotated tissue."""
    centres = (_centres_of_small if favour_small else class_centres)(annotation, on_objects, rng) / view.scale
    centres += rng.uniform(-1, 1, centres.shape) * shift_px
    annotated = Annotation([], annotation.regions.shapes, annotation.ignored.shapes)
    points = background_windows(view, tissue, annotated, patch_px=1, count=on_tissue, rng=rng)
    return [*map(tuple, centres.tolist()), *((point.x, point.y) for point in points)]


class ObjectTargets:
    """Each pixel's place in its object, and its weight.

    A small object's pixels weigh more. So do those just around it, or its outline would be learnt too wide.
    """

    def __init__(self, view: View, annotation: Annotation, mean_um2: float) -> None:
        """`mean_um2` is the area of the mean training object."""
        self.view, self.objects = view, annotation.objects
        shapes: NDArray[np.object_] = np.array(self.objects.shapes, dtype=object)
        radii = shapely.length(shapely.maximum_inscribed_circle(shapes, np.sqrt(shapely.area(shapes)) / 20))
        rims = np.minimum(RIM_SHARE * radii, MOST_RIM_PX * view.scale)
        simpler = shapely.simplify(shapes, rims / 8)
        self.cores, self.surroundings = (
            Shapes(list(shapely.buffer(simpler, side * rims, quad_segs=2))) for side in (-1, 1)
        )
        sizes = np.clip(shapely.area(shapes) * view.slide.mpp**2 / mean_um2, *SIZES_WEIGHED)
        self.weights = np.rint(UNIT_WEIGHT * np.r_[1, sizes**-0.5]).astype(np.uint8)

    def within(self, window: Window) -> Pixels:
        """Return (H, W, 2): 1 in a core, and the weight."""
        xs, ys = self.view.centres(window)
        numbers = self.objects.number(xs, ys)
        is_core = (numbers > 0) & (self.cores.number(xs, ys) == numbers)
        nearest = np.where(numbers, numbers, self.surroundings.number(xs, ys))
        return np.dstack([is_core, self.weights[nearest]])
