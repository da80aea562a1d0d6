"""Which files make up a slide, and which formats are not read."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from stainshift.core.errors import Problem

BY_QUPATH = "Convert it to OME-TIFF, with QuPath's File > Export images or with Bio-Formats' bfconvert."
BY_VIEWER = "Export it as SVS or pyramidal TIFF with the scanner's own software."
FOREIGN_FORMATS = {
    ".vsi": ("an Olympus VSI, which itself holds only a preview", BY_QUPATH),
    ".zarr": ("an OME-Zarr", "Convert it to OME-TIFF, with QuPath's File > Export images or raw2ometiff."),
    ".lif": ("a Leica LIF", BY_QUPATH),
    ".nd2": ("a Nikon ND2", BY_QUPATH),
    ".oir": ("an Olympus OIR", BY_QUPATH),
    ".zvi": ("a Zeiss ZVI", BY_QUPATH),
    ".jp2": ("a bare JPEG 2000 file", BY_QUPATH),
    ".ndpis": ("a Hamamatsu list of scans", "Name the brightfield .ndpi file that it lists."),
    ".isyntax": ("a Philips iSyntax", BY_VIEWER),
    ".i2syntax": ("a Philips iSyntax", BY_VIEWER),
    ".kfb": ("a KFBio slide", BY_VIEWER),
    ".sdpc": ("a Sqray slide", BY_VIEWER),
    ".mdsx": ("a Motic slide", BY_VIEWER),
}
PLAIN_ENDINGS = {".tif", ".tiff", ".btf", ".tf2", ".tf8", ".png", ".jpg", ".jpeg", ".bmp", ".webp"}
"""The endings of files that may hold a picture or a mask."""
SLIDE_ENDINGS = {
    *(".svs", ".ndpi", ".mrxs", ".scn", ".vms", ".vmu", ".bif", ".svslide", ".czi", ".dcm", ".qptiff"),
    *(".avs", ".ims", ".lsm", ".oib", ".oif", ".mds", ".tmap", ".j2k", ".jxl", ".heic", ".avif", ".n5"),
    *FOREIGN_FORMATS,
}
"""The endings of scanners' formats. Opening a slide of one that is not read says how to convert it."""
OUTLINE_ENDINGS = {".geojson", ".json", ".xml", ".annotations", ".wkt", ".csv", ".gz", ".zip"}
DICOM_TAGS = (
    *("SeriesInstanceUID", "PhotometricInterpretation", "SharedFunctionalGroupsSequence"),
    *("TotalPixelMatrixColumns", "TotalPixelMatrixRows", "Columns", "Rows"),
)
PIXEL_DATA_TAG_BYTES = 12


class DicomHeader(NamedTuple):
    """The few facts of a single DICOM file that OpenSlide gives only for a whole slide."""

    series: str | None = None
    """The series' identifier, which the files of one slide share."""
    size: tuple[int, int] = (0, 0)
    tile: tuple[int, int] = (1, 1)
    pixel_spacing_mm: float | None = None
    photometric: str = ""
    first_frame: bytes = b""
    """At least the start of it, if the frames are compressed."""


def dicom_header(path: Path) -> DicomHeader:
    """Return as much of the file's header as can be read. OpenSlide says whether the file is sound."""
    from pydicom import dcmread, encaps  # Most studies have no DICOM file, and start sooner without it.

    header = DicomHeader()
    with suppress(Exception), path.open("rb") as file:  # Damage can make pydicom raise almost anything.
        found = dcmread(file, stop_before_pixels=True, specific_tags=[*DICOM_TAGS])
        size = found.get("TotalPixelMatrixColumns", 0), found.get("TotalPixelMatrixRows", 0)
        tile = found.get("Columns", 1), found.get("Rows", 1)
        header = DicomHeader(found.get("SeriesInstanceUID") or None, size, tile)
        with suppress(Exception):
            if found.file_meta.TransferSyntaxUID.is_encapsulated:
                file.read(PIXEL_DATA_TAG_BYTES)
                encaps.parse_basic_offsets(file)
                frame = next(encaps.generate_fragments(file))
                header = header._replace(photometric=found.PhotometricInterpretation, first_frame=frame)
        measures = found.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
        header = header._replace(pixel_spacing_mm=float(measures.PixelSpacing[0]))
    return header


def is_image(path: PurePath) -> bool:
    return path.suffix.lower() in PLAIN_ENDINGS or path.suffix.lower() in SLIDE_ENDINGS


def require_known_format(path: Path) -> None:
    """Refuse a format that is not read, a folder, and a MIRAX file without its data."""
    if path.suffix.lower() in FOREIGN_FORMATS:
        name, way_out = FOREIGN_FORMATS[path.suffix.lower()]
        raise Problem(f"{path.name} is {name}. stainshift does not read that format. {way_out}")
    if path.is_dir():
        raise Problem(f"{path.name} is a folder. Name a file: for a DICOM slide, any one of its files.")
    if path.suffix.lower() == ".mrxs" and not (path.with_suffix("") / "Slidedat.ini").is_file():
        raise Problem(f"{path.name} lacks its data folder '{path.stem}'. Copy that folder beside it.")


def possible_files(path: Path) -> list[Path]:
    """Return the file and, for formats that spread a slide over several, those that may belong with it."""
    companions: Iterable[Path]
    match path.suffix.lower():
        case ".mrxs":
            companions = path.with_suffix("").glob("*.[dDiI][aAnN][tTiI]")
        case ".dcm":
            companions = path.parent.glob("*.[dD][cC][mM]")
        case ".vms" | ".vmu":
            lines = os.fsdecode(path.read_bytes()).splitlines()
            named = {line.partition("=")[2].strip() for line in lines}
            companions = (part for part in path.parent.iterdir() if part.name in named)
        case _:
            return [path]
    return [path, *sorted(part for part in companions if part.is_file() and part != path)]


def files_of_slide(path: Path) -> list[Path]:
    """Return the files of this slide alone. Only their contents tell the DICOM slides of one folder apart."""
    files = possible_files(path)
    if path.suffix.lower() == ".dcm" and (series := dicom_header(path).series):
        return [file for file in files if dicom_header(file).series in (series, None)]
    return files
