"""`stainshift init`: a study file and a sample sheet for a folder of slides."""

import json
import os
import re
from collections import Counter
from pathlib import Path, PurePath

import pandas as pd

from stainshift.slides.slide import NoPixelSize, Slide
from stainshift.steps.cards import visible_cards
from stainshift.steps.launch import BUNDLED
from stainshift.study import layouts
from stainshift.study.base import Problem
from stainshift.study.files import read_text, write_text
from stainshift.study.presets import Preset
from stainshift.study.proposal import Proposal, propose
from stainshift.study.tidy import write_csv

STUDY, SHEET = "study.yaml", "samples.csv"
OWN_FOLDERS = {"results", "work", "models"}
PAPER_MPP = 0.5
OFFICIAL_SPLIT = """
# The official split has most of its test patients in training too, so its scores are too high.
allow_patient_overlap: true
"""
GLAS_HINT = "\nGlaS is split by patient. --official-split gives the challenge's split, which leaks patients."
TEMPLATE = """\
# Paths are relative to this file. `stainshift check {study}` tests it, and `stainshift run {study}` runs it.
samples: {sheet}

# The stain that the others are translated to and from. It needs annotations in the train split.
source: {source}

# The working resolution in micrometres per pixel. The first paper's is 0.5; preset cpu suits 3 for glomeruli.
mpp: {mpp:g}

# paper: the papers' networks and schedules, for a cluster. gpu: those networks, for hours on one card.
# cpu: small networks. smoke: a few steps, to try things out.
preset: paper

# Optional keys override the preset:
# targets: [CD34, CD68]
# methods: [cyclegan-instance, restainnet]
# tasks: [mds1, paired, segmentation, classification]
# classes: [Glomerulus]
# region_classes: [Annotated region]
# ignore_classes: [Artifact]
# unet: {{seeds: 3}}
"""


def _files(folder: Path) -> list[PurePath]:
    found = []
    for parent, folders, names in os.walk(folder):
        data = {Path(name).stem for name in names if name.lower().endswith(".mrxs")}
        folders[:] = [name for name in folders if name not in OWN_FOLDERS | data and name[0] != "."]
        found += [PurePath(parent, name).relative_to(folder) for name in names if name[0] != "."]
    return found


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
    folder: Path, files: list[PurePath], shipped: str | None, official_split: bool
) -> list[Proposal]:
    match shipped:
        case "glas":
            return layouts.glas(folder, files, official_split=official_split)
        case _ if official_split:
            raise Problem(f"--official-split is for GlaS, and {folder} does not have its layout.")
        case "mitos":
            return layouts.mitos(files)
        case "class-folders":
            return layouts.class_folders(files)
    return propose(files)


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
) -> str:
    """Write both files, and return what to tell the user. `mpp` is that of the images that state none."""
    if not folder.is_dir():
        raise Problem(f"{folder} is not a folder. Name the one that holds your slides.")
    if taken := [name for name in (STUDY, SHEET) if os.path.lexists(folder / name)]:
        raise Problem(f"{folder / taken[0]} exists, and nothing was written. Move it away to start anew.")
    files = _files(folder)
    shipped = shipped or layouts.recognise(files)
    preset = preset or ("gpu" if visible_cards() and not shipped else "paper")
    text = shipped and _shipped(shipped) + OFFICIAL_SPLIT * official_split
    rows = _propose(folder, files, shipped, official_split)
    if not rows:
        raise Problem(
            f"{folder} holds no slides or images{f' in the layout of {shipped}' if shipped else ''}."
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
    text = text or TEMPLATE.format(study=STUDY, sheet=SHEET, source=quoted, mpp=working_mpp)
    write_text(folder / STUDY, re.sub("(?m)^preset: paper$", f"preset: {preset}", text))
    annotated, unclear = sum(bool(row.annotation) for row in rows), sum(bool(row.todo) for row in rows)
    return (
        f"Wrote {folder / SHEET} and {folder / STUDY}: {len(rows)} images, {annotated} with annotations.\n"
        f"The preset is {preset}. "
        "Stains, patients and splits are proposed from the names; check them. "
        f"{unclear} rows have something in their todo column."
        + GLAS_HINT
        * (shipped == "glas" and not official_split)
    )
