"""What a segmenter finds on a whole slide: outlines for QuPath, and the rows of two tables."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from shapely.geometry.base import BaseGeometry

from stainshift.core.columns import FOUND_COLUMNS
from stainshift.core.csv_files import write_csv
from stainshift.core.errors import Problem
from stainshift.core.files import read_text
from stainshift.slides.annotations.outline_formats import DAMAGE, geojson_outlines
from stainshift.slides.writing import CLASS_COLOURS, feature, write_features

Tables = dict[str, list[dict[str, Any]]]
"""One slide's rows of `objects` and of `slides`, without their sample."""


class Found(NamedTuple):
    classes: Sequence[str]
    shapes: list[list[BaseGeometry]]
    """By class, in the slide's full-resolution pixels."""
    mpp: float
    """The size of those pixels."""
    tissue_um2: float
    least_um2: Sequence[float | None]
    """By class, the area below which outlines were left out."""

    def _features(self) -> Iterator[dict[str, Any]]:
        for number, (name, shapes) in enumerate(zip(self.classes, self.shapes, strict=True)):
            colour = CLASS_COLOURS[number % len(CLASS_COLOURS)]
            for shape in shapes:
                yield feature(shape, name, colour, {"Area µm^2": self._area_um2([shape])})

    def write(self, path: Path, image: str) -> None:
        """`image` names the slide's content, so that the file cannot pass for another slide's."""
        write_features(path, self._features(), image=image)

    def _area_um2(self, shapes: Iterable[BaseGeometry]) -> float:
        return round(sum(shape.area for shape in shapes) * self.mpp**2, 1)

    def tables(self, *, edited: bool = False) -> Tables:
        objects: list[dict[str, Any]] = []
        slides = []
        for name, shapes, least in zip(self.classes, self.shapes, self.least_um2, strict=True):
            for shape in shapes:
                centre = {"x": round(shape.centroid.x), "y": round(shape.centroid.y)}
                objects.append(
                    {"class": name, "object": len(objects) + 1, "area_um2": self._area_um2([shape])} | centre
                )
            slides.append(
                {"class": name, "objects": len(shapes), "object_area_um2": self._area_um2(shapes)}
                | {"tissue_mm2": self.tissue_um2 / 1e6, "least_object_um2": least, "edited": edited}
            )
        return {"objects": objects, "slides": slides}


def edited_tables(path: Path, image: str, mpp: float, as_written: Tables) -> Tables:
    """Return the rows of an outline file that the user has edited, measured from what it holds now."""
    remedy = "It is untouched. Restore it, or move it away to segment the slide again."
    try:
        content = json.loads(read_text(path))
        outlines = [outline for outline in geojson_outlines(content, path) if outline.shape.area > 0]
    except (Problem, *DAMAGE):
        raise Problem(f"{path} has been changed, and cannot be read as outlines. {remedy}") from None
    if isinstance(content, dict) and content.get("image", image) != image:
        raise Problem(f"{path} has been replaced by the outlines of another slide. {remedy}")
    least_um2 = {row["class"]: row["least_object_um2"] for row in as_written["slides"]}
    classes = list(dict.fromkeys([*least_um2, *(str(outline.label) for outline in outlines)]))
    shapes = [[outline.shape for outline in outlines if outline.label == name] for name in classes]
    tissue_um2 = as_written["slides"][0]["tissue_mm2"] * 1e6
    return Found(classes, shapes, mpp, tissue_um2, list(map(least_um2.get, classes))).tables(edited=True)


def write_tables(folder: Path, slides: Sequence[tuple[str, Path, Tables]]) -> None:
    """Write `objects.csv` and `slides.csv` from each slide's sample name, outline file and rows."""
    for table, columns in FOUND_COLUMNS.items():
        rows = [
            row | {"sample": sample, "file": file.relative_to(folder).as_posix()}
            for sample, file, tables in slides
            for row in tables[table]
        ]
        write_csv(folder / f"{table}.csv", pd.DataFrame(rows, columns=columns))
