"""Opening the outputs of `segment` and `translate`, also where their records are of format 1.

Those lie in `.done/`, and hold neither a hash nor the image's. So the file itself has to show that nobody has
changed it, and which slide it is of.
"""

import json
import math
from functools import partial
from pathlib import Path
from typing import Any

import shapely

from stainshift.config.patches import TissueSettings
from stainshift.core.files import sha256
from stainshift.slides.slide import Slide
from stainshift.slides.tissue.mask import find_tissue, overview
from stainshift.store.format_1 import listed_hashes
from stainshift.store.outputs import Output, Record

DONE = ".done"
AREA = "Area µm^2"


def archive_output(folder: Path, file: Path) -> Output:
    """Return the output that is one image's file, at any depth in an output folder."""
    done = folder / DONE / f"{file.relative_to(folder)}.json"
    return Output(file.parent, file.name, partial(_record, file, done))


def tables_output(folder: Path) -> Output:
    return Output(folder, "tables", partial(listed_hashes, [folder / DONE / "tables.sha256"]))


def is_of_slide(file: Path, details: dict[str, Any], slide: Slide) -> bool:
    """Return whether the file fits the slide: outlines by the tissue's area, a translation by its size."""
    if details["tables"]:
        tissue_mm2 = find_tissue(overview(slide), TissueSettings()).area_um2(slide) / 1e6
        return math.isclose(details["tables"]["slides"][0]["tissue_mm2"], tissue_mm2, rel_tol=1e-6)
    translated = Slide(file)
    view = slide.at(translated.mpp)
    return (view.width, view.height) == (translated.width, translated.height)


def _record(file: Path, done: Path) -> Record:
    if not (done.is_file() and file.is_file()):
        return Record()
    tables = json.loads(done.read_bytes())["found"]
    if tables:
        is_unchanged = _are_as_written(file.read_bytes(), tables)
    else:
        with file.open("rb") as tiff:
            is_unchanged = b"\0stainshift\0" in tiff.read(1024)
    return Record(files={file.name: [sha256(file)] if is_unchanged else []}, details={"tables": tables})


def _are_as_written(geojson: bytes, tables: dict[str, Any]) -> bool:
    """Return whether the outlines are laid out as stainshift does it, and are those that the tables list."""
    try:
        content = json.loads(geojson)
        features, rows = content["features"], tables["objects"]
        shapes = [shapely.geometry.shape(feature["geometry"]) for feature in features]
        um2_per_px = sum(row["area_um2"] for row in rows) / (sum(shape.area for shape in shapes) or 1)
        return (json.dumps(content).encode(), content["tables"]) == (geojson, tables) and all(
            feature["properties"].keys() == {"objectType", "classification", "measurements"}
            and feature["properties"]["classification"]["name"] == row["class"]
            and feature["properties"]["measurements"] == {AREA: row["area_um2"]}
            and (round(shape.centroid.x), round(shape.centroid.y)) == (row["x"], row["y"])
            and math.isclose(shape.area * um2_per_px, row["area_um2"], abs_tol=0.2)
            for feature, shape, row in zip(features, shapes, rows, strict=True)
        )
    except (ValueError, LookupError, TypeError, AttributeError, shapely.errors.ShapelyError):
        return False
