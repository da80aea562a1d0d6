"""What an image's pixels and JPEG headers show of its colour space and bit depth, whatever its tags say."""

import io
from contextlib import suppress
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL.JpegImagePlugin import JpegImageFile

from stainshift.core.errors import Problem
from stainshift.formats.pyramid import READ_ERRORS, Pixels, Pyramid

YCBCR_TO_RGB = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)
NO_CHROMA = 128
"""Cb and Cr of a grey pixel."""
SAMPLED_PX = 32
HOT_PIXELS = 0.01
"""The share of pixels that may be brighter than the sensor's range."""


class JpegColours(NamedTuple):
    space: Literal["RGB", "YCbCr", ""] = ""
    sign: Literal["subsampling", "marker", "names", "tables", ""] = ""
    """What shows it. libjpeg always heeds a marker."""


def jpeg_colours(data: bytes) -> JpegColours:
    """Return the colour space that a JPEG's own header shows, if it shows any."""
    with suppress(SyntaxError, OSError, ValueError):  # A corrupt tile is reported when it is read.
        image = JpegImageFile(io.BytesIO(data))
        names, across, down, tables = zip(*image.layer, strict=True)
        if len(set(across)) > 1 or len(set(down)) > 1:
            return JpegColours("YCbCr", "subsampling")
        if "jfif" in image.info or image.info.get("adobe_transform") == 1:
            return JpegColours("YCbCr", "marker")
        if image.info.get("adobe_transform") == 0:
            return JpegColours("RGB", "marker")
        if bytes(names) == b"RGB":
            return JpegColours("RGB", "names")
        if names == (1, 2, 3) and tables[0] != tables[1] == tables[2]:  # Chroma is quantised more coarsely.
            return JpegColours("YCbCr", "tables")
    return JpegColours()


def from_ycbcr(
    codes: NDArray[Any], black: Any = (0, NO_CHROMA, NO_CHROMA), white: Any = (255, 255, 255)
) -> Pixels:
    """Return RGB from YCbCr, as sections 20 and 21 of TIFF 6 define it. A missing tile stays white."""
    rgb = ((codes - np.asarray(black)) / np.subtract(white, black) * (255, 127, 127)) @ YCBCR_TO_RGB
    rgb[(codes == 255).all(axis=2)] = 255
    return np.rint(rgb).clip(0, 255).astype(np.uint8)


def sample_of(pyramid: Pyramid, level: int, grid: int = 5) -> Pixels:
    """Return (N, 3) pixels from a grid of windows, without the white or black of what was not scanned."""
    width, height = (min(SAMPLED_PX, px) for px in pyramid.sizes[level])
    places = (np.arange(grid) + 0.5) / grid
    xs, ys = ((places * px).astype(int) for px in np.subtract(pyramid.sizes[level], (width, height)))
    windows = [np.empty((0, 3), np.uint8)]
    for y, x in product(np.unique(ys).tolist(), np.unique(xs).tolist()):
        with suppress(*READ_ERRORS):  # A corrupt tile is reported where it is needed.
            windows.append(pyramid.region(level, x, y, width, height).reshape(-1, 3))
    pixels = np.concatenate(windows)
    return pixels[(pixels.min(axis=1) < 255) & (pixels.max(axis=1) > 0)]


def _brightest(sample: Pixels) -> NDArray[np.float64]:
    """Return the colour of the pixels whose first channel is highest, which are glass if there is any."""
    return np.median(sample[sample[:, 0] >= np.quantile(sample[:, 0], 0.95)], axis=0)


def shows_glass(sample: Pixels) -> bool:
    """Whether (N, 3) pixels include bright glass, which they cannot in a mistaken colour space."""
    return bool(len(sample) and _brightest(sample).min() > NO_CHROMA + 60)


def has_false_colours(sample: Pixels) -> bool:
    """Whether (N, 3) pixels are YCbCr that was taken for RGB, or RGB that was taken for YCbCr.

    In the first case, green and blue stay near their middle while red varies, and glass is salmon. In the
    second, glass is a pure magenta that no stain has.
    """
    if not len(sample):
        return False
    brightest, spread = _brightest(sample), sample.std(axis=0)
    chroma = np.abs(brightest[1:] - NO_CHROMA).max()
    salmon = (chroma <= 25 and spread[1:].max() < spread[0] / 2) or (chroma <= 6 and brightest[0] > 200)
    red, green, blue = sample.T
    magenta = (red >= 250) & (blue >= 250) & (green < 160)
    return bool(salmon or magenta.mean() > 0.03)


def used_bits(pyramid: Pyramid) -> int:
    """Return how many bits the image's brightest pixels need, apart from a few hot ones."""
    sample = sample_of(pyramid, len(pyramid.sizes) - 1, grid=12)
    brightest = int(np.quantile(sample.max(axis=1), 1 - HOT_PIXELS)) if len(sample) else 255
    return pyramid.bits - 8 + (brightest - 1).bit_length()  # The top of 14 bits has been rounded up to 64.


def wrong_colour_space(name: str) -> Problem:
    return Problem(
        f"{name} is not in the colour space that it states: its RGB and YCbCr are mixed up, which gives "
        "false colours. Use the scanner's own file, or convert that again with another program."
    )
