"""Where a pretrained segmenter's training windows lie, and the targets that teach it single objects."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from stainshift.formats.pyramid import Pixels
from stainshift.slides.annotations.annotation import Annotation, Shapes
from stainshift.slides.patches import background_windows, class_centres
from stainshift.slides.slide import View, Window
from stainshift.slides.tissue.mask import Tissue

RIM_SHARE = 0.35
"""The width of an object's rim, as a share of the radius of the largest circle in it. The rest is core."""
UNIT_WEIGHT = 32
"""The byte that stands for a pixel's usual weight in the loss."""
SIZES_WEIGHED = 0.1, 10
"""An object's weight follows its area between these shares of the mean."""


def window_centres(
    view: View,
    tissue: Tissue,
    annotation: Annotation,
    *,
    on_objects: Sequence[int],
    on_tissue: int,
    shift_px: float,
    rng: np.random.Generator,
) -> list[tuple[float, float]]:
    """Return points up to `shift_px` from objects of each class, and then some on annotated tissue."""
    centres = class_centres(annotation, on_objects, rng) / view.scale
    centres += rng.uniform(-1, 1, centres.shape) * shift_px
    annotated = Annotation([], annotation.regions.shapes, annotation.ignored.shapes)
    points = background_windows(view, tissue, annotated, patch_px=1, count=on_tissue, rng=rng)
    return [*map(tuple, centres.tolist()), *((point.x, point.y) for point in points)]


class ObjectTargets:
    """Each pixel's place in its object, and its weight.

    A small object's pixels weigh more. So do those just around it, or its outline would be learnt too wide.
    """

    def __init__(self, annotation: Annotation, mean_px: float) -> None:
        """`mean_px` is the area of the mean training object, in this slide's full-resolution pixels."""
        self.objects = annotation.objects
        shapes: NDArray[np.object_] = np.array(self.objects.shapes, dtype=object)
        radii = shapely.length(shapely.maximum_inscribed_circle(shapes, np.sqrt(shapely.area(shapes)) / 20))
        simpler = shapely.simplify(shapes, radii / 20)
        self.cores, self.surroundings = (
            Shapes(list(shapely.buffer(simpler, side * RIM_SHARE * radii, quad_segs=2))) for side in (-1, 1)
        )
        sizes = np.clip(shapely.area(shapes) / mean_px, *SIZES_WEIGHED)
        self.weights = np.rint(UNIT_WEIGHT * np.r_[1, sizes**-0.5]).astype(np.uint8)

    def within(self, view: View, window: Window) -> Pixels:
        """Return (H, W, 2): 1 in a core, and the weight."""
        xs, ys = view.centres(window)
        numbers = self.objects.number(xs, ys)
        is_core = (numbers > 0) & (self.cores.number(xs, ys) == numbers)
        nearest = np.where(numbers, numbers, self.surroundings.number(xs, ys))
        return np.dstack([is_core, self.weights[nearest]])
