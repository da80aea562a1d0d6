"""A segmenter's outline file as an annotation. Only what the user has checked or drawn counts."""

import math
from dataclasses import replace
from pathlib import Path

import shapely
from shapely.geometry.base import BaseGeometry

from stainshift.config.annotations import AROUND_EDITS, CHECKED, Classes, folded
from stainshift.core.errors import Problem
from stainshift.core.labels import UNCLASSIFIED
from stainshift.slides.annotations.outline import Outline, Reading

PREDICTED = "predicted"
"""The class of a segmenter's outlines, if it knows no name for them."""
RIM = 0.5
"""The width of the background around an edited outline, as a share of its radius. Whoever draws a border
has looked at both of its sides, but not at the next object."""


def as_corrected(reading: Reading, classes: Classes, path: Path) -> Reading:
    """Return the reading of a segmenter's file with the study's classes, and with the regions that count."""
    written = _written_classes(reading.outlines)
    outlines = [_in_studys_class(outline, written, classes, path) for outline in reading.outlines]
    objects = [outline for outline in outlines if classes.role(outline.label, outline.stated) == "foreground"]
    _refuse_regions_among(objects, classes, path)
    taken = {before.label for before, now in zip(reading.outlines, outlines, strict=True) if not now.label}
    reading = replace(reading, outlines=outlines, taken_as_objects=tuple(sorted(filter(None, taken))))
    if any(classes.role(outline.label, outline.stated) == "region" for outline in outlines):
        return reading
    if objects and not any(outline.prediction for outline in outlines):
        return reading  # It is all the user's drawing, as any other annotation is.
    untouched = [outline for outline in objects if outline.is_untouched]
    edited = [outline for outline in objects if not outline.is_untouched]
    others = [o for o in outlines if classes.role(o.label, o.stated) != "foreground"]
    around = [Outline(shape, AROUND_EDITS, None) for shape in _with_rims(edited, untouched)]
    return replace(
        reading,
        outlines=[*edited, *others, *around],
        departures=(*reading.departures, f"edits with a rim of {RIM}"),
        edits_only=True,
    )


def _written_classes(outlines: list[Outline]) -> set[str]:
    """Return the classes that the segmenter gave, as opposed to any that the user has given since."""
    return {folded(o.label) for o in outlines if o.label and o.prediction and o.prediction.had_class(o.label)}


def _in_studys_class(outline: Outline, written: set[str], classes: Classes, path: Path) -> Outline:
    """Return the outline as an object of the study, if it has the segmenter's class or none."""
    name = folded(outline.label or "")
    if classes.named_role(outline.label, outline.stated):
        return outline
    if name in classes.entries:
        return replace(outline, label=classes.groups[classes.entries.index(name)][0])
    if name in (PREDICTED, UNCLASSIFIED) and classes.groups:
        raise Problem(
            f"{path.name} has outlines of '{outline.label}', and the study has several classes. Give each "
            "outline one of them."
        )
    is_the_only_class = written == {name} and not classes.groups
    return replace(outline, label=None) if name in (PREDICTED, UNCLASSIFIED) or is_the_only_class else outline


def _refuse_regions_among(objects: list[Outline], classes: Classes, path: Path) -> None:
    """Ask about a drawn rectangle that has no class or holds other objects, since it may be a region."""
    index = shapely.STRtree([outline.shape for outline in objects])
    for outline in objects:
        shape = outline.shape
        if outline.prediction or not shape.equals(shape.envelope):
            continue
        lacks_class = outline.stated == UNCLASSIFIED and not classes.named_role(outline.label, outline.stated)
        if lacks_class or any(4 * objects[i].shape.area < shape.area for i in index.query(shape, "contains")):
            raise Problem(
                f"{path.name} has a rectangle at x {shape.bounds[0]:.0f}, y {shape.bounds[1]:.0f} that would "
                f"count as an object. If you have checked all within it, give it the class {CHECKED}. If it "
                "is an object, give it the objects' class and delete the outlines inside it."
            )


def _with_rims(edited: list[Outline], untouched: list[Outline]) -> list[BaseGeometry]:
    """Return each edited outline with a rim around it, from which the untouched outlines are cut out."""
    index, regions = shapely.STRtree([outline.shape for outline in untouched]), []
    for outline in edited:
        wider = outline.shape.buffer(RIM * math.sqrt(outline.shape.area / math.pi))
        unchecked = shapely.union_all([untouched[i].shape for i in index.query(wider)])
        regions.append((wider - unchecked) | outline.shape)
    return regions
