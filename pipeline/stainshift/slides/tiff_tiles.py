"""Reading a region from the tiles or strips of one page of a TIFF."""

import os
from functools import lru_cache
from typing import Any

import numpy as np
import simplejpeg
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC

CACHED_PX = 2048**2
HOLDS_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
"""The JPEG segment which says that the channels are not YCbCr. A TIFF says that in a tag instead."""


def is_colour_jpeg(page: tifffile.TiffPage) -> bool:
    colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and page.shaped[-1] == 3
    return colour and page.compression == COMPRESSION.JPEG and page.bitspersample == 8


class TiffTiles:
    def __init__(self, page: tifffile.TiffPage) -> None:
        self.page = page
        self.height, self.width = page.tilelength or page.rowsperstrip, page.tilewidth or page.imagewidth
        self.down, self.across = -(-page.imagelength // self.height), -(-page.imagewidth // self.width)
        self.tile = lru_cache(max(4, CACHED_PX // (self.height * self.width)))(self._decoded)

    def _decoded(self, index: int) -> NDArray[Any]:
        page, file = self.page, self.page.parent.filehandle
        data = os.pread(file.fileno(), page.databytecounts[index], page.dataoffsets[index])  # Thread-safe.
        if is_colour_jpeg(page):  # tifffile's own decoder passes over corrupt data in silence.
            colours = HOLDS_RGB if page.photometric == PHOTOMETRIC.RGB else b""
            tables = (page.jpegtables or b"")[2:-2]
            return simplejpeg.decode_jpeg(data[:2] + colours + tables + data[2:], strict=True)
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
                    if page.databytecounts[index]:
                        part = self.tile(index)[
                            max(0, y - top) : y + height - top, max(0, x - left) : x + width - left
                        ]
                        rows, columns, samples = part.shape
                        canvas[max(0, top - y) :, max(0, left - x) :, plane:][:rows, :columns, :samples] = (
                            part
                        )
        return canvas
