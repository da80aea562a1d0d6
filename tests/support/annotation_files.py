"""Annotation files that may have more than one reading, and a study that checks them."""

import json

import numpy as np
import shapely
import tifffile

from lab import Lab
from pictures import save, tissue
from stainshift.launch.check import check

CORTEX, FIRST, SECOND = (10, 10, 190, 140), (20, 20, 60, 50), (100, 80, 130, 100)
IN_FIRST = 30, 30, 40, 40
BOTH = 2, 1800
"""The number and area of the objects `FIRST` and `SECOND`."""


def painted(*boxes, background=0, dtype=np.uint8):
    """Each box is followed by its value."""
    pixels = np.full((150, 200), background, dtype)
    for (left, top, right, bottom), value in boxes:
        pixels[top:bottom, left:right] = value
    return pixels


def mask(*boxes, ending="png", **options):
    return lambda stem: save(stem.with_suffix(f".{ending}"), painted(*boxes, **options))


def tiff(pixels, **options):
    def write(stem):
        tifffile.imwrite(stem.with_suffix(".tif"), pixels, **options)
        return stem.with_suffix(".tif")

    return write


def text(ending, content):
    def write(stem):
        stem.with_suffix(ending).write_text(content, "utf-8")
        return stem.with_suffix(ending)

    return write


def geojson(*boxes):
    """Each box is followed by its class, or by its properties."""
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(shapely.box(*box)),
            "properties": {"classification": {"name": own}} if isinstance(own, str) else own,
        }
        for box, own in boxes
    ]
    return text(".geojson", json.dumps(features))


def _corners(box, tag):
    return "".join(f'<{tag} X="{x}" Y="{y}"/>' for x, y in shapely.box(*box).exterior.coords)


def asap(*boxes):
    """Each box is followed by its group and its name."""
    outlines = "".join(
        f'<Annotation Name="{name}" Type="Polygon" PartOfGroup="{group}">'
        f"<Coordinates>{_corners(box, 'Coordinate')}</Coordinates></Annotation>"
        for box, group, name in boxes
    )
    return text(".xml", f"<ASAP_Annotations><Annotations>{outlines}</Annotations></ASAP_Annotations>")


def unnamed_layers(*layers):
    """Each layer is the name of its attribute, and then its boxes."""
    content = ""
    for number, (attribute, *boxes) in enumerate(layers, start=1):
        regions = "".join(
            f'<Region Type="0" Text=""><Vertices>{_corners(box, "Vertex")}</Vertices></Region>'
            for box in boxes
        )
        content += (
            f'<Annotation Id="{number}" Name=""><Attributes><Attribute Name="{attribute}" Value=""/></Attributes>'
            f"<Regions>{regions}</Regions></Annotation>"
        )
    return text(".xml", f"<Annotations>{content}</Annotations>")


WKT_LINES = text(".wkt", f"{shapely.box(*FIRST).wkt}\n{shapely.box(*SECOND).wkt}\n")
WKT_TABLE = text(".csv", f'id,WKT\n1,"{shapely.box(*FIRST).wkt}"\n2,"{shapely.box(*SECOND).wkt}"\n')
PLANES = np.stack([painted((CORTEX, 255)), painted((FIRST, 255), (SECOND, 255))])


def checked(folder, *writers, **keys):
    """What `check` finds in a study with a PAS image for each of these annotations."""
    lab = Lab(folder).write(mpp=1, **keys)
    rows = []
    for number, write in enumerate([*writers, None]):
        image = save(folder / f"image{number}.png", tissue(150, 200, seed=number))
        cells = {"image": image.name, "patient": f"p{number}", "split": "train", "mpp": 1}
        annotation = write(folder / f"labels{number}").name if write else ""
        rows.append(cells | {"annotation": annotation, "stain": "PAS" if write else "IHC"})
    lab.rows = rows
    return check(lab.file)
