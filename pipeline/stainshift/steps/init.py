"""`stainshift init`: a study file and a sample sheet for a folder of slides."""

import json
import os
from collections import Counter
from pathlib import Path, PurePath

import pandas as pd

from stainshift.slides.slide import Slide
from stainshift.steps.launch import BUNDLED
from stainshift.study.base import Problem
from stainshift.study.files import read_text, write_text
from stainshift.study.proposal import Proposal, propose
from stainshift.study.tidy import write_csv

STUDY, SHEET = "study.yaml", "samples.csv"
OWN_FOLDERS = {"results", "work", "models"}
PAPER_MPP = 0.5
TEMPLATE = """\
# Paths are relative to this file. `stainshift check {study}` tests it, and `stainshift run {study}` runs it.
samples: {sheet}

# The stain that the others are translated to and from. It needs annotations in the train split.
source: {source}

# The working resolution in micrometres per pixel. The first paper's is 0.5; preset cpu suits 3 for glomeruli.
mpp: {mpp:g}

# paper: the papers' sizes, for GPUs. cpu: small networks. smoke: a few steps, to try things out.
preset: paper

# Optional keys override the preset:
# targets: [CD34, CD68]
# methods: [cyclegan-instance, restainnet]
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


def _pixel_size(folder: Path, row: Proposal) -> float:
    try:
        return Slide(folder / row.image).mpp
    except Problem as problem:
        row.todo.append(str(problem).replace("Add an mpp column", "Fill in the mpp"))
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


def write_study(folder: Path, shipped: str | None) -> str:
    """Write both files, and return what to tell the user."""
    text = shipped and _shipped(shipped)
    if not folder.is_dir():
        raise Problem(f"{folder} is not a folder. Name the one that holds your slides.")
    if taken := [name for name in (STUDY, SHEET) if os.path.lexists(folder / name)]:
        raise Problem(f"{folder / taken[0]} exists, and nothing was written. Move it away to start anew.")
    rows = propose(_files(folder))
    if not rows:
        raise Problem(f"{folder} holds no slides or images.")
    mpp = max(PAPER_MPP, *(round(_pixel_size(folder, row), 1) for row in rows))
    stains = Counter[str]()
    for row in rows:
        stains[row.stain] += bool(row.stain) * (1 + len(rows) * bool(row.annotation))
    source = stains.most_common(1)[0][0]
    table = pd.DataFrame(
        vars(row)
        | {"image": _cell(row.image), "annotation": _cell(row.annotation), "todo": "; ".join(row.todo)}
        for row in rows
    )
    columns = ["sample", "patient", "stain", "split", "image", "annotation", "mpp", "todo"]
    write_csv(folder / SHEET, table.assign(mpp="")[columns])
    quoted = json.dumps(source) if source else "  # Fill this in."
    write_text(folder / STUDY, text or TEMPLATE.format(study=STUDY, sheet=SHEET, source=quoted, mpp=mpp))
    annotated, unclear = sum(bool(row.annotation) for row in rows), sum(bool(row.todo) for row in rows)
    return (
        f"Wrote {folder / SHEET} and {folder / STUDY}: {len(rows)} images, {annotated} with annotations.\n"
        "Stains, patients and splits are proposed from the names; check them. "
        f"{unclear} rows have something in their todo column."
    )
