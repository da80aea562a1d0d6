"""Telling masks from pictures of tissue by their pixels, and finding each mask's picture."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import Any, Literal

import numpy as np
import pyvips
from numpy.typing import NDArray
from scipy import ndimage

from stainshift.cohort.discovery.folders import stem
from stainshift.formats.files import PLAIN_ENDINGS
from stainshift.formats.plain import open_plain
from stainshift.formats.pyramid import READ_ERRORS

ANNOTATION_WORD = "(?:masks?|anno|annotations?|labels?|outlines?|gt|seg|ground[-_ ]?truths?)"
ROLE_WORD = f"(?:{ANNOTATION_WORD}|segmentations?|images?|img)"
OVERVIEW_PX, CLOSE_UP_PX = 1024, 256
TEXTURE_PX = 7
"""An area that varies throughout a square of this side is wider than the blurred edge of a drawn shape."""
JPEG_NOISE = 12
MOST_NOISY_SHARE = 0.1
"""JPEG may give so much of a grey mask's objects a texture."""
MOST_COLOURS = 256
Look = Literal["picture", "flat", "mask"]
"""A flat image, such as blank glass or shapes in light colours, may be either of the others."""


def _values(image: pyvips.Image) -> NDArray[Any]:
    """Return the pixels as (height, width, 1 or 3), with transparent ones as 0."""
    pixels: NDArray[Any] = image.numpy().reshape(image.height, image.width, image.bands)
    return pixels[..., :-1] * (pixels[..., -1:] > 0) if image.bands in (2, 4) else pixels


def _texture(pixels: NDArray[Any]) -> NDArray[np.bool_]:
    """Return where the pixels vary over an area, as those of tissue do, and not only along an edge."""
    corner = pixels[:-1, :-1]
    varies = ((corner != pixels[1:, :-1]) | (corner != pixels[:-1, 1:])).any(axis=2)
    if pixels.dtype == np.uint8 and pixels.max(axis=2).min() == 0:
        darkest = corner.min(axis=2)  # JPEG's noise on black, white and pure colours is no texture.
        varies &= (darkest > JPEG_NOISE) & (darkest < 255 - JPEG_NOISE)
    # JPEG gives smooth tissue some equal neighbours, so most of a square is enough.
    return np.asarray(ndimage.uniform_filter(varies.astype(np.float32), TEXTURE_PX, mode="constant") > 0.9)


def _telling_part(path: Path) -> NDArray[Any]:
    """Return a small image whole. Of a large one, return a close-up of its texture, or else an overview."""
    image = open_plain(path)
    if max(image.width, image.height) <= OVERVIEW_PX or path.suffix.lower() == ".bmp":
        return _values(image)
    overview = _values(pyvips.Image.thumbnail(str(path), OVERVIEW_PX, no_rotate=True, fail_on="error"))
    texture = _texture(overview)
    if not texture.any():
        return overview
    # Shrinking turns many small shapes into texture too.
    row, column = np.unravel_index(ndimage.distance_transform_cdt(texture).argmax(), texture.shape)
    scale = image.width / overview.shape[1]
    x, y = (max(0, round(float(centre) * scale) - CLOSE_UP_PX // 2) for centre in (column, row))
    return _values(image.crop(x, y, min(CLOSE_UP_PX, image.width - x), min(CLOSE_UP_PX, image.height - y)))


def look_of(path: Path) -> Look:
    """Return what the file's pixels say that it is. One that cannot be read counts as a picture."""
    if path.suffix.lower() not in PLAIN_ENDINGS:
        return "picture"
    try:
        pixels = _telling_part(path)
    except READ_ERRORS:
        return "picture"
    is_grey, has_black = (pixels == pixels[..., :1]).all(), not pixels.any(axis=2).all()
    noise = MOST_NOISY_SHARE * (pixels[..., 0] > JPEG_NOISE).sum() if is_grey and has_black else 0
    if _texture(pixels).sum() > noise:
        return "picture"
    if has_black or (is_grey and pixels.max() < 128):
        return "mask"
    few_colours = is_grey or len(np.unique(pixels.reshape(-1, pixels.shape[2]), axis=0)) <= MOST_COLOURS
    return "flat" if few_colours else "picture"


def bare_name(path: PurePath) -> str:
    """Return the name that an image and its annotation share, such as `7` for `img_7.tif` and `7mask.png`."""
    name = stem(path).casefold()
    bare = re.sub(f"^{ROLE_WORD}(?![a-z])[-_. ]*|(?:[-_. ]*{ROLE_WORD})+$", "", name)
    return re.sub(f"[-_. ]{ROLE_WORD}(?=[-_. ])", "", bare)


class ImagesByName:
    """Finds the images that a file is named after."""

    def __init__(self, images: Iterable[PurePath]) -> None:
        self._images: dict[str, list[PurePath]] = defaultdict(list)
        for image in images:
            self._images[bare_name(image)].append(image)

    def same(self, path: PurePath) -> list[PurePath]:
        """Return the other images with the file's name, but for a word such as `mask`."""
        return [image for image in self._images.get(bare_name(path), ()) if image != path]

    def within(self, path: PurePath) -> list[PurePath]:
        """Return the images with the longest name that starts or ends the file's. `k1` is not in `k12`."""
        name = bare_name(path)
        cuts = [cut for cut in range(1, len(name)) if not name[cut - 1 : cut + 1].isdigit()]
        parts = [name[:cut] for cut in cuts] + [name[cut:] for cut in cuts if not name[cut - 1].isalnum()]
        longest_first = sorted(parts, key=len, reverse=True)
        return next((self._images[part] for part in longest_first if part in self._images), [])


def masks_among(folder: Path, images: Sequence[PurePath], *, alone: bool = False) -> set[PurePath]:
    """Return those of these images that are masks of others among them. The paths are relative to `folder`.

    Such a mask has no texture, and is named after a picture of tissue. With `alone`, an image whose pixels
    leave no doubt is a mask by whatever name, and so every file is read.
    """
    by_name, looks = ImagesByName(images), dict[PurePath, Look]()

    def look(image: PurePath) -> Look:
        if image not in looks:
            looks[image] = look_of(folder / image)
        return looks[image]

    def is_mask(image: PurePath) -> bool:
        if alone and look(image) == "mask":
            return True
        namesakes = by_name.same(image) + by_name.within(image)
        if not namesakes or look(image) == "picture":
            return False
        if look(image) == "mask":
            return any(look(other) != "mask" for other in namesakes)
        # Blank glass may share its name, such as `0_0.png`, with a tile of another slide.
        named_so = re.search(f"{ANNOTATION_WORD}(?![a-z])", image.as_posix().casefold())
        return bool(named_so or _has_shapes(folder / image)) and any(look(o) == "picture" for o in namesakes)

    return set(filter(is_mask, images))


def _has_shapes(path: Path) -> bool:
    return bool(np.ptp(_telling_part(path), axis=(0, 1)).max() > 4 * JPEG_NOISE)
