"""Reading a region from the tiles or strips of one page of a TIFF."""

import os
from functools import lru_cache
from typing import Any

import numpy as np
import simplejpeg
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC

from stainshift.formats.colours import JpegColours, from_ycbcr, jpeg_colours

CACHED_PX = 2048**2
HOLDS_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
"""The JPEG segment which says that the channels are not YCbCr. A TIFF says that in a tag instead."""
JFIF = b"JFIF\0"
STORED_AS_GIVEN = {
    *(COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS),
    *(COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.ZSTD, COMPRESSION.LZMA),
}
"""Compressions that know nothing of colours, whereas an image codec gives RGB by itself."""
FULL_RANGE = (0, 1, 255, 1, 128, 1, 255, 1, 128, 1, 255, 1)


def is_colour_jpeg(page: tifffile.TiffPage) -> bool:
    colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and page.shaped[-1] == 3
    return colour and page.compression == COMPRESSION.JPEG and page.bitspersample == 8


def is_raw_ycbcr(page: tifffile.TiffPage) -> bool:
    return page.photometric == PHOTOMETRIC.YCBCR and page.compression in STORED_AS_GIVEN


def _stored(page: tifffile.TiffPage, index: int) -> bytes:
    file = page.parent.filehandle
    return os.pread(file.fileno(), page.databytecounts[index], page.dataoffsets[index])  # Thread-safe.


def _as_jpeg(page: tifffile.TiffPage, data: bytes, colours: bytes = b"") -> bytes:
    return data[:2] + colours + (page.jpegtables or b"")[2:-2] + data[2:]


def sign_of_wrong_tag(page: tifffile.TiffPage) -> str:
    """Return what shows that a page's JPEG data is not in the colour space of its tag, or an empty string."""
    if not is_colour_jpeg(page):
        return ""
    data = _stored(page, next((index for index, count in enumerate(page.databytecounts) if count), 0))
    found = JpegColours("YCbCr", "marker") if data[6:11] == JFIF else jpeg_colours(_as_jpeg(page, data))
    return found.sign if (found.space == "RGB") != (page.photometric == PHOTOMETRIC.RGB) else ""


class TiffTiles:
    def __init__(self, page: tifffile.TiffPage) -> None:
        self.page = page
        says_rgb, sign = page.photometric == PHOTOMETRIC.RGB, sign_of_wrong_tag(page)
        self.holds_rgb = says_rgb and not sign
        is_converted = is_raw_ycbcr(page) or (says_rgb and sign in ("subsampling", "tables"))
        self.fixes = {"ycbcr"} if is_converted else set()
        """See `Pyramid.fixes`. A marker needs none, since libjpeg heeds it."""
        self.height, self.width = page.tilelength or page.rowsperstrip, page.tilewidth or page.imagewidth
        self.down, self.across = -(-page.imagelength // self.height), -(-page.imagewidth // self.width)
        self.tile = lru_cache(max(4, CACHED_PX // (self.height * self.width)))(self._decoded)

    def _decoded(self, index: int) -> NDArray[Any]:
        page, data = self.page, _stored(self.page, index)
        if is_colour_jpeg(page):  # tifffile's own decoder passes over corrupt data in silence.
            colours = HOLDS_RGB if self.holds_rgb else b""
            return simplejpeg.decode_jpeg(_as_jpeg(page, data, colours), strict=True)
        tile = page.decode(data, index, jpegtables=page.jpegtables)[0]
        assert tile is not None
        return tile[0]

    def region(self, x: int, y: int, width: int, height: int) -> NDArray[Any]:
        """(height, width, samples), white where a tile is missing."""
        page = self.page
        assert page.dtype is not None
        canvas = np.full((height, width, page.samplesperpixel), np.iinfo(page.dtype).max, page.dtype)
        for plane in range(page.shaped[0]):
            for top in range(y - y % self.height, y + height, self.height):
                for left in range(x - x % self.width, x + width, self.width):
                    index = (plane * self.down + top // self.height) * self.across + left // self.width
                    if not page.databytecounts[index]:
                        continue
                    tile_rows = slice(max(0, y - top), y + height - top)
                    tile_columns = slice(max(0, x - left), x + width - left)
                    part = self.tile(index)[tile_rows, tile_columns]
                    rows, columns, samples = part.shape
                    row, column = max(0, top - y), max(0, left - x)
                    canvas[row : row + rows, column : column + columns, plane : plane + samples] = part
        if not is_raw_ycbcr(page):
            return canvas
        fractions = np.reshape(page.tags.valueof("ReferenceBlackWhite", FULL_RANGE), (3, 2, 2))
        return from_ycbcr(canvas, *(fractions[..., 0] / fractions[..., 1]).T)
