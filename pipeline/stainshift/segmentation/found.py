"""What a segmenter finds on a whole slide: outlines for QuPath, and the rows of two tables."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shapely.geometry.base import BaseGeometry

from stainshift.slides.writing import CLASS_COLOURS, feature, write_features


class Found(NamedTuple):
    classes: Sequence[str]
    shapes: list[list[BaseGeometry]]
    """By class, in the slide's full-resolution pixels."""
    mpp: float
    """Of those pixels."""
    tissue_um2: float
    least_um2: Sequence[float]
    """By class, the area below which outlines were left out."""

    def _features(self) -> Iterator[dict[str, Any]]:
        for number, (name, shapes) in enumerate(zip(self.classes, self.shapes, strict=True)):
            colour = CLASS_COLOURS[number % len(CLASS_COLOURS)]
            for shape in shapes:
                yield feature(shape, name, colour, {"Area µm^2": self._area_um2([shape])})

    def write(self, path: Path) -> None:
        write_features(path, self._features(), tables=self.rows())

    def _area_um2(self, shapes: Iterable[BaseGeometry]) -> float:
        return round(sum(shape.area for shape in shapes) * self.mpp**2, 1)

    def rows(self) -> dict[str, list[dict[str, Any]]]:
        """Those of `objects` and of `slides`, without their sample."""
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
            )
        return {"objects": objects, "slides": slides}
