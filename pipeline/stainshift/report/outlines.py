"""Drawing outlines into pictures.

The stored pictures depend on this module, so it imports nothing else of the report.
"""

import numpy as np
from PIL import ImageColor
from scipy import ndimage

from stainshift.core.labels import IGNORED

TRUTH, PREDICTION = "#FFE800", "#00E5FF"
HATCHES = 50


def outline_colours(number: int) -> tuple[str, str]:
    """Of a class's annotated and predicted outlines: a warm colour and a cool one."""
    pairs = (TRUTH, PREDICTION), ("#FF7A00", "#00FF85"), ("#FF4FA3", "#5C7CFF"), ("#FFFFFF", "#B46BFF")
    return pairs[(number - 1) % len(pairs)]


def draw_rim(pixels: np.ndarray, mask: np.ndarray, colour: str) -> None:
    """Outline a mask on RGB or RGBA pixels, with a black line inside so that it shows on any stain."""
    for depth_px, ink in ((3, "black"), (2, colour)):
        rim = mask & ndimage.maximum_filter(~mask, 2 * depth_px + 1)
        pixels[rim] = ImageColor.getcolor(ink, "RGBA"[: pixels.shape[2]])


def outlined(rgb: np.ndarray, labels: np.ndarray | None, tissue: np.ndarray) -> np.ndarray:
    """With the glass hatched, what is not scored darkened, and a rim around each object."""
    rgb, (height, width) = rgb.copy(), tissue.shape
    diagonals = np.add.outer(np.arange(height), np.arange(width)) % max(8, width // HATCHES) == 0
    rgb[~tissue & diagonals] = ImageColor.getrgb(PREDICTION)
    draw_rim(rgb, tissue, PREDICTION)
    if labels is not None:
        rgb[labels == IGNORED] //= 2
        for number in sorted(set(np.unique(labels).tolist()) - {0, IGNORED}, reverse=True):
            draw_rim(rgb, labels == number, outline_colours(number)[0])
    return rgb
