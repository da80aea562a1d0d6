"""Recognising stainshift's results by their content, where no record of their hashes exists.

Version 0.1 kept none, and a copy of `results/` may lack the hidden folder that holds them.
"""

import csv
import json
from collections.abc import Iterator
from pathlib import Path

from stainshift.core import columns
from stainshift.core.result_files import BIBLIOGRAPHY, BIBLIOGRAPHY_START, ResultFiles

TRANSLATOR = ",".join(columns.TRANSLATOR)
TRANSLATION = ",".join(columns.TRANSLATION)
RUN = ",".join(columns.RUN)
IMAGE = ",".join(columns.IMAGE)
STARTS = {
    "checks.csv": f"{TRANSLATION},brightness_correlation,",
    "classes.csv": f"{TRANSLATOR},model_seed,{IMAGE},label,predicted",
    "compute.csv": "step,jobs,timed,seconds",
    "dyes.csv": f"{TRANSLATOR},factor,patch,delta_e",
    "fits.csv": f"kind,stain,{IMAGE},problem",
    "histograms.csv": f"{TRANSLATOR},split,dye,density,",
    "history.csv": "model,step,epoch,quantity,value",
    "label_free.csv": f"{TRANSLATION},domain_shift,",
    "likelihoods.csv": f"{TRANSLATOR},{IMAGE},patch,tile,bits_per_dim",
    "models.csv": "model,kind,method,stains,seed,steps,kept_epoch,",
    "objects.csv": f"{RUN},{IMAGE},tp,fp,fn",
    "pairs.csv": f"{TRANSLATOR},{IMAGE},pair,patch,",
    "reconstructions.csv": f"{TRANSLATOR},content,patch,",
    "registrations.csv": f"stain,{IMAGE},pair,scale,",
    "scores.csv": f"{RUN},{IMAGE},tp,fp,fn,tn",
    "figures": "name,section,caption,width_share",
    "pictures": "kind,file,overlay,mpp,",
    "tables": "name,caption",
}
"""The start of each file, or of a folder's index."""
PAGE_SIGNS = b'<figure id="table-cohort">', b"tables/cohort.csv"
PICTURE_FILES = "file", "overlay", "large"
FIGURE_ENDINGS = "png", "pdf", "svg", "tiff"


def recognised(files: ResultFiles, entry: Path) -> list[Path]:
    """Our files at or under a file or folder directly in the results' folder."""
    if entry == files.provenance:
        return [entry] if _is_provenance(entry) else []
    stamped = _stamped(files, entry)
    if not stamped and not _is_provenance(files.provenance):
        return []
    if entry == files.report:
        page = entry.read_bytes() if entry.is_file() else b""
        return [entry] if all(sign in page for sign in PAGE_SIGNS) else []
    first = entry / "index.csv" if entry.is_dir() else entry
    ours = {first} if entry.name in STARTS and _starts_with(first, STARTS[entry.name]) else set()
    if first == entry:
        return list(ours)
    if stamped:
        ours |= stamped - {first}
    elif ours:
        ours |= set(_indexed(files, entry))
    return [path for path in entry.rglob("*.*") if path in ours and path.is_file()]


def _starts_with(path: Path, start: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(start)) == start.encode()


def _is_provenance(path: Path) -> bool:
    if not _starts_with(path, '{\n  "format": '):
        return False
    content = path.read_bytes()
    return all(f'\n  "{key}": '.encode() in content for key in ("study", "task_methods", "code_revision"))


def _stamped(files: ResultFiles, entry: Path) -> set[Path]:
    """The files at or under `entry` that a step's stamp lists. The report so far has no stamps."""
    listed: list[Path] = []
    for stamp in files.keys.glob("*"):
        if "." not in stamp.name:
            listed += [files.folder.parent / name for name in json.loads(stamp.read_bytes())["files"]]
    return {path for path in listed if path.is_relative_to(entry)}


def _indexed(files: ResultFiles, folder: Path) -> Iterator[Path]:
    with (folder / "index.csv").open(encoding="utf-8", errors="replace") as index:
        rows = list(csv.DictReader(index))
    if folder == files.pictures:
        yield from (folder / row[column] for row in rows for column in PICTURE_FILES if row.get(column))
    elif folder == files.tables:
        yield from (folder / f"{row['name']}.{ending}" for row in rows for ending in ("csv", "md", "tex"))
        if _starts_with(folder / BIBLIOGRAPHY, BIBLIOGRAPHY_START):
            yield folder / BIBLIOGRAPHY
    else:
        yield from (folder / "previews" / f"{row['name']}.webp" for row in rows)
        for ending in FIGURE_ENDINGS:
            drawn = [folder / f"{row['name']}.{ending}" for row in rows]
            if 2 * sum(path.is_file() for path in drawn) > len(drawn):  # Else the user converted a few.
                yield from drawn
