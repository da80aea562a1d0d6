"""Finding the images that `segment` and `translate` are given, and the name of each one's output."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stainshift.cohort.discovery.folders import walk
from stainshift.cohort.discovery.masks import masks_among
from stainshift.cohort.sheet import read_sheet
from stainshift.commands.archive_format_1 import archive_output
from stainshift.config.annotations import folded
from stainshift.core.errors import Problem
from stainshift.core.wording import listed

SHEET_ENDINGS = ".csv", ".tsv", ".txt", ".xlsx"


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


def is_one_image(inputs: Sequence[Path]) -> bool:
    return len(inputs) == 1 and not inputs[0].is_dir() and inputs[0].suffix.lower() not in SHEET_ENDINGS


def _name(path: Path) -> str:
    return path.with_suffix("").as_posix().removesuffix(".ome")


def _is_translation(path: Path, folder: Path, output: Path) -> bool:
    """Return whether stainshift wrote this file into the output folder, or from a slide in `folder`."""
    if path.suffix != ".tif":
        return False
    file, output = path.resolve(), output.resolve()
    written = archive_output(output if file.is_relative_to(output) else file.parent, file)
    image = written.record.details.get("image")
    of_folder = image and (file.parent / image["path"]).resolve().is_relative_to(folder.resolve())
    return bool(of_folder or file.is_relative_to(output)) and not written.is_users(file)


def _in_folder(folder: Path, output: Path) -> Iterator[Image]:
    contents = walk(folder, skip=lambda path: _is_translation(path, folder, output))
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
            yield Image(row.sample, sheet.parent / row.image, row.mpp, row.scene, sheet)


def find_images(inputs: Sequence[Path], output: Path, *, scene: int | None, stain: str | None) -> list[Image]:
    """Return the images in these files, folders and sheets. A sheet's scenes come before `scene`."""
    images: list[Image] = []
    for path in inputs:
        if path.suffix.lower() in SHEET_ENDINGS:
            images += _in_sheet(path, stain)
        elif stain:
            raise Problem(f"--stain chooses among the rows of a sheet, and {path} is none.")
        elif path.is_dir() and path.suffix.lower() != ".zarr":
            images += _in_folder(path, output)
        else:
            images.append(Image(_name(Path(path.name)), path))
    by_name = defaultdict(list)
    for image in dict.fromkeys(images):
        if Path(image.name).is_absolute() or ".." in Path(image.name).parts:
            raise Problem(f"The sample name '{image.name}' cannot name a file in {output}. Change it.")
        by_name[folded(image.name)].append(image._replace(scene=image.scene or scene))
    if twins := next((namesakes for namesakes in by_name.values() if len(namesakes) > 1), None):
        raise Problem(
            f"{twins[0].path} and {twins[1].path} would both be written as '{twins[0].name}'. Give a sheet "
            "with a sample column, or only one of them."
        )
    if not by_name:
        raise Problem(f"There is no image{f' of {stain}' * bool(stain)} in {', '.join(map(str, inputs))}.")
    return [image for (image,) in by_name.values()]
