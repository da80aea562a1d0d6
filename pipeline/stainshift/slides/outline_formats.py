"""Reading outlines from QuPath GeoJSON, ASAP XML, ImageScope and HALO XML, and Cytomine WKT."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import shapely
from defusedxml import DefusedXmlException, ElementTree
from numpy.typing import NDArray
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from stainshift.slides.slide import Slide
from stainshift.study.base import Problem
from stainshift.study.files import read_text

Points = NDArray[np.float64]
MAX_BYTES = 1_000_000_000
UNCLASSIFIED = "unclassified"
IMAGESCOPE_SHAPES = {"0": "Polygon", "1": "Rectangle", "2": "Ellipse", "3": "Arrow", "4": "Ruler", "5": "Pin"}
AREAS = {"Polygon", "Area", "Rectangle", "Ellipse", "Spline"}
NOT_AREAS = {"Arrow", "Ruler", "Pin", "Points", "Polyline", "Line", "Dot", "PointSet", "Measurement", "None"}


@dataclass(frozen=True)
class Outline:
    shape: BaseGeometry
    """In full-resolution pixels from the top left corner of the `Slide`."""
    label: str | None
    """Its class, as in `Glomerulus: Sclerotic`. None in a mask whose values are not classes."""


def area_of(shape: BaseGeometry) -> BaseGeometry:
    """A valid shape without points and lines. What a self-crossing outline encircles is inside."""
    if not np.isfinite(shapely.get_coordinates(shape)).all():
        raise ValueError("a coordinate is not a finite number")
    valid = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    parts = shapely.get_parts(shapely.get_parts(valid))
    return shapely.union_all([part for part in parts if part.area > 0])


def _features(content: Any) -> Iterator[dict[str, Any]]:
    if isinstance(content, list):
        for item in content:
            yield from _features(item)
    elif content["type"] == "FeatureCollection":
        yield from _features(content["features"])
    else:
        yield content if content["type"] == "Feature" else {"geometry": content}


def _geojson(path: Path) -> Iterator[Outline]:
    for feature in _features(json.loads(read_text(path))):
        if feature["geometry"] is None:
            continue
        stated = (feature.get("properties") or {}).get("classification") or {}
        label = (
            stated if isinstance(stated, str) else stated.get("name") or ": ".join(stated.get("names", ()))
        )
        yield Outline(area_of(shapely.geometry.shape(feature["geometry"])), label or UNCLASSIFIED)


def _qupath(path: Path, slide: Slide) -> Iterator[Outline]:
    """QuPath counts from the corner of the scanned part, if its reader tells it of one."""
    outlines = list(_geojson(path))
    if slide.pyramid.bounds_are_disputed and (slide.left or slide.top) and any(o.shape for o in outlines):
        moved = [Outline(affinity.translate(o.shape, -slide.left, -slide.top), o.label) for o in outlines]
        frame = shapely.box(0, 0, slide.width, slide.height)
        fitting = [way for way in (outlines, moved) if all(frame.intersects(o.shape) for o in way if o.shape)]
        if len(fitting) == 2:
            raise Problem(
                f"{slide.name} begins with missing tiles, and versions of QuPath may or may not count "
                f"those. {path.name} fits both ways. Export the objects as a mask image instead."
            )
        outlines = fitting[0] if fitting else outlines
    yield from outlines


def _points(elements: list[Element]) -> Points:
    """Programs write these with the decimal comma of their locale."""
    return np.array([[float(e.attrib[axis].replace(",", ".")) for axis in "XY"] for e in elements])


def _catmull_rom(controls: Points) -> Points:
    """The closed curve that ASAP draws through a spline's points."""
    t = np.linspace(0, 1, 16, endpoint=False)[:, None]
    a, b, c, d = (np.roll(controls, -shift, axis=0)[:, None] for shift in (-1, 0, 1, 2))
    curve = 2 * b + (c - a) * t + (2 * a - 5 * b + 4 * c - d) * t**2 + (3 * (b - c) + d - a) * t**3
    return curve.reshape(-1, 2) / 2


def _ellipse(points: Points) -> BaseGeometry:
    """From the corners of its box, or from the four ends of its axes, which may be tilted."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    axes = np.diag(np.ptp(points, axis=0) / 2)
    if len(points) == 4 and not np.allclose(np.abs(points - middle), axes.diagonal()):
        axes = points[:2] - middle
    angles = np.linspace(0, 2 * np.pi, 256, endpoint=False)
    return shapely.Polygon(middle + np.stack([np.cos(angles), np.sin(angles)], axis=1) @ axes)


def _drawn(kind: str, points: Points) -> BaseGeometry:
    if kind not in AREAS | NOT_AREAS:
        raise ValueError(f"unknown shape '{kind}'")
    if kind == "Rectangle" and len(points) == 2:
        return area_of(shapely.envelope(shapely.MultiPoint(points)))
    if kind == "Ellipse" and len(points) in (2, 4):
        return area_of(_ellipse(points))
    if kind in NOT_AREAS or len(points) < 3:
        return shapely.Polygon()
    return area_of(shapely.Polygon(_catmull_rom(points) if kind == "Spline" else points))


def _asap(root: Element) -> Iterator[Outline]:
    for annotation in root.iterfind("Annotations/Annotation"):
        ordered = sorted(annotation.iterfind("Coordinates/Coordinate"), key=lambda c: int(c.get("Order", 0)))
        group = annotation.get("PartOfGroup", "None")
        label = UNCLASSIFIED if group in ("None", "") else group
        yield Outline(_drawn(annotation.attrib["Type"], _points(ordered)), label)


def _layers(root: Element) -> Iterator[Outline]:
    """ImageScope and HALO: a negative region cuts a hole into the others of its layer."""
    for layer in root.iterfind("Annotation"):
        drawn, holes = [], []
        for region in layer.iterfind("Regions/Region"):
            kind = region.get("GeoShape") or region.attrib["Type"]
            kind = "Line" if region.get("HasEndcaps") == "1" else IMAGESCOPE_SHAPES.get(kind, kind)
            shape = _drawn(kind, _points(region.findall("Vertices/*")))
            label = ": ".join(filter(None, (layer.get("Name"), region.get("Text")))) or UNCLASSIFIED
            if region.get("NegativeROA") == "1":
                holes.append(shape)
            else:
                drawn.append(Outline(shape, label))
        index = shapely.STRtree(holes)
        for outline in drawn:
            touching = (holes[i] for i in index.query(outline.shape))
            # A region that lies wholly in a hole is an island, drawn there on purpose.
            cut = shapely.union_all([hole for hole in touching if not hole.contains(outline.shape)])
            yield Outline(outline.shape.difference(cut), outline.label)


def _xml(path: Path, slide: Slide) -> Iterator[Outline]:
    root = ElementTree.parse(path).getroot()
    if root.tag not in ("ASAP_Annotations", "Annotations"):
        raise ValueError(f"its root is <{root.tag}>, which ASAP, ImageScope and HALO do not write")
    if root.tag == "Annotations":
        yield from _layers(root)
        return
    for outline in _asap(root):  # ASAP counts from the corner of the whole canvas, not of the scanned part.
        yield Outline(affinity.translate(outline.shape, -slide.left, -slide.top), outline.label)


def _upright(text: str, label: str, slide: Slide) -> Outline:
    """Cytomine's y axis points up, from the bottom of the whole canvas."""
    bottom = slide.pyramid.sizes[0][1] - slide.top
    shape = affinity.affine_transform(area_of(shapely.from_wkt(text)), (1, 0, 0, -1, -slide.left, bottom))
    return Outline(shape, label.strip() or UNCLASSIFIED)


def _wkt(path: Path, slide: Slide) -> Iterator[Outline]:
    start = r"(?im)^\s*(?=(?:MULTI|POLYGON|POINT|LINESTRING|GEOMETRYCOLLECTION))"
    for text in filter(str.strip, re.split(start, read_text(path))):
        yield _upright(text, UNCLASSIFIED, slide)


def _wkt_table(path: Path, slide: Slide) -> Iterator[Outline]:
    text = read_text(path)
    csv.field_size_limit(MAX_BYTES)
    rows = csv.DictReader(io.StringIO(text), delimiter=max(",;\t", key=text.partition("\n")[0].count))
    rows.fieldnames = [name.strip().casefold() for name in rows.fieldnames or ()]
    column = next((name for name in ("wkt", "location") if name in rows.fieldnames), None)
    if column is None:
        raise ValueError("it has no column named WKT or location")
    for row in filter(lambda row: row[column], rows):
        yield _upright(row[column], row.get("term") or row.get("terms") or "", slide)


READERS = {
    ".geojson": _qupath,
    ".json": _qupath,
    ".xml": _xml,
    ".annotations": _xml,
    ".wkt": _wkt,
    ".csv": _wkt_table,
}


def read_drawn_outlines(path: Path, slide: Slide) -> list[Outline]:
    """The outlines that enclose an area. Points, lines and rulers are left out."""
    if not 0 < path.stat().st_size <= MAX_BYTES:
        raise Problem(
            f"{path.name} is empty or over 1 GB. Export the outlines again, without cell detections."
        )
    try:
        everything = list(READERS[path.suffix.lower()](path, slide))
    except DefusedXmlException:
        raise Problem(
            f"{path.name} declares XML entities, which are not expanded. Export it again."
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError, ParseError, RecursionError, csv.Error,
            shapely.errors.ShapelyError) as error:  # fmt: skip
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise Problem(f"{path.name} cannot be read as outlines ({cause}). Export it again.") from None
    areas = [outline for outline in everything if outline.shape.area > 0]
    if everything and not areas:
        raise Problem(
            f"{path.name} holds only points and lines, which are not objects. Outline the objects, "
            "or leave the annotation empty in the sheet."
        )
    return areas
