"""Reading a file of outlines: unpacking it, telling its format, and placing the outlines on the slide."""

import ast
import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import shapely
from defusedxml import DefusedXmlException, ElementTree
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from stainshift.config.annotations import Origin
from stainshift.core.errors import Problem
from stainshift.core.labels import UNCLASSIFIED
from stainshift.core.wording import listed
from stainshift.slides.annotations.outline import Outline, Reading, area_of
from stainshift.slides.annotations.outline_ids import Prediction, images_named_in
from stainshift.slides.annotations.xml_outlines import asap_outlines, layer_outlines
from stainshift.slides.slide import Slide

MAX_BYTES = 1_000_000_000
CLASS_FIELDS = ("class", "classname", "class_name", "group", "label", "name")
"""Where programs other than QuPath and Cytomine keep the class."""
NOTHING = shapely.Polygon()
STRAY_CLICK = r"(?i)\s*POLYGON\s*\(\s*\([^,()]*(,[^,()]*)?\)\s*\)\s*"
"""WKT for a polygon of one or two points."""
DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, RuntimeError, OSError, EOFError),
    *(SyntaxError, csv.Error, zlib.error, zipfile.BadZipFile, shapely.errors.ShapelyError),
)


def unknown_format(path: Path, cause: str) -> Problem:
    return Problem(
        f"{path.name} is in a format that is not read: {cause}. Convert it to one of these: GeoJSON, "
        "HuBMAP's JSON list of polygons, the XML of ASAP, ImageScope or HALO, or WKT (.wkt, or .csv with a "
        "column WKT)."
    )


def _class_in(fields: dict[str, Any]) -> str:
    """The class that the `CLASS_FIELDS` among these give together. Empty if they give none."""
    by_name = {key.casefold(): value for key, value in fields.items() if key}
    parts = []
    for key in CLASS_FIELDS:
        value = by_name.get(key)
        if isinstance(value, dict):
            value = value.get("name", value.get("value"))
        if value not in (None, ""):
            parts.append(str(value).strip())
    return ": ".join(dict.fromkeys(parts))


def _outline(shape: BaseGeometry, stated: str, fields: dict[str, Any]) -> Outline:
    """An outline whose label is its stated class or, without one, what its other fields give."""
    return Outline(area_of(shape), stated or _class_in(fields) or UNCLASSIFIED, stated or UNCLASSIFIED)


def _placed(outlines: list[Outline], path: Path, slide: Slide) -> list[Outline]:
    """The outlines, counted from the corner of the scanned part.

    The file may count from there or from the corner of the whole canvas. The way that fits is taken.
    """
    if not (slide.left or slide.top) or not any(outline.shape for outline in outlines):
        return outlines
    moved = [outline.moved(-slide.left, -slide.top) for outline in outlines]
    frame = shapely.box(0, 0, slide.width, slide.height)
    fitting = []
    for placed in (outlines, moved):
        if all(frame.intersects(outline.shape) for outline in placed if outline.shape):
            fitting.append(placed)
    if len(fitting) == 2:
        raise Problem(
            f"{slide.name} begins with a margin that was not scanned, which programs may or may not count. "
            f"{path.name} fits both ways. Export the objects as a mask image instead."
        )
    return fitting[0] if fitting else outlines


def _features(content: Any, path: Path) -> Iterator[dict[str, Any]]:
    match content:
        case list(items) | {"type": "FeatureCollection", "features": items}:
            for item in items:
                yield from _features(item, path)
        case {"type": "Feature"}:
            yield content
        case {"type": _, "coordinates": _} | {"type": _, "geometries": _}:
            yield {"geometry": content}
        case _:
            raise unknown_format(path, "it is JSON, but not GeoJSON")


def _as_geojson(content: Any) -> Any:
    """The content as GeoJSON. HuBMAP has a bare list of polygons, each a list of points."""
    match content:
        case [[[int() | float(), int() | float()], *_], *_]:
            return [{"type": "Polygon", "coordinates": [points]} for points in content]
    return content


def _polygon(rings: list[Any]) -> shapely.Polygon:
    """The polygon of these rings. A stray click leaves one of one or two points, which encloses nothing."""
    shell, *holes = rings or [[]]
    return shapely.Polygon(shell, [hole for hole in holes if len(hole) > 2]) if len(shell) > 2 else NOTHING


def _geometry(geometry: dict[str, Any]) -> BaseGeometry:
    match geometry["type"].lower():
        case "polygon":
            return _polygon(geometry["coordinates"])
        case "multipolygon":
            return shapely.MultiPolygon([_polygon(rings) for rings in geometry["coordinates"]])
        case "geometrycollection":
            return shapely.GeometryCollection([_geometry(part) for part in geometry["geometries"]])
        case "point" | "multipoint" | "linestring" | "multilinestring":
            return NOTHING
    raise ValueError(f"unknown shape '{geometry['type']}'")


def _class_name(classification: str | dict[str, Any]) -> str:
    if isinstance(classification, str):
        return classification
    return str(classification.get("name") or ": ".join(classification.get("names", ())))


def _from_text(text: str) -> dict[str, Any]:
    """A classification that was saved as text, in JSON or as Python prints it, as tools with tables do."""
    return dict(json.loads(text) if re.match(r'{\s*"', text) else ast.literal_eval(text))


def geojson_outlines(content: Any, path: Path) -> list[Outline]:
    """Return the outlines in the parsed content of a GeoJSON file, at the coordinates that it states."""
    outlines = []
    for feature in _features(_as_geojson(content), path):
        if feature["geometry"] is None:
            continue
        properties = feature.get("properties") or {}
        stated = _class_name(properties.get("classification") or "")
        outline = _outline(_geometry(feature["geometry"]), stated, properties)
        if re.fullmatch(r"""(?s){\s*["'].*}""", stated):
            outline = replace(outline, label=_class_name(_from_text(stated)) or UNCLASSIFIED)
        outlines.append(replace(outline, prediction=Prediction.of(feature.get("id"))))
    return outlines


def _geojson(text: str, path: Path, slide: Slide) -> Reading:
    """Read GeoJSON. QuPath counts from the corner of the scanned part, if its reader tells it of one."""
    outlines = geojson_outlines(json.loads(text), path)
    if predicted_on := tuple(sorted(images_named_in(text))):  # A segmenter counts from that corner too.
        return Reading(outlines, predicted_on=predicted_on)
    return Reading(_placed(outlines, path, slide) if slide.pyramid.bounds_are_disputed else outlines)


def _xml(content: bytes, path: Path, slide: Slide) -> Reading:
    root = ElementTree.fromstring(content)
    if root.tag == "ASAP_Annotations":
        return Reading([outline.moved(-slide.left, -slide.top) for outline in asap_outlines(root)])
    if root.tag == "Annotations":
        return Reading(list(layer_outlines(root)))
    raise unknown_format(path, f"its root is <{root.tag}>")


def _wkt(rows: list[dict[str, str]], origin: Origin | None, path: Path, slide: Slide) -> Reading:
    outlines = []
    for row in rows:
        shape = NOTHING if re.fullmatch(STRAY_CLICK, row["wkt"]) else shapely.from_wkt(row["wkt"])
        outlines.append(_outline(shape, (row.get("term") or row.get("terms") or "").strip(), row))
    if not outlines:
        return Reading([])
    if origin is None:
        raise Problem(
            f"{path.name} does not say where its y axis starts. Add `wkt_origin: bottom` to the study file "
            "if it comes from Cytomine, or `wkt_origin: top` if it counts from the top, as most programs do."
        )
    if origin == "top":
        return Reading(_placed(outlines, path, slide), ("from the top",))
    mirroring = 1, 0, 0, -1, -slide.left, slide.pyramid.sizes[0][1] - slide.top
    return Reading(
        [replace(outline, shape=affinity.affine_transform(outline.shape, mirroring)) for outline in outlines]
    )


def _wkt_lines(text: str, origin: Origin | None, path: Path, slide: Slide) -> Reading:
    start = r"(?im)^\s*(?=(?:MULTI|POLYGON|POINT|LINESTRING|GEOMETRYCOLLECTION))"
    return _wkt([{"wkt": shape} for shape in re.split(start, text) if shape.strip()], origin, path, slide)


def _wkt_table(text: str, origin: Origin | None, path: Path, slide: Slide) -> Reading:
    csv.field_size_limit(MAX_BYTES)
    table = csv.DictReader(io.StringIO(text), delimiter=max(",;\t", key=text.partition("\n")[0].count))
    table.fieldnames = columns = [name.strip().casefold() for name in table.fieldnames or ()]
    column = next((name for name in ("wkt", "location") if name in columns), None)
    if column is None:
        raise unknown_format(path, "it has no column named WKT or location")
    if origin is None and {"term", "terms"} & set(columns):  # Only Cytomine calls a class a term.
        origin = "bottom"
    return _wkt([row | {"wkt": row[column]} for row in table if row[column]], origin, path, slide)


def _unpacked(path: Path) -> tuple[str, bytes]:
    """The ending and the content of the file, or of the one that it holds.

    At most one byte over `MAX_BYTES` is read.
    """
    ending = path.suffix.lower()
    if ending == ".zip":
        with zipfile.ZipFile(path) as archive:
            files = (entry.filename for entry in archive.infolist() if not entry.is_dir())
            names = [name for name in files if not PurePath(name).name.startswith(".")]  # macOS adds those.
            if len(names) != 1:
                raise Problem(
                    f"{path.name} holds {len(names)} files ({listed(names, most=3)}). Give one file with all "
                    "of the image's outlines, such as GeoJSON."
                )
            with archive.open(names[0]) as file:
                return PurePath(names[0]).suffix.lower(), file.read(MAX_BYTES + 1)
    if ending == ".gz":
        with gzip.open(path) as unzipped:
            return PurePath(path.stem).suffix.lower() or ".geojson", unzipped.read(MAX_BYTES + 1)
    with path.open("rb") as file:
        return ending, file.read(min(MAX_BYTES + 1, path.stat().st_size))


def _read(path: Path, slide: Slide, origin: Origin | None) -> Reading:
    ending, content = _unpacked(path)
    if not 0 < len(content) <= MAX_BYTES:
        raise Problem(
            f"{path.name} is empty or over 1 GB. Export the outlines again, without cell detections."
        )
    if ending in (".xml", ".annotations"):
        return _xml(content, path, slide)
    if ending not in (".geojson", ".json", ".wkt", ".csv"):
        raise unknown_format(path, f"it holds a '{ending}' file")
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    if ending == ".wkt":
        return _wkt_lines(text, origin, path, slide)
    return _wkt_table(text, origin, path, slide) if ending == ".csv" else _geojson(text, path, slide)


def read_drawn_outlines(path: Path, slide: Slide, wkt_origin: Origin | None) -> Reading:
    """The outlines that enclose an area. Points, lines and rulers are left out."""
    try:
        reading = _read(path, slide, wkt_origin)
    except DefusedXmlException:
        raise Problem(
            f"{path.name} declares XML entities, which are not expanded. Export it again."
        ) from None
    except UnicodeDecodeError:
        raise Problem(f"{path.name} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).") from None
    except DAMAGE as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise Problem(f"{path.name} cannot be read as outlines ({cause}). Export it again.") from None
    areas = [outline for outline in reading.outlines if outline.shape.area > 0]
    if reading.outlines and not areas:
        raise Problem(
            f"{path.name} holds only points and lines, which are not objects. Outline the objects, "
            "or leave the annotation empty in the sheet."
        )
    return replace(reading, outlines=areas)
