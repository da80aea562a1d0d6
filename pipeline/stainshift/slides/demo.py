"""Writing the phantom cohort as a lab would have it: pyramidal TIFFs, GeoJSON outlines and a sheet."""

import json
from pathlib import Path

import numpy as np
import shapely
import tifffile
from PIL import Image

from stainshift.slides.formats import Pixels
from stainshift.slides.phantom import MPP, SECOND_MPP, STAINS, Patient, Section, rescanned
from stainshift.study.base import Problem, digest, seed_from, slug
from stainshift.study.config import PhantomSettings
from stainshift.study.files import replacing, write_text
from stainshift.study.fingerprints import code_fingerprint

TILE_PX = 256


def write_pyramid(path: Path, rgb: Pixels, mpp: float) -> None:
    with replacing(path) as partial, tifffile.TiffWriter(partial) as tiff:
        for level in range(3):
            tiff.write(
                np.asarray(Image.fromarray(rgb).reduce(2**level)),
                tile=(TILE_PX, TILE_PX),
                photometric="rgb",
                compression="zlib",
                subfiletype=int(level > 0),
                resolution=(1e4 / mpp / 2**level,) * 2,
                resolutionunit="centimeter",
                metadata=None,
            )


def _geojson(glomeruli: list[shapely.Polygon]) -> str:
    properties = {"objectType": "annotation", "classification": {"name": "Glomerulus"}}
    features = [
        {"type": "Feature", "geometry": shapely.geometry.mapping(outline), "properties": properties}
        for outline in glomeruli
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def draw_cohort(sheet: Path, settings: PhantomSettings) -> None:
    """Draw the slides beside the sheet, unless they are there already."""
    folder = sheet.parent
    marker = folder / ".phantom"
    key = digest(settings.model_dump(), code_fingerprint("slides.demo"))
    if sheet.exists() and not marker.exists():
        raise Problem(
            f"{sheet} is not the phantom's sheet and would be overwritten. Remove the key `phantom`."
        )
    if sheet.exists() and marker.read_text() == key:
        return
    write_text(marker, "")
    lines = ["image\tannotation\tstain\tpatient\tsplit\tpair"]
    for split in ("train", "val", "test"):
        for number in range(1, getattr(settings, split) + 1):
            patient = Patient.draw(np.random.default_rng(seed_from(settings.seed, split, number)))
            for stain in list(STAINS)[: settings.stains]:
                rng = np.random.default_rng(seed_from(settings.seed, split, number, stain))
                section = Section(patient, settings.size_px, rng)
                name = slug(f"phantom-{split}{number}", stain)
                rgb, paired = section.stained(stain), settings.second_scanner and stain == "PAS"
                write_pyramid(folder / f"{name}.tif", rgb, MPP)
                write_text(folder / f"{name}.geojson", _geojson(section.glomeruli))
                cells = f"{split}{number}\t{split}\t{name if paired else ''}"
                lines.append(f"{name}.tif\t{name}.geojson\t{stain}\t{cells}")
                if paired:
                    write_pyramid(folder / f"{name}-B.tif", rescanned(rgb, rng), SECOND_MPP)
                    lines.append(f"{name}-B.tif\t\t{stain} scanner B\t{cells}")
    write_text(sheet, "\n".join(lines) + "\n")
    write_text(marker, key)
