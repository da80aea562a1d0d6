"""What a sheet's pixel sizes and annotations say, before any resolution is chosen."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from stainshift.cohort.sheet import Row
from stainshift.config.annotations import Classes, folded
from stainshift.config.patches import COARSER_REFUSED
from stainshift.core.errors import Problem
from stainshift.slides.annotations.annotation import Annotation, read_annotation
from stainshift.slides.annotations.masks import SeveralValues
from stainshift.slides.slide import Slide

USUAL_MPP = 0.5
"""That of a scan at 20×, and of the papers."""


@dataclass
class Survey:
    """Files that cannot be read are left out here. Checking them says what is wrong."""

    rows: Sequence[Row]
    classes: tuple[str, ...]
    """The classes that the user has named as the objects."""
    all_values_are_objects: bool = False
    """Whether the masks have several values, all of which are then taken as objects."""
    pixel_sizes: list[float] = field(default_factory=list)
    objects: Counter[str] = field(default_factory=Counter)
    """The training objects of each stain."""
    objects_um2: float = 0

    @property
    def stains(self) -> list[str]:
        """The stains, by their training objects and then by their images. The first is the source."""
        images = Counter(row.stain for row in self.rows if row.stain)
        annotated = Counter(row.stain for row in self.rows if row.annotation)
        return sorted(images, key=lambda name: (-self.objects[name], -annotated[name], -images[name], name))

    @property
    def labelled(self) -> list[str]:
        """The stains that have training objects, in the order of `stains`."""
        return [stain for stain in self.stains if self.objects[stain]]

    @property
    def object_um(self) -> float | None:
        """The diameter of a disc as large as the mean training object."""
        count = self.objects.total()
        return 2 * math.sqrt(self.objects_um2 / count / math.pi) if count else None

    @property
    def finest_mpp(self) -> float:
        """The finest useful resolution: that of most images, unless the coarsest would be refused at it."""
        sizes = self.pixel_sizes or [USUAL_MPP]
        return max(median(sizes), max(sizes) / math.floor(COARSER_REFUSED))


def _read(folder: Path, survey: Survey) -> Survey:
    classes = Classes(
        foreground=tuple(sorted(map(folded, survey.classes))) or None,
        all_values_are_objects=survey.all_values_are_objects,
    )
    mask_values: dict[str, set[str]] = defaultdict(set)
    for row in survey.rows:
        try:
            slide = Slide(folder / row.image, row.mpp, row.scene)
            survey.pixel_sizes.append(slide.mpp)
            if not row.annotation:
                continue
            reading = read_annotation(folder / row.annotation, slide, classes)
            annotation = Annotation.select(reading.outlines, classes, slide)
        except SeveralValues:
            if not survey.classes:
                raise
            continue
        except (Problem, OSError):
            continue
        mask_values[row.stain].update(filter(None, [reading.mask_value]))
        if len(mask_values[row.stain]) > 1 and not survey.classes:
            raise SeveralValues
        if row.split == "train":
            survey.objects[row.stain] += len(annotation.object_centres())
            survey.objects_um2 += annotation.area_px() * slide.mpp**2
    return survey


def surveyed(folder: Path, rows: Sequence[Row], classes: tuple[str, ...]) -> Survey:
    """Return the survey of these rows. Only training annotations count, so no choice rests on a test."""
    with suppress(SeveralValues):
        return _read(folder, Survey(rows, classes))
    return _read(folder, Survey(rows, classes, all_values_are_objects=True))
