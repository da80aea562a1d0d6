"""DICOM slides through OpenSlide, which misplaces padded levels and believes a mistaken colour space."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stainshift.formats.colours import from_ycbcr, jpeg_colours, sample_of, shows_glass, wrong_colour_space
from stainshift.formats.files import DicomHeader, dicom_header, files_of_slide
from stainshift.formats.levels import Level, downsamples
from stainshift.formats.vendor import VendorPyramid

JPEG_2000_START, CODING_STYLE = b"\xff\x4f\xff\x51", b"\xff\x52"


def _mistaken_space(header: DicomHeader) -> str:
    """Return the colour space of a file's frames if OpenSlide takes them for the other, else an empty string.

    It converts JPEG frames only if the file says YBR, and JPEG 2000 frames only if they say so themselves.
    """
    frame, says_ybr = header.first_frame, header.photometric.startswith("YBR")
    if frame.startswith(JPEG_2000_START):
        has_transform = any(frame.partition(CODING_STYLE)[2][6:7])
        return "YCbCr" if says_ybr and not has_transform else ""
    space = jpeg_colours(frame).space
    return space if (space == "YCbCr") != says_ybr else ""


class DicomPyramid(VendorPyramid):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        by_size = {header.size: header for header in map(dicom_header, files_of_slide(path))}
        headers = {size: by_size.get(size, DicomHeader()) for size in self.sizes}
        self.downsamples = downsamples(
            [Level(size, header.tile, header.pixel_spacing_mm) for size, header in headers.items()]
        )
        for level, space in enumerate(map(_mistaken_space, headers.values())):
            if space and not shows_glass(sample_of(self, level)):  # If glass looks right, the frames mislead.
                if space == "RGB":
                    raise wrong_colour_space(path.name)
                self.fixes[level] = {"ycbcr"}

    def rgba(self, level: int, x: int, y: int, width: int, height: int) -> NDArray[np.uint8]:
        pixels = super().rgba(level, x, y, width, height)
        is_ycbcr = "ycbcr" in self.fixes[level]
        return np.dstack([from_ycbcr(pixels[..., :3]), pixels[..., 3]]) if is_ycbcr else pixels
