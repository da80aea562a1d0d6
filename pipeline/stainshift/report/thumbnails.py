"""Each image's thumbnail with its tissue mask and outlines, for spotting a misread file."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageColor
from scipy import ndimage

from stainshift.core.labels import IGNORED
from stainshift.report.figures.style import PREDICTION, load_picture, outline_colours
from stainshift.report.results import Results


@dataclass(frozen=True)
class Thumbnail:
    sample: str
    picture: Image.Image


def draw_rim(pixels: np.ndarray, mask: np.ndarray, colour: str) -> None:
    """Outline a mask on RGB or RGBA pixels, with a black line inside so that it shows on any stain."""
    for depth_px, ink in ((3, "black"), (2, colour)):
        rim = mask & ndimage.maximum_filter(~mask, 2 * depth_px + 1)
        pixels[rim] = ImageColor.getcolor(ink, "RGBA"[: pixels.shape[2]])


def thumbnails(results: Results) -> Iterator[Thumbnail]:
    for row in results.pictures[results.pictures["kind"] == "thumbnail"].to_dict("records"):
        rgb, overlay = load_picture(results, row["file"]).copy(), load_picture(results, row["overlay"])
        labels, tissue = overlay[..., 0], overlay[..., 1] > 0
        diagonals = np.indices(tissue.shape).sum(axis=0) % 8 == 0
        rgb[~tissue & diagonals] = ImageColor.getrgb(PREDICTION)
        rgb[labels == IGNORED] //= 2
        draw_rim(rgb, tissue, PREDICTION)
        for number in reversed(range(1, results.study.unet.outputs)):
            draw_rim(rgb, labels == number, outline_colours(number)[0])
        yield Thumbnail(row["sample"], Image.fromarray(rgb))
