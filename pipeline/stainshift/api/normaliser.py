"""A classical normaliser, fitted to a reference and applied as `stainshift normalise` applies it."""

from pathlib import Path
from typing import Self

import numpy as np

from stainshift.api.progress import showing_progress
from stainshift.api.slides import Pixels, Slide
from stainshift.commands.any_slide import require_ending, require_free
from stainshift.commands.normalise import output_endings
from stainshift.config.methods.classical import DEFAULT_NORMALISER
from stainshift.core.errors import Problem
from stainshift.slides.slide import View
from stainshift.store.outputs import Output
from stainshift.translation.normalised_images import Template, open_at_any_scale, require_classical

Image = Slide | str | Path | Pixels


def _view(image: Image) -> tuple[View, float | None]:
    """Return a view of the image, and the pixel size of its full resolution if that is known."""
    if isinstance(image, Slide):
        return image.view, image.view.slide.mpp
    source = Path(image).expanduser() if isinstance(image, str | Path) else np.asarray(image)
    if isinstance(source, Path) and not source.exists():
        raise Problem(f"{source} is missing.")
    slide, mpp = open_at_any_scale(source)
    return slide.at(slide.mpp), mpp


class Normaliser:
    """Brings images to one reference's colours with `reinhard`, `macenko` or `vahadane`.

    An image is an (H, W, 3) uint8 array, a file's path or a `Slide`. None needs a pixel size. Glass and
    lumens stay empty. A blank image raises a `Problem`.
    """

    def __init__(self, method: str = DEFAULT_NORMALISER) -> None:
        require_classical(method)
        self.method = method
        self._template: Template | None = None
        self._reference: Path | None = None

    @showing_progress("Fitting")
    def fit(self, reference: Image) -> Self:
        """Learn the colours of the reference, and return this normaliser."""
        slide = _view(reference)[0].slide
        self._template, self._reference = Template.of(slide, self.method), slide.path
        return self

    def _fitted(self) -> Template:
        if self._template is None:
            raise Problem("This normaliser has no reference yet. Call fit first.")
        return self._template

    @showing_progress("Normalising")
    def transform(self, image: Image) -> Pixels:
        """Return the normalised image as (H, W, 3) uint8, at its own size or that of the `Slide`."""
        return self._fitted().pixels(_view(image)[0])

    @showing_progress("Normalising")
    def write(
        self, image: Slide | str | Path, output: str | Path, *, jpeg_quality: int | None = None
    ) -> None:
        """Write an image of any size at full resolution: a small one in its format, a slide as a pyramid."""
        template, (view, mpp), file = self._fitted(), _view(image), Path(output).expanduser()
        if view.slide.path is None:
            raise Problem("An array has no format to keep. Save what transform returns.")
        if jpeg_quality is not None and not 1 <= jpeg_quality <= 100:
            raise Problem(f"jpeg_quality is {jpeg_quality}. It runs from 1 to 100.")
        require_ending(file, output_endings(view.slide.path))
        written = Output(file.parent, file.name)
        for source in (view.slide.path, self._reference):
            require_free(written, file, source if source and source.exists() else None)
        with written.writing(made_from=None):
            template.write(file, view.slide, mpp=mpp, jpeg_quality=jpeg_quality)

    def __repr__(self) -> str:
        return f"<Normaliser {self.method}, {'fitted' if self._template else 'not fitted'}>"
