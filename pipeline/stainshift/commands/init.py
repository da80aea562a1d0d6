"""`stainshift init`: a study file and a sample sheet for a folder of slides."""

import json
import os
import re
from collections import Counter
from itertools import count
from pathlib import Path, PurePath

import pandas as pd

from stainshift import BUNDLED
from stainshift.cohort.discovery import layouts
from stainshift.cohort.discovery.folders import Contents, walk
from stainshift.cohort.discovery.masks import masks_among
from stainshift.cohort.discovery.name_pattern import NamePattern
from stainshift.cohort.discovery.proposal import Proposal, propose
from stainshift.cohort.discovery.splitting import fill_in_splits
from stainshift.commands.archive_images import is_models_output
from stainshift.config.presets import Preset
from stainshift.config.study_file import read_yaml
from stainshift.core.csv_files import write_csv
from stainshift.core.errors import Problem
from stainshift.core.files import read_text, write_text
from stainshift.launch.usable_gpus import survey_gpus
from stainshift.slides.slide import NoPixelSize, Slide

STUDY, SHEET = "study.yaml", "samples.csv"
MAX_NAMED, LEFT_OUT = 20, "not-in-the-sheet{}.txt"
PAPER_MPP = 0.5
OFFICIAL_SPLIT = """
# The official split has most of its test patients in training too, so its scores are too high.
allow_patient_overlap: true
"""
GLAS_HINT = "\nGlaS is split by patient. --official-split gives the challenge's split, which leaks patients."
PATIENT_HINT = (
    "\nSome names show no patient. Fill those in and run init again with --split, or delete both files and "
    "describe the names, as in --pattern '{patient}_{stain}_*'."
)
TEMPLATE = """\
# Paths are relative to this file. `stainshift check {study}` tests it, and `stainshift run {study}` runs it.
samples: {sheet}

# The stain that the others are translated to and from. It needs annotations in the train split.
source: {source}

# The working resolution in micrometres per pixel. Use 0.5, or 3 for glomeruli with preset cpu.
mpp: {mpp:g}

# paper: the papers' networks and schedules, for a cluster. gpu: those networks, for hours on one GPU.
# cpu: small networks. smoke: a few steps, to try things out.
preset: paper

# A segmenter that works on any stain. `check` fetches its encoder, 88 MB, once.
{segmenters}segmenters: [{{name: dino, encoder: facebook/dinov2-small}}]

# Optional keys override the preset:
# targets: [CD34, CD68]
# methods: [cyclegan-instance, restainnet]
# tasks: [mds1, paired, segmentation, classification]
# classes: [Glomerulus]
# region_classes: [Annotated region]
# ignore_classes: [Artifact]
# other_classes: background
# unet: {{seeds: 3}}
# report: {{structure: glomeruli}}
"""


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
    names = (LEFT_OUT.format("" if number == 1 else f"-{number}") for number in count(1))
    listing = next(folder / name for name in names if not os.path.lexists(folder / name))
    write_text(listing, "\n".join(left_out) + "\n")
    return f"{text}\n  and {len(left_out) - MAX_NAMED:,} more. {listing} lists them all."


def _pixel_size(folder: Path, row: Proposal, otherwise: float | None) -> float:
    try:
        return row.mpp or Slide(folder / row.image).mpp
    except NoPixelSize as problem:
        if otherwise:
            row.mpp = otherwise
            return otherwise
        row.todo.append(f"{problem.fault} Fill in the mpp.")
    except Problem as problem:
        row.todo.append(str(problem))
    return 0


def _cell(path: PurePath | None) -> str:
    """A path that starts like a formula is written from `./`, which leaves it a path."""
    text = path.as_posix() if path else ""
    return f"./{text}" if text.startswith(tuple("'=+-@")) else text


def _shipped(name: str) -> str:
    files = {path.stem: path for path in sorted((BUNDLED / "workflow" / "studies").glob("*.yaml"))}
    if name not in files:
        raise Problem(f"No study named '{name}' is shipped. There are: {', '.join(files)}.")
    return read_text(files[name])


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


def write_study(
    folder: Path,
    shipped: str | None,
    *,
    preset: Preset | None = None,
    mpp: float | None = None,
    official_split: bool = False,
    pattern: str | None = None,
) -> str:
    """Write both files, and return what to tell the user. `mpp` is that of the images that state none."""
    if not folder.is_dir():
        raise Problem(f"{folder} is not a folder. Name the one that holds your slides.")
    if taken := [name for name in (STUDY, SHEET) if os.path.lexists(folder / name)]:
        raise Problem(
            f"{folder / taken[0]} exists, and nothing was written. Move it away to start anew, "
            "or add --split to have its empty splits filled in."
        )
    contents = walk(folder, skip=lambda path: is_models_output(path, folder))
    shipped = shipped or (None if pattern else layouts.recognise(contents.files))
    gpus = survey_gpus()
    preset = preset or ("gpu" if gpus.usable and not shipped else "paper")
    text = shipped and _shipped(shipped) + OFFICIAL_SPLIT * official_split
    rows = _propose(folder, contents, shipped, official_split, pattern)
    if not rows:
        raise Problem(
            f"{folder} holds no slides or images{f' in the layout of {shipped}' if shipped else ''}.",
            *(f"{folder / path} {why}" for path, why in contents.unreadable.items()),
        )
    stains = Counter[str]()
    for row in rows:
        row.todo += [
            f"fill in the {name}" for name in ("stain", "patient", "split") if not getattr(row, name)
        ]
        stains[row.stain] += bool(row.stain) * (1 + len(rows) * bool(row.annotation))
    working_mpp = max(PAPER_MPP, *(round(_pixel_size(folder, row, mpp), 1) for row in rows))
    source = stains.most_common(1)[0][0]
    quoted = json.dumps(source) if source else "  # Fill this in."
    write_csv(folder / SHEET, _sheet(rows))
    commented = "# " if preset == "smoke" else ""
    text = text or TEMPLATE.format(
        segmenters=commented, study=STUDY, sheet=SHEET, source=quoted, mpp=working_mpp
    )
    write_text(folder / STUDY, re.sub("(?m)^preset: paper$", f"preset: {preset}", text))
    annotated, unclear = sum(bool(row.annotation) for row in rows), sum(bool(row.todo) for row in rows)
    return (
        f"Wrote {folder / SHEET} and {folder / STUDY}: {len(rows)} images, {annotated} with annotations.\n"
        f"The preset is {preset}. "
        "Stains, patients and splits are proposed from the names; check them. "
        f"{unclear} rows have something in their todo column."
        + "".join(f"\nWarning: {fault}" for fault in gpus.faults)
        + GLAS_HINT * (shipped == "glas" and not official_split)
        + PATIENT_HINT * any(not row.patient for row in rows)
        + _name_left_out(folder, _left_out(folder, contents, rows))
    )


def propose_split(folder: Path) -> str:
    """For the sheet of the study in this folder."""
    named = read_yaml(folder / STUDY).get("samples") if (folder / STUDY).is_file() else None
    sheet = folder / str(named or SHEET)
    if not sheet.is_file():
        raise Problem(f"{sheet} is missing. Run init without --split first, and fill in the patients.")
    return fill_in_splits(sheet)
