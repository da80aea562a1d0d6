"""A sample: a row of the sheet together with what its files were found to hold."""

import math

from stainshift.cohort.sheet import Cells, Split
from stainshift.config.annotations import Role
from stainshift.core.hashing import digest
from stainshift.core.records import Frozen


class File(Frozen):
    """An input file as it was when the study was planned."""

    path: str
    fingerprint: str
    """SHA-256 of the content. Keys hold this and never the path or the date."""
    stat: str = ""
    """Size and dates. While they stay the same, the content is not hashed again."""

    def scene_hash(self, scene: int | None) -> str:
        """Return the hash by which an output names the image that it is of, whatever the file is called."""
        return digest(self.fingerprint, scene)


class GivenImage(Frozen):
    """An image's translation by another tool."""

    file: File
    mpp: float
    """At which it covers its original."""
    row_mpp: float | None = None
    """The µm from row to row, if resizing has made that differ from the columns' `mpp`."""
    resembles: bool


class Facts(Frozen):
    """What opening an image and its annotation shows. Lengths are in full-resolution pixels."""

    width: int
    height: int
    mpp: float
    mean_rgb: tuple[float, float, float]
    tissue_fraction: float
    pixels: str = ""
    """A hash that stays the same when an image is saved again without loss, or given another pixel size."""
    sketch: str = ""
    """The image's mean brightness on a small grid, in base 64."""
    image_reading: str = ""
    """Names each fix by which the image's pixels or mask differ from what `EXTRACTION_VERSION` stands for."""
    has_empty_space: bool = False
    """Whether it shows glass or a lumen, which a classical normaliser then keeps empty."""
    objects: int | None = None
    annotated_px: float | None = None
    by_class: tuple[tuple[int, float], ...] = ()
    """With several classes, those two for each."""
    checked_px: float | None = None
    """The area that counts, if the user has corrected or checked only that much of a segmenter's outlines."""
    predicted_on: tuple[str, ...] = ()
    """If the annotation began as a segmenter's outlines, the hashes of the slides on which it found them."""
    taken_as_objects: tuple[str, ...] = ()
    """The classes of those outlines that count as the objects, although the study does not name them."""
    roles: dict[str, Role] = {}
    """What the study makes of each class that the annotation file states, as keys hold it."""
    annotation_reading: str = ""
    """Names each way in which the outlines differ from what `EXTRACTION_VERSION` stands for."""
    classes: dict[str, Role] = {}
    """The role of each class by the name that messages give it."""
    inside_objects: tuple[str, ...] = ()
    """The unnamed classes with an outline in an object, which may be a part of it or a hole."""
    mask_value: str | None = None
    """The value that was taken for the mask's objects without the study's saying so."""
    notes: tuple[str, ...] = ()


class Sample(Facts):
    sample: str
    patient: str
    stain: str
    split: Split
    image: File
    annotation: File | None
    scene: int | None = None
    label: str | None = None
    pair: str | None = None
    fold: int | None = None
    """The fold in which it is tested."""
    unannotated: tuple[int, ...] = ()
    """The classes, from 1, that were not marked on it completely."""
    given: dict[str, dict[str, GivenImage]] = {}
    """By method, and then by the stain that it has been translated into."""
    other_cells: Cells = ()
    """The sheet's other columns, if the study has tables of outlines to carry them."""

    @property
    def class_counts(self) -> tuple[tuple[int, float], ...]:
        """The objects and annotated pixels of each class, or of the only one."""
        return self.by_class or ((self.objects or 0, self.annotated_px or 0),)

    @property
    def is_patch(self) -> bool:
        """Whether it is only there to be classified. A sheet may have very many of those."""
        return self.label is not None and self.annotation is None

    @property
    def group(self) -> str:
        """No patient or image may be in two of these."""
        return f"fold {self.fold}" if self.fold else self.split

    @property
    def tissue_um2(self) -> float:
        return self.tissue_fraction * self.width * self.height * self.mpp**2

    @property
    def labelled_um2(self) -> float:
        """The tissue from which labelled patches are drawn. Of a corrected slide, that may be little."""
        checked_um2 = math.inf if self.checked_px is None else self.checked_px * self.mpp**2
        return min(self.tissue_um2, checked_um2)

    @property
    def area_um2(self) -> float:
        return self.width * self.height * self.mpp**2

    @property
    def glass_um2(self) -> float:
        return (1 - self.tissue_fraction) * self.width * self.height * self.mpp**2

    def given_content(self, method: str, stain: str) -> tuple[str, float] | None:
        image = self.given.get(method, {}).get(stain)
        return (image.file.fingerprint, image.mpp) if image else None

    def content(self, *, labelled: bool) -> tuple[str, float, str]:
        """What a key holds of this sample. Sorting by it gives an order that no renaming changes."""
        labels = ""
        if labelled and self.annotation:
            reading = self.annotation_reading + "".join(f", without {number}" for number in self.unannotated)
            labels = digest(self.annotation.fingerprint + reading, self.roles)
        return self.image.fingerprint + self.image_reading, self.mpp, labels
