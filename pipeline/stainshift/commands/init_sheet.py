"""The sheet of `stainshift init`: proposed for a folder of slides, or the user's with its gaps filled."""

import os
import stat
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePath
from typing import NamedTuple

import pandas as pd

from stainshift.cohort.discovery import layouts
from stainshift.cohort.discovery.folders import Contents
from stainshift.cohort.discovery.masks import masks_among
from stainshift.cohort.discovery.name_pattern import NamePattern
from stainshift.cohort.discovery.proposal import Proposal, propose, split_in
from stainshift.cohort.discovery.sheet_table import SheetTable
from stainshift.cohort.discovery.splitting import fill_splits
from stainshift.cohort.sheet import read_sheet
from stainshift.core.csv_files import write_csv
from stainshift.core.errors import Problem
from stainshift.core.files import write_text
from stainshift.slides.slide import NoPixelSize, Slide

SHEET = "samples.csv"
MAX_NAMED, LEFT_OUT = 20, "not-in-the-sheet"
GLAS_HINT = "\nGlaS is split by patient. --official-split gives the challenge's split, which leaks patients."
PATIENT_HINT = (
    "\nSome names show no patient. Fill those in, or delete both files and describe the names, as in "
    "--pattern '{patient}_{stain}_*'."
)


class Sheet(NamedTuple):
    path: Path
    told: str
    """What to tell the user about it."""
    is_split_proposed: bool
    """Whether no split was given, by the sheet or by the images' names."""
    left_out: str = ""
    """A list of the folder's files that are not in it."""


def unused_path(folder: Path, stem: str, ending: str) -> Path:
    """Return a path in the folder that nothing has, with a number after its stem if need be."""
    paths = (folder / f"{stem}{'' if number == 1 else f'-{number}'}{ending}" for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def _left_out(folder: Path, contents: Contents, rows: list[Proposal]) -> list[str]:
    """Return a line for each file or folder that no row uses, starting with those that could not be read."""
    used = {path for row in rows for path in (row.image, row.annotation)}
    unused = [path.as_posix() for path in contents.files if path not in used]
    passed = [path.as_posix() + "/" * (folder / path).is_dir() for path in contents.passed]
    return [f"{path.as_posix()} {why}" for path, why in contents.unreadable.items()] + sorted(unused + passed)


def _name_left_out(folder: Path, left_out: list[str]) -> str:
    if not left_out:
        return ""
    text = "\nNot in the sheet:" + "".join(f"\n  {name}" for name in left_out[:MAX_NAMED])
    if len(left_out) <= MAX_NAMED:
        return text
    listing = unused_path(folder, LEFT_OUT, ".txt")
    write_text(listing, "\n".join(left_out) + "\n")
    return f"{text}\n  and {len(left_out) - MAX_NAMED:,} more. {listing} lists them all."


def _require_pixel_size(folder: Path, row: Proposal, otherwise: float | None) -> None:
    try:
        if not row.mpp:
            Slide(folder / row.image)
    except NoPixelSize as problem:
        row.mpp = otherwise
        row.todo += [] if otherwise else [f"{problem.fault} Fill in the mpp."]
    except Problem as problem:
        row.todo.append(str(problem))


def _cell(path: PurePath | None) -> str:
    """A path that starts like a formula is written from `./`, which leaves it a path."""
    text = path.as_posix() if path else ""
    return f"./{text}" if text.startswith(tuple("'=+-@")) else text


def _propose(
    folder: Path, contents: Contents, shipped: str | None, official_split: bool, pattern: str | None
) -> list[Proposal]:
    files = contents.files
    match shipped:
        case "glas" | "mitos" | "class-folders" if pattern:
            raise Problem(f"The study {shipped} reads names in its own way. Leave out --pattern or --study.")
        case "glas":
            return layouts.glas(folder, files, official_split=official_split)
        case _ if official_split:
            raise Problem(f"--official-split is for GlaS, and {folder} does not have its layout.")
        case "mitos":
            return layouts.mitos(files)
        case "class-folders":
            masks = masks_among(folder, contents.slides)
            return layouts.class_folders([path for path in files if path not in masks])
    names = NamePattern(pattern) if pattern else None
    return propose(files, names, masks_among(folder, contents.slides, alone=True))


def _sheet(rows: list[Proposal]) -> pd.DataFrame:
    table = pd.DataFrame(
        vars(row)
        | {"image": _cell(row.image), "annotation": _cell(row.annotation), "todo": "; ".join(row.todo)}
        for row in rows
    )
    used = [column for column in ("label", "pair") if table[column].any()]
    return table[["sample", "patient", "stain", "split", "image", "annotation", "mpp", *used, "todo"]]


def proposed_sheet(
    folder: Path,
    contents: Contents,
    layout: str | None,
    *,
    mpp: float | None,
    official_split: bool,
    pattern: str | None,
) -> Sheet:
    """Write a sheet for a folder's contents. `mpp` is that of the images that state none."""
    rows = _propose(folder, contents, layout, official_split, pattern)
    if not rows:
        raise Problem(
            f"{folder} holds no slides or images{f' in the layout of {layout}' if layout else ''}.",
            *(f"{folder / path} {why}" for path, why in contents.unreadable.items()),
        )
    for row in rows:
        row.todo += [
            f"fill in the {name}" for name in ("stain", "patient", "split") if not getattr(row, name)
        ]
        _require_pixel_size(folder, row, mpp)
    write_csv(folder / SHEET, _sheet(rows))
    annotated, unclear = sum(bool(row.annotation) for row in rows), sum(bool(row.todo) for row in rows)
    told = (
        f"Wrote {folder / SHEET}: {len(rows)} images, {annotated} with annotations.\n"
        "Stains, patients and splits are proposed from the names; check them. "
        f"{unclear} rows have something in their todo column."
        + GLAS_HINT * (layout == "glas" and not official_split)
        + PATIENT_HINT * any(not row.patient for row in rows)
    )
    is_named = "{split}" in (pattern or "") or any(split_in(row.image) for row in rows)
    left_out = _name_left_out(folder, _left_out(folder, contents, rows))
    return Sheet(folder / SHEET, told, not (is_named or official_split or layout == "mitos"), left_out)


def _fill_pixel_sizes(table: SheetTable, mpp: float) -> int:
    """Fill in the mpp of the images that state none, and return their number."""
    folder, filled = table.path.parent, 0
    for row in read_sheet(folder, table.path.name, ("image",))[0]:
        with suppress(Problem):  # Checking the sheet says what is wrong with an image.
            try:
                Slide(folder / row.image, row.mpp, row.scene)
            except NoPixelSize:
                table.fill(row.where.number, "mpp", f"{mpp:g}")
                filled += 1
    return filled


def completed_sheet(path: Path, mpp: float | None) -> Sheet:
    """Fill a sheet's empty splits and pixel sizes. A workbook or a read-only sheet gets a copy with them."""
    table = SheetTable(path)
    is_split_proposed = not any(cells.get("split") for cells in table.rows.values())
    splits = fill_splits(table)
    filled = {"split": splits.total() - splits[""], "mpp": _fill_pixel_sizes(table, mpp) if mpp else 0}
    if not table.is_changed:
        return Sheet(path, "", is_split_proposed)
    cells = " and ".join(f"the {column} of {number:,} rows" for column, number in filled.items() if number)
    is_writable = path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK) and not path.is_symlink()
    if table.is_workbook or not is_writable:
        copy = unused_path(path.parent, f"{path.stem}-filled", ".csv" if table.is_workbook else path.suffix)
        write_text(copy, table.text())
        return Sheet(copy, f"Wrote {copy}, a copy of {path.name} with {cells} filled in.", is_split_proposed)
    write_text(path, table.text())
    return Sheet(path, f"Filled in {cells} of {path}.", is_split_proposed)
