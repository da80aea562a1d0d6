"""The page's pictures of whole images: with the annotations as they were read, or with a model's objects."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

from stainshift.core.files import replacing
from stainshift.core.labels import IGNORED
from stainshift.core.object_marks import FALSE, FOUND, MISSED, UNCHECKED
from stainshift.report.answer import Answer
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.figures.style import scale_length
from stainshift.report.outlines import PREDICTION, TRUTH, draw_rim, outlined
from stainshift.report.results import Results
from stainshift.report.slide_scores import SlideScore, StoredMarks
from stainshift.report.slider import data_uri

COLOURS = {UNCHECKED: PREDICTION, FOUND: PREDICTION, MISSED: TRUTH, FALSE: "#FF2A00"}
"""In the order of drawing. They differ in brightness too, for readers who are colour-blind."""
THUMBNAIL_PX, EXAMPLE_PX = 480, 600
MANY_THUMBNAILS, SMALLER_PX = 300, 200
"""With more than so many, each is made smaller, so that the page stays light."""
EXAMPLE_OBJECTS, LEAST_EXAMPLE_PX = 16, 400
"""The width of the first screen's picture, in typical objects and at least in stored pixels."""
EXAMPLE_ASPECT = 0.6
BESIDE = "beside.png"
"""The page tells by this file whether it has its folder."""


class Shown(NamedTuple):
    uri: str
    size: tuple[int, int]
    width_um: float
    large: str = ""
    """The path, from the page, of a file that is shown in its place when it is enlarged."""
    plain: str = ""
    """The same without any outlines."""

    @property
    def scale(self) -> tuple[float, float]:
        """The length of its scale bar, in µm and as a share of its width."""
        return scale_length(1, self.width_um)


def _resized(labels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(Image.fromarray(labels).resize(size, Image.Resampling.NEAREST))


def with_objects(picture: Image.Image, marks: np.ndarray, ignored: np.ndarray) -> Image.Image:
    """Return the picture with a rim around each object, and darkened where it is not scored."""
    rgb, marks = np.array(picture), _resized(marks, picture.size)
    if ignored.any():
        rgb[_resized(ignored, picture.size)] //= 2
    for bit, colour in COLOURS.items():
        if (objects := marks & bit > 0).any():
            draw_rim(rgb, objects, colour)
    return Image.fromarray(rgb)


def _busiest(marks: np.ndarray) -> tuple[int, int, int, int]:
    """Return the box with most object pixels of any kind, at a size in which objects are easy to see."""
    (height, width), objects = marks.shape, marks > 0
    areas = np.bincount(ndimage.label(objects)[0].ravel())[1:]
    typical_px = np.sqrt((areas**2).sum() / areas.sum()) if len(areas) else width
    across = int(min(width, max(LEAST_EXAMPLE_PX, EXAMPLE_OBJECTS * typical_px)))
    down = min(height, round(EXAMPLE_ASPECT * across))
    sums = np.pad(objects.cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32), ((1, 0), (1, 0)))
    within = sums[down:, across:] - sums[:-down, across:] - sums[down:, :-across] + sums[:-down, :-across]
    best = np.argwhere(within == within.max())
    top, left = map(int, best[len(best) // 2])
    return left, top, left + across, top + down


class SlidePictures:
    """Makes the small pictures that the page holds, and writes the large ones that lie beside it."""

    def __init__(self, results: Results) -> None:
        self._results, self._folder, self._written = results, results.files.report_pictures, 0
        self._rows = {row["sample"]: row for row in results.pictures.of_kind("thumbnail").to_dict("records")}
        self.beside = self._save(BESIDE, Image.new("1", (1, 1)))

    def _save(self, name: str, picture: Image.Image) -> str:
        with replacing(self._folder / name) as partial:
            picture.save(partial, quality=88, subsampling=0)
        return f"{self._folder.name}/{name}"

    def _stored(self, row: dict[Any, Any], column: str) -> str:
        return f"{self._results.files.pictures.name}/{row[column]}" if pd.notna(row.get(column)) else ""

    def _width_um(self, name: str) -> float:
        sample = self._results.cohort.samples[name]
        return sample.width * sample.mpp

    def _shown(self, name: str, picture: Image.Image, large: str) -> Shown:
        if len(self._rows) > MANY_THUMBNAILS:
            picture.thumbnail((SMALLER_PX, SMALLER_PX))
        plain = self._stored(self._rows[name], "plain")
        return Shown(data_uri(picture), picture.size, self._width_um(name), large, plain)

    @cached_property
    def as_read(self) -> dict[str, Shown]:
        """By sample, its picture with the tissue mask and the annotations."""
        shown, load = {}, self._results.pictures.load
        for name, row in self._rows.items():
            overlay = load(row["overlay"])
            picture = Image.fromarray(outlined(load(row["file"]), overlay[..., 0], overlay[..., 1] > 0))
            shown[name] = self._shown(name, picture, self._stored(row, "large"))
        return shown

    def has_objects(self, slide: SlideScore) -> bool:
        return slide.marks is not None and bool(self._stored(self._rows.get(slide.sample, {}), "plain"))

    def _layers(self, name: str, marks: StoredMarks | None) -> tuple[Image.Image, np.ndarray, np.ndarray]:
        """Return a slide's plain picture, its objects and where it is not scored, each at its own size."""
        assert marks is not None
        row, load = self._rows[name], self._results.pictures.load
        with np.load(self._results.files.found / marks.file) as arrays:
            objects = arrays[str(marks.image)]
        return Image.fromarray(load(row["plain"])), objects, load(row["overlay"])[..., 0] == IGNORED

    def of(self, slide: SlideScore) -> Shown | None:
        """Return the picture with the model's objects or, if the results hold none, that `as_read`."""
        if not self.has_objects(slide):
            return self.as_read.get(slide.sample)
        picture, *layers = self._layers(slide.sample, slide.marks)
        self._written += 1
        large = self._save(f"slide-{self._written}.jpg", with_objects(picture, *layers))
        picture.thumbnail((THUMBNAIL_PX, THUMBNAIL_PX))
        return self._shown(slide.sample, with_objects(picture, *layers), large)

    def example(self, answer: Answer) -> tuple[Shown, str, SlideScore | None] | None:
        """Return the picture beside an answer, its caption, and the slide of which it is a part."""
        if answer.example:
            picture = Image.fromarray(self._results.pictures.load(answer.example.file))
            shown = Shown(data_uri(picture), picture.size, picture.width * answer.example.mpp)
            return shown, answer.example.caption, None
        if not (slides := list(filter(self.has_objects, answer.main_slides))):
            return None
        slide = slides[(len(slides) - 1) // 2]
        picture, marks, ignored = self._layers(slide.sample, slide.marks)
        marks, ignored = _resized(marks, picture.size), _resized(ignored, picture.size)
        left, top, right, bottom = box = _busiest(marks)
        size = EXAMPLE_PX, max(1, round(EXAMPLE_PX * (bottom - top) / (right - left)))
        part = picture.resize(size, Image.Resampling.BICUBIC, box)
        part = with_objects(part, marks[top:bottom, left:right], ignored[top:bottom, left:right])
        width_um = self._width_um(slide.sample) * (right - left) / picture.width
        which = "median" if len(slides) > 1 else "only"
        caption = f"From the {which} {SPLIT_NAMES[slide.split]} image, {slide.sample} ({slide.score})."
        return Shown(data_uri(part), size, width_um), caption, slide
