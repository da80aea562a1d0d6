"""Reading outlines from the XML of ASAP, ImageScope and HALO."""

import re
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from stainshift.core.labels import UNCLASSIFIED
from stainshift.slides.annotations.outline import Outline, area_of, without_holes

Points = NDArray[np.float64]
IMAGESCOPE_SHAPES = {"0": "Polygon", "1": "Rectangle", "2": "Ellipse", "3": "Arrow", "4": "Ruler", "5": "Pin"}
AREAS = {"Polygon", "Area", "Rectangle", "Ellipse", "Spline"}
NOT_AREAS = {"Arrow", "Ruler", "Pin", "Points", "Polyline", "Line", "Dot", "PointSet", "Measurement", "None"}
ASAP_NUMBERING = r"(Annotation |_)\d+"
"""The names that ASAP gives to outlines by itself."""


def _points(elements: list[Element]) -> Points:
    """The (N, 2) coordinates, which programs write with the decimal comma of their locale."""
    return np.array(
        [[float(element.attrib[axis].replace(",", ".")) for axis in "XY"] for element in elements]
    )


def _catmull_rom(controls: Points) -> Points:
    """The closed curve that ASAP draws through a spline's points."""
    t = np.linspace(0, 1, 16, endpoint=False)[:, None]
    a, b, c, d = (np.roll(controls, -shift, axis=0)[:, None] for shift in (-1, 0, 1, 2))
    curve = 2 * b + (c - a) * t + (2 * a - 5 * b + 4 * c - d) * t**2 + (3 * (b - c) + d - a) * t**3
    return curve.reshape(-1, 2) / 2


def _ellipse(points: Points) -> BaseGeometry:
    """An ellipse from the corners of its box, or from the four ends of its axes, which may be tilted."""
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


def asap_outlines(root: Element) -> Iterator[Outline]:
    """The outlines of ASAP, whose coordinates count from the corner of the whole canvas."""
    for annotation in root.iterfind("Annotations/Annotation"):
        ordered = sorted(annotation.iterfind("Coordinates/Coordinate"), key=lambda c: int(c.get("Order", 0)))
        shape = _drawn(annotation.attrib["Type"], _points(ordered))
        group, name = annotation.get("PartOfGroup"), annotation.get("Name")
        if group and group != "None":
            yield Outline(shape, group, group)
        else:
            label = name if name and not re.fullmatch(ASAP_NUMBERING, name) else UNCLASSIFIED
            yield Outline(shape, label, UNCLASSIFIED)


def _layer_name(layer: Element, position: int) -> str:
    """The layer's name, else the class in its attributes, else its number."""
    attributes = (
        attribute.get("Value") or attribute.get("Name")
        for attribute in layer.iterfind("Attributes/Attribute")
    )
    described = ": ".join(text for text in attributes if text and text != "Description")
    return layer.get("Name") or described or f"Layer {layer.get('Id', position)}"


def layer_outlines(root: Element) -> Iterator[Outline]:
    """The outlines of ImageScope and HALO. A negative region cuts a hole into the others of its layer."""
    for position, layer in enumerate(root.iterfind("Annotation"), start=1):
        drawn, holes = [], []
        for region in layer.iterfind("Regions/Region"):
            kind = region.get("GeoShape") or region.attrib["Type"]
            kind = "Line" if region.get("HasEndcaps") == "1" else IMAGESCOPE_SHAPES.get(kind, kind)
            shape = _drawn(kind, _points(region.findall("Vertices/*")))
            label = ": ".join(filter(None, (_layer_name(layer, position), region.get("Text"))))
            stated = ": ".join(filter(None, (layer.get("Name"), region.get("Text")))) or UNCLASSIFIED
            if region.get("NegativeROA") == "1":
                holes.append(shape)
            else:
                drawn.append(Outline(shape, label, stated))
        for outline, cut in zip(
            drawn, without_holes([outline.shape for outline in drawn], holes), strict=True
        ):
            yield replace(outline, shape=cut)
