"""A slide at one resolution."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stainshift.core.errors import Problem
from stainshift.slides import slide as reader

Pixels = NDArray[np.uint8]


class Slide:
    """An image at `mpp` µm per pixel. Pixels are read when they are asked for."""

    def __init__(self, view: reader.View, scene: int | None = None) -> None:
        self.view, self.scene = view, scene
        self.width, self.height, self.mpp = view.width, view.height, view.mpp

    def read(self, x: int = 0, y: int = 0, width: int | None = None, height: int | None = None) -> Pixels:
        """(height, width, 3) RGB, by default up to the edges. Beyond them, the image is mirrored."""
        window = reader.Window(
            x, y, self.width - x if width is None else width, self.height - y if height is None else height
        )
        if min(window.width, window.height) < 1:
            raise Problem(f"The area to read is empty. The slide has {self.width} × {self.height} pixels.")
        return np.array(self.view.read(window))

    def __repr__(self) -> str:
        return f"<Slide {self.view.slide.name}: {self.width} × {self.height} px of {self.mpp:g} µm>"


def open_slide(
    image: str | Path | Pixels,
    mpp: float | None = None,
    *,
    image_mpp: float | None = None,
    scene: int | None = None,
) -> Slide:
    """Open a file or an (H, W, 3) uint8 array at `mpp` µm per pixel, by default at its full resolution.

    `image_mpp` is the image's own pixel size, for one that states none or a wrong one.
    """
    if any(size is not None and not size > 0 for size in (mpp, image_mpp)):
        raise Problem("A pixel size must be above zero.")
    source = image if isinstance(image, np.ndarray) else Path(image).expanduser()
    if isinstance(source, Path) and not source.exists():
        raise Problem(f"{source} is missing.")
    try:
        slide = reader.Slide(source, image_mpp, scene)
    except reader.NoPixelSize as problem:
        raise Problem(f"{problem.fault} Give its µm per pixel as image_mpp to open_slide.") from None
    return Slide(slide.at(mpp or slide.mpp), scene)
