"""Placing patches on a slide, and cutting them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stainshift.formats.pyramid import Pixels
from stainshift.slides.annotations.annotation import Annotation
from stainshift.slides.slide import View, Window
from stainshift.slides.tissue.mask import Tissue

DRAWS_PER_ROUND = 4096
MAX_FRUITLESS_ROUNDS = 50
COLOUR_PATCHES, COLOUR_PATCH_PX = 256, 32


def _tissue_points(view: View, tissue: Tissue, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """(count, 2) points in the view's pixels, uniform over the tissue."""
    cells = rng.choice(np.flatnonzero(tissue.mask), count)
    rows, columns = np.divmod(cells, tissue.mask.shape[1])
    return (np.stack([columns, rows], axis=1) + rng.random((count, 2))) * tissue.mpp / view.mpp


def moved_inside(view: View, centres: NDArray[np.float64], patch_px: int) -> list[Window]:
    size = np.array([view.width, view.height])
    half = np.minimum(patch_px, size) / 2
    return [Window.around(x, y, patch_px) for x, y in np.clip(centres, half, size - half)]


def uniform_windows(
    view: View, tissue: Tissue, *, patch_px: int, count: int, rng: np.random.Generator
) -> list[Window]:
    """Windows centred on tissue, moved inside the image wherever they fit into it."""
    return moved_inside(view, _tissue_points(view, tissue, count, rng), patch_px)


def object_windows(view: View, annotation: Annotation, *, patch_px: int) -> list[Window]:
    return [Window.around(x, y, patch_px) for x, y in annotation.object_centres() / view.scale]


def class_centres(
    annotation: Annotation, counts: Sequence[int], rng: np.random.Generator
) -> NDArray[np.float64]:
    """So many centres of each class's objects, in full-resolution pixels. Too few are repeated."""
    classes = (annotation.of_class(number).object_centres() for number in range(1, len(counts) + 1))
    return np.concatenate(
        [np.resize(rng.permutation(own), (count, 2)) for own, count in zip(classes, counts, strict=True)]
    )


def background_windows(
    view: View, tissue: Tissue, annotation: Annotation, *, patch_px: int, count: int, rng: np.random.Generator
) -> list[Window]:
    """Windows centred on annotated tissue outside the objects; none if the image has no such tissue."""
    centres = np.empty((0, 2))
    fruitless = 0
    while len(centres) < count and tissue.mask.any() and fruitless < MAX_FRUITLESS_ROUNDS:
        points = _tissue_points(view, tissue, max(count, DRAWS_PER_ROUND), rng)
        on_slide = points * view.scale
        usable = points[annotation.counted(on_slide) & ~annotation.foreground.contain(on_slide)]
        centres = np.concatenate([centres, usable])
        fruitless += not len(centres)
    return [Window.around(x, y, patch_px) for x, y in centres[:count]]


def annotated_windows(
    view: View, annotation: Annotation, *, patch_px: int, count: int, rng: np.random.Generator
) -> list[Window]:
    """Windows centred on anything that is annotated, moved inside the image wherever they fit into it."""
    bounds = Annotation([], annotation.regions.shapes, annotation.ignored.shapes)
    windows = background_windows(
        view, Tissue.everywhere(view), bounds, patch_px=patch_px, count=count, rng=rng
    )
    centres = np.array([(w.x + patch_px / 2, w.y + patch_px / 2) for w in windows]).reshape(-1, 2)
    return moved_inside(view, centres, patch_px)


def tissue_colours(view: View, tissue: Tissue, rng: np.random.Generator) -> Pixels:
    """(M, 3): the tissue's pixels or, of a large image, those of patches spread over it."""
    windows = [Window(0, 0, view.width, view.height)]
    if view.width * view.height > COLOUR_PATCHES * COLOUR_PATCH_PX**2:
        count = COLOUR_PATCHES if tissue.mask.any() else 0
        windows = uniform_windows(view, tissue, patch_px=COLOUR_PATCH_PX, count=count, rng=rng)
    return np.concatenate(
        [np.empty((0, 3), np.uint8), *(view.read(w)[tissue.within(view, w)] for w in windows)]
    )


def cut(view: View, window: Window, annotation: Annotation | None) -> Pixels:
    """(H, W, 3) RGB, with the labels as a fourth channel if there is an annotation."""
    rgb = view.read(window)
    return rgb if annotation is None else np.dstack([rgb, annotation.training_labels(view, window)])
