"""Writing the phantom cohort as a lab would have it: pyramidal TIFFs, GeoJSON outlines and a sheet."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from stainshift.config.study import PhantomSettings
from stainshift.core.files import write_text
from stainshift.core.hashing import seed_from, slug
from stainshift.formats.pyramid import Pixels
from stainshift.slides.annotations.tracing import joined, traced
from stainshift.slides.synthetic.phantom import MPP, SECOND_MPP, STAINS, Patient, Section, rescanned
from stainshift.slides.writing import CLASS_COLOURS, Compression, feature, write_features, write_pyramid

TILE_PX = 256
HEADER = "image\tannotation\tstain\tpatient\tsplit\tpair"
COMPRESSION = Compression(deflate_level=6)


def _write(path: Path, rgb: Pixels, mpp: float) -> None:
    height, width, _ = rgb.shape
    corners = product(range(0, height, TILE_PX), range(0, width, TILE_PX))
    tiles = (rgb[y : y + TILE_PX, x : x + TILE_PX] for y, x in corners)
    # A slide's bytes enter keys and seeds, and those of an OME-TIFF name the version of its writer.
    write_pyramid(
        path, tiles, tile_px=TILE_PX, width=width, height=height, mpp=mpp, ome=False, compression=COMPRESSION
    )


def _features(section: Section, *, tubules: bool) -> list[dict[str, Any]]:
    features = [feature(shape, "Glomerulus", CLASS_COLOURS[0]) for shape in section.glomeruli]
    if tubules:
        pieces = [piece for _, piece in traced(section.in_tubules.astype(np.int64), 0, 0)]
        features += [feature(shape, "Tubule", CLASS_COLOURS[1]) for shape in joined(pieces)]
    return features


def draw(sheet: Path, settings: PhantomSettings) -> None:
    """Write the slides and their outlines beside the sheet, and then the sheet."""
    folder, lines = sheet.parent, [HEADER]
    for split in ("train", "val", "test"):
        for number in range(1, getattr(settings, split) + 1):
            patient = Patient.draw(np.random.default_rng(seed_from(settings.seed, split, number)))
            for stain in list(STAINS)[: settings.stains]:
                rng = np.random.default_rng(seed_from(settings.seed, split, number, stain))
                section = Section(patient, settings.size_px, rng)
                name = slug(f"phantom-{split}{number}", stain)
                rgb, paired = section.stained(stain), settings.second_scanner and stain == "PAS"
                _write(folder / f"{name}.tif", rgb, MPP)
                write_features(folder / f"{name}.geojson", _features(section, tubules=settings.tubules))
                cells = f"{split}{number}\t{split}\t{name if paired else ''}"
                lines.append(f"{name}.tif\t{name}.geojson\t{stain}\t{cells}")
                if paired:
                    _write(folder / f"{name}-B.tif", rescanned(rgb, rng), SECOND_MPP)
                    lines.append(f"{name}-B.tif\t\t{stain} scanner B\t{cells}")
    write_text(sheet, "\n".join(lines) + "\n")
