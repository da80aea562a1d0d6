"""Finding the images that a command is given, and the name of each one's output."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from stainshift.cohort.discovery.folders import walk
from stainshift.cohort.discovery.masks import masks_among
from stainshift.cohort.fingerprints import fingerprint
from stainshift.cohort.samples import File
from stainshift.cohort.sheet import UNKNOWN_PATIENT, Cells, read_sheet
from stainshift.commands.archive_format_1 import archive_output
from stainshift.config.annotations import folded
from stainshift.core.errors import Problem
from stainshift.core.records import Frozen
from stainshift.core.wording import listed
from stainshift.formats.files import PLAIN_ENDINGS, is_image
from stainshift.store.models import StoredModel
from stainshift.store.outputs import Output

SHEET_ENDINGS = ".csv", ".tsv", ".txt", ".xlsx"
Endings = Callable[[Path], tuple[str, ...]]
"""Gives the endings that an image's output may have. It gets the first, unless the user names the file."""


class Image(NamedTuple):
    name: str
    """The name of its output, without the ending."""
    path: Path
    mpp: float | None = None
    """The pixel size that overrides the file's."""
    scene: int | None = None
    sheet: Path | None = None
    """The sheet that lists it, if any."""
    problem: str | None = None
    """Why it cannot even be opened."""
    patient: str = UNKNOWN_PATIENT
    stain: str = ""
    other_cells: Cells = ()
    ending: str = ""
    """That of its output."""


class Origin(Frozen):
    """Where an output's image lay, as its record keeps it. Paths start from the output's folder."""

    image: File
    scene: int | None
    sheet: str | None

    @classmethod
    def recorded(cls, output: Output) -> Self | None:
        return cls(**origin) if (origin := output.record.details.get("origin")) else None

    @classmethod
    def of(cls, image: Image, output: Output) -> Self:
        def from_output(path: Path) -> str:
            return os.path.relpath(path.resolve(), output.folder.resolve())

        if image.problem or not image.path.exists():
            raise Problem(image.problem or f"{image.path} is missing.")
        path, earlier = from_output(image.path), cls.recorded(output)
        known = earlier.image if earlier and earlier.image.path == path else None
        file = fingerprint(Path(), str(image.path), known).model_copy(update={"path": path})
        return cls(image=file, scene=image.scene, sheet=from_output(image.sheet) if image.sheet else None)

    @property
    def content(self) -> str:
        return self.image.scene_hash(self.scene)

    def is_sample_of(self, earlier: Self, image: Image) -> bool:
        """Return whether this image has replaced the earlier one, and does not just have the same name."""
        before, now = Path(earlier.image.path), Path(self.image.path)
        if (before, earlier.scene) == (now, self.scene):
            return True
        named_after_both = before != now and before.stem == now.stem and now.name.startswith(f"{image.name}.")
        return self.sheet is not None and self.sheet == earlier.sheet and not named_after_both


def is_one_image(inputs: Sequence[Path]) -> bool:
    return len(inputs) == 1 and not inputs[0].is_dir() and inputs[0].suffix.lower() not in SHEET_ENDINGS


def _name(path: Path) -> str:
    return path.with_suffix("").as_posix().removesuffix(".ome")


def is_models_output(path: Path, folder: Path) -> bool:
    """Return whether this is an uncorrected prediction, or a recoloured copy of an image in `folder`."""
    file = path.resolve()
    output = archive_output(file.parent, file)
    origin = Origin.recorded(output)
    of_folder = origin and (file.parent / origin.image.path).resolve().is_relative_to(folder.resolve())
    return file.is_file() and bool(of_folder or not is_image(file)) and not output.is_users(file)


def _in_folder(folder: Path, output: Path, endings: Endings) -> Iterator[Image]:
    def is_output(path: Path) -> bool:
        if path.suffix.lower() not in PLAIN_ENDINGS:
            return False
        file, holder = path.resolve(), output.resolve()
        in_output = file.is_relative_to(holder) and path.name.endswith(endings(path))
        return (
            not archive_output(holder, file).is_users(file) if in_output else is_models_output(path, folder)
        )

    contents = walk(folder, skip=is_output)
    masks = masks_among(folder, contents.slides)
    for what, paths in (("earlier outputs or further links", contents.passed), ("masks", sorted(masks))):
        if paths:
            print(f"Left out of {folder}, as {what}: {listed(list(map(str, paths)))}.", file=sys.stderr)
    yield from (Image(_name(Path(path)), folder / path) for path in contents.slides if path not in masks)
    for path, problem in contents.unreadable.items():
        yield Image(path.as_posix(), folder / path, problem=f"{path} {problem}")


def _in_sheet(sheet: Path, stain: str | None) -> Iterator[Image]:
    rows, problems = read_sheet(
        sheet.parent, sheet.name, required=("image", "stain") if stain else ("image",)
    )
    if problems:
        raise Problem(*problems)
    for row in rows:
        if stain is None or folded(row.stain) == folded(stain):
            image = Image(row.sample, sheet.parent / row.image, row.mpp, row.scene, sheet)
            yield image._replace(patient=row.patient, stain=row.stain, other_cells=row.other_cells)


def find_images(
    inputs: Sequence[Path], output: Path, endings: Endings, *, scene: int | None, stain: str | None
) -> list[Image]:
    """Return the images in these files, folders and sheets. A sheet's scenes come before `scene`."""
    images: list[Image] = []
    for path in inputs:
        if path.suffix.lower() in SHEET_ENDINGS:
            images += _in_sheet(path, stain)
        elif StoredModel(path).card_file.is_file():
            raise Problem(
                f"{path} is a model, and stands among the images. If a `*` matches several models, write "
                "out the one that you want: the report names the current one."
            )
        elif stain:
            raise Problem(f"--stain chooses among the rows of a sheet, and {path} is none.")
        elif path.is_dir() and path.suffix.lower() != ".zarr":
            images += _in_folder(path, output, endings)
        else:
            images.append(Image(_name(Path(path.name)), path))
    by_name = defaultdict(list)
    for image in dict.fromkeys(images):
        if Path(image.name).is_absolute() or ".." in Path(image.name).parts:
            raise Problem(f"The sample name '{image.name}' cannot name a file in {output}. Change it.")
        ending = endings(image.path)[0]
        by_name[folded(image.name + ending)].append(image._replace(scene=image.scene or scene, ending=ending))
    if twins := next((namesakes for namesakes in by_name.values() if len(namesakes) > 1), None):
        raise Problem(
            f"{twins[0].path} and {twins[1].path} would both be written as '{twins[0].name}'. Give a sheet "
            "with a sample column, or only one of them."
        )
    if not by_name:
        raise Problem(f"There is no image{f' of {stain}' * bool(stain)} in {', '.join(map(str, inputs))}.")
    return [image for (image,) in by_name.values()]
