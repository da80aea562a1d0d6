"""The few facts of a single DICOM file that OpenSlide gives only for a whole slide."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

TAGS = (
    "SeriesInstanceUID",
    "TotalPixelMatrixColumns",
    "TotalPixelMatrixRows",
    "PhotometricInterpretation",
    "SharedFunctionalGroupsSequence",
)
PIXEL_DATA_TAG_BYTES = 12


class Header(NamedTuple):
    series: str | None = None
    """The series' identifier, which the files of one slide share."""
    size: tuple[int, int] = (0, 0)
    pixel_spacing_mm: float | None = None
    photometric: str = ""
    first_frame: bytes = b""
    """At least the start of it, if the frames are compressed."""


def read_header(path: Path) -> Header:
    """As much of the file's header as can be read. Whether the file is sound is for OpenSlide to say."""
    from pydicom import dcmread, encaps  # Most studies have no DICOM file, and start sooner without it.

    header = Header()
    with suppress(Exception), path.open("rb") as file:  # Damage can make pydicom raise almost anything.
        found = dcmread(file, stop_before_pixels=True, specific_tags=list(TAGS))
        size = found.get("TotalPixelMatrixColumns", 0), found.get("TotalPixelMatrixRows", 0)
        header = Header(found.get("SeriesInstanceUID") or None, size)
        with suppress(Exception):
            if found.file_meta.TransferSyntaxUID.is_encapsulated:
                file.read(PIXEL_DATA_TAG_BYTES)
                encaps.parse_basic_offsets(file)
                frame = next(encaps.generate_fragments(file))
                header = header._replace(photometric=found.PhotometricInterpretation, first_frame=frame)
        measures = found.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
        header = header._replace(pixel_spacing_mm=float(measures.PixelSpacing[0]))
    return header


def files_beside(path: Path) -> list[Path]:
    return sorted(other for other in path.parent.glob("*.[dD][cC][mM]") if other.is_file() and other != path)


def others_of_slide(path: Path) -> list[Path]:
    """The DICOM files in the same folder, except those that are known to belong to another slide."""
    own = read_header(path).series
    return [other for other in files_beside(path) if not own or read_header(other).series in (own, None)]
