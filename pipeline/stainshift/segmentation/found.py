"""What a segmenter finds on a whole slide: outlines for QuPath, and the rows of two tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from shapely.geometry.base import BaseGeometry

from stainshift.core.columns import FOUND_COLUMNS
from stainshift.core.csv_files import write_csv
from stainshift.core.hashing import digest
from stainshift.slides.writing import CLASS_COLOURS, feature, write_features

ID_MARK = "8a15-b51f"
"""The middle of the ids that stainshift gives to outlines."""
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
    confidences: Sequence[Sequence[float | None]] | None = None
    """By class, how far each of its shapes can be trusted, from 0 to 1. None, at either level, is unknown."""
    confidence: Sequence[float | None] | None = None
    """By class, how far the slide's outlines as a whole can be trusted, from 0 to 1."""
    specks: Sequence[int | None] | None = None
    """By class, how many outlines were left out as too small."""

    def _features(self, image: str) -> Iterator[dict[str, Any]]:
        for number, (name, shapes) in enumerate(zip(self.classes, self.shapes, strict=True)):
            colour = CLASS_COLOURS[number % len(CLASS_COLOURS)]
            for shape in shapes:
                measurements = {"Area µm^2": self._area_um2([shape])}
                yield feature(shape, name, colour, measurements) | {"id": _outline_id(image, shape)}

    def write(self, path: Path, image: str) -> None:
        """`image` names the slide's content, so that the file cannot pass for another slide's."""
        write_features(path, self._features(image), image=image)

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
                | {"tissue_mm2": self.tissue_um2 / 1e6, "least_object_um2": least}
                | {"edited": edited, "mpp": self.mpp}
            )
        return {"objects": objects, "slides": slides}


def _outline_id(image: str, shape: BaseGeometry) -> str:
    """Return a UUID that starts with the slide's hash. QuPath exports ids, but not the file's own members."""
    return f"{image[:8]}-{image[8:]}-{ID_MARK}-{digest(shape.wkb_hex)}"


def images_named_in(geojson: str) -> set[str]:
    """Return the hashes of the slides that a file or any of its outlines were written for."""
    in_ids = re.findall(rf"([0-9a-f]{{8}})-([0-9a-f]{{4}})-{ID_MARK}-", geojson)
    return {*map("".join, in_ids), *re.findall(r'"image": "([0-9a-f]{12})"', geojson)}


def write_tables(folder: Path, slides: Sequence[tuple[str, Path, Tables]]) -> None:
    """Write `objects.csv` and `slides.csv` from each slide's sample name, outline file and rows."""
    for table, columns in FOUND_COLUMNS.items():
        rows = [
            row | {"sample": sample, "file": file.relative_to(folder).as_posix()}
            for sample, file, tables in slides
            for row in tables[table]
        ]
        write_csv(folder / f"{table}.csv", pd.DataFrame(rows, columns=columns))
