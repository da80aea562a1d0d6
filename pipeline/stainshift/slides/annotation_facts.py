"""What an image's annotation holds, and whether it fits the image."""

from pathlib import Path

import numpy as np
import shapely

from stainshift.slides.annotations import Annotation, read_outlines
from stainshift.slides.outline_formats import Outline
from stainshift.slides.slide import Slide
from stainshift.slides.tissue import Tissue
from stainshift.study.base import Problem
from stainshift.study.config import Classes
from stainshift.study.samples import Facts


def with_annotation(facts: Facts, annotation: Path, slide: Slide, tissue: Tissue, classes: Classes) -> Facts:
    notes = list(facts.notes)
    outlines = read_outlines(annotation, slide, classes)
    selected = Annotation.select(outlines, classes, slide)
    notes += _outside_notes(outlines, slide, annotation.name) + _glass_notes(selected, slide, tissue)
    if classes.region and not selected.regions.shapes:
        notes.append(f"{annotation.name} has no outline of the region_classes, so it is taken as complete.")
    objects = len(selected.object_centres())
    if not objects:
        notes.append(f"{annotation.name} has no objects, so all of the image's tissue counts as background.")
    return facts.model_copy(
        update={
            "objects": objects,
            "annotated_px": round(selected.area_px(), 1),
            "roles": {outline.label: classes.role(outline.label) for outline in outlines if outline.label},
            "notes": tuple(notes),
        }
    )


def _outside_notes(outlines: list[Outline], slide: Slide, file_name: str) -> list[str]:
    frame = shapely.box(0, 0, slide.width, slide.height)
    outside = sum(not frame.intersects(outline.shape) for outline in outlines)
    if outside:
        raise Problem(
            f"{file_name}: {outside} of {len(outlines)} outlines lie outside {slide.name}. Check that they "
            "were drawn on this image, in full-resolution pixels."
        )
    spilling = sum((outline.shape & frame).area < outline.shape.area / 2 for outline in outlines)
    return [f"{file_name}: {spilling} outlines lie mostly outside the image."] if spilling else []


def _glass_notes(annotation: Annotation, slide: Slide, tissue: Tissue) -> list[str]:
    cell_px = tissue.mpp / slide.mpp
    on_glass = 0
    for shape in annotation.foreground.shapes:
        left, top, right, bottom = shape.bounds
        xs, ys = np.meshgrid(np.linspace(left, right, 16), np.linspace(top, bottom, 16))
        inside = shapely.contains_xy(shape, xs, ys)
        rows = np.minimum(ys[inside] / cell_px, tissue.mask.shape[0] - 1).astype(int)
        columns = np.minimum(xs[inside] / cell_px, tissue.mask.shape[1] - 1).astype(int)
        on_glass += int(2 * tissue.mask[rows, columns].sum() < inside.sum())
    if not on_glass:
        return []
    return [
        f"{on_glass} of {len(annotation.foreground.shapes)} outlines on {slide.name} lie mostly on glass. "
        "Check that the annotation belongs to this image."
    ]
