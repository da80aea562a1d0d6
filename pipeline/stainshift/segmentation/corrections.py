"""Measuring an outline file that the user has corrected."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from shapely.geometry.base import BaseGeometry

from stainshift.cohort.samples import Sample
from stainshift.config.annotations import CHECKED, folded
from stainshift.config.model_spec import NAMELESS
from stainshift.core.errors import Problem
from stainshift.core.files import read_text
from stainshift.segmentation.found import Found, Tables, outline_hash
from stainshift.slides.annotations.outline import Outline
from stainshift.slides.annotations.outline_formats import DAMAGE, geojson_outlines
from stainshift.slides.annotations.outline_ids import images_named_in
from stainshift.slides.annotations.tracing import joined
from stainshift.slides.slide import Slide

UNNAMED = NAMELESS, "Predicted"
"""The classes in outlines of a model that knew no name. Such a correction suits one that does, too."""
REDRAWN_SHARE = 0.5
"""Two outlines are one object if more than this share of the smaller lies in the other."""


def corrected_tables(
    path: Path, image: str, slide: Slide | Sample, details: dict[str, Any], classes: Sequence[str]
) -> Tables:
    """Return the rows of an edited file.

    `image` names the slide's content, `details` are recorded, and `classes` are the present model's.
    """
    outlines = _read(path, image, slide)
    if "tables" not in details:
        raise _refusal(path, "has been changed after a run that was stopped while writing it")
    tables = details["tables"]
    if len(classes) == 1 and len(tables["slides"]) == 1 and tables["slides"][0]["class"] in UNNAMED:
        tables = {name: [row | {"class": classes[0]} for row in rows] for name, rows in tables.items()}
    written = {row["class"]: row for row in tables["slides"]}
    spelling = {folded(name): name for name in written}
    if len(written) == 1:
        spelling = dict.fromkeys(map(folded, UNNAMED), next(iter(written))) | spelling
    by_class: dict[str, list[BaseGeometry]] = {name: [] for name in written}
    for outline in outlines:
        name = spelling.setdefault(folded(str(outline.label)), str(outline.label))
        by_class.setdefault(name, []).extend(joined([outline.shape]))
    shapes = {name: _each_once(drawn) for name, drawn in by_class.items()}
    untouched = {(row["class"], row.get("outline")): row.get("confidence") for row in tables["objects"]}

    def as_written(column: str) -> list[Any]:
        return [written.get(name, {}).get(column) for name in shapes]

    first = tables["slides"][0]
    return Found(
        classes=list(shapes),
        shapes=list(shapes.values()),
        mpp=slide.mpp,
        tissue_um2=first["tissue_mm2"] * 1e6 * (slide.mpp / first.get("mpp", slide.mpp)) ** 2,
        least_um2=as_written("least_object_um2"),
        confidences=[
            [untouched.get((name, outline_hash(shape))) for shape in shapes[name]] for name in shapes
        ],
        confidence=as_written("confidence"),
        specks=as_written("specks"),
    ).tables(edited=True)


def _refusal(path: Path, fault: str) -> Problem:
    return Problem(
        f"{path} {fault}. It is untouched. Restore it, or move it away to segment the slide again."
    )


def _read(path: Path, image: str, slide: Slide | Sample) -> list[Outline]:
    try:
        text = read_text(path)
        outlines = [outline for outline in geojson_outlines(json.loads(text), path) if outline.shape.area > 0]
    except (Problem, *DAMAGE):
        raise _refusal(path, "has been changed, and cannot be read as outlines") from None
    if images_named_in(text) - {image}:
        raise _refusal(path, "has been replaced by the outlines of another slide")
    frame = shapely.box(0, 0, slide.width, slide.height)
    if not all(frame.intersects(outline.shape) for outline in outlines):
        raise _refusal(path, "has been changed, and has an outline that lies off the slide")
    return [outline for outline in outlines if folded(str(outline.label)) != folded(CHECKED)]


def _each_once(shapes: list[BaseGeometry]) -> list[BaseGeometry]:
    """Join an outline with any that was imported twice or drawn over it."""
    if not shapes:
        return []
    every = np.array(shapes, dtype=object)
    first, second = shapely.STRtree(every).query(every, predicate="intersects")
    smaller = np.minimum(shapely.area(every[first]), shapely.area(every[second]))
    same = shapely.area(shapely.intersection(every[first], every[second])) > REDRAWN_SHARE * smaller
    count, group = connected_components(coo_array((same[same], (first[same], second[same]))), directed=False)
    return [shapely.union_all(every[group == number]) for number in range(count)]
