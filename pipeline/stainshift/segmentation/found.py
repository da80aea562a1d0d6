"""What a segmenter finds on a whole slide: outlines for QuPath, and the rows of two tables."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import shapely
from shapely.geometry.base import BaseGeometry

from stainshift.core.hashing import digest
from stainshift.segmentation.perimeter import perimeter_px
from stainshift.slides.annotations.outline_ids import outline_id
from stainshift.slides.writing import CLASS_COLOURS, feature, write_features

DECIMALS = 2
"""Coordinates have as many as QuPath exports, so that an untouched outline comes back the same."""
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

    def _objects(self, number: int) -> Iterator[tuple[BaseGeometry, float | None]]:
        """Yield the outlines of one class as the file holds them, each with its confidence."""
        shapes = self.shapes[number]
        confidences = self.confidences[number] if self.confidences else [None] * len(shapes)
        return zip(map(_as_written, shapes), map(_rounded, confidences), strict=True)

    def _features(self, image: str) -> Iterator[dict[str, Any]]:
        for number, name in enumerate(self.classes):
            colour = CLASS_COLOURS[number % len(CLASS_COLOURS)]
            for shape, confidence in self._objects(number):
                measurements = {"Area µm^2": self._area_um2([shape])}
                if confidence is not None:
                    measurements["Confidence"] = confidence
                yield feature(shape, name, colour, measurements) | {"id": outline_id(image, name, shape)}

    def write(self, path: Path, image: str) -> None:
        """`image` names the slide's content, so that the file cannot pass for another slide's."""
        write_features(path, self._features(image), image=image)

    def _area_um2(self, shapes: Iterable[BaseGeometry]) -> float:
        return round(sum(shape.area for shape in shapes) * self.mpp**2, 1)

    def _measures(self, shape: BaseGeometry) -> dict[str, float]:
        perimeter, centre = perimeter_px(shape), shape.centroid
        return {
            "area_um2": self._area_um2([shape]),
            "x": round(centre.x),
            "y": round(centre.y),
            "perimeter_um": round(perimeter * self.mpp, 2),
            "diameter_um": round(2 * math.sqrt(shape.area / math.pi) * self.mpp, 2),
            "circularity": round(min(1, 4 * math.pi * shape.area / perimeter**2), 3),
        }

    def tables(self, *, edited: bool = False) -> Tables:
        """Return the rows. An object's `outline` and a slide's `mpp` serve to measure a later edit."""
        objects: list[dict[str, Any]] = []
        slides = []
        for number, name in enumerate(self.classes):
            shapes = []
            for shape, confidence in self._objects(number):
                shapes.append(shape)
                objects.append(
                    {"class": name, "object": len(objects) + 1, **self._measures(shape)}
                    | {"confidence": confidence, "outline": outline_hash(shape)}
                )
            slides.append(
                {
                    "class": name,
                    "objects": len(shapes),
                    "object_area_um2": self._area_um2(shapes),
                    "tissue_mm2": self.tissue_um2 / 1e6,
                    "least_object_um2": self.least_um2[number],
                    "specks": self.specks[number] if self.specks else None,
                    "confidence": _rounded(self.confidence[number]) if self.confidence else None,
                    "edited": edited,
                    "mpp": self.mpp,
                }
            )
        return {"objects": objects, "slides": slides}


def _rounded(confidence: float | None) -> float | None:
    return None if confidence is None else round(float(confidence), 3)


def _as_written(shape: BaseGeometry) -> BaseGeometry:
    rounded = shapely.transform(shape, lambda points: points.round(DECIMALS) + 0.0)  # No negative zero.
    return rounded if rounded.area > 0 else shape


def outline_hash(shape: BaseGeometry) -> str:
    """Return a hash that stays the same if a program saves the outline's corners in another order."""
    return digest(_as_written(shape).normalize().simplify(0).normalize().wkb_hex)
