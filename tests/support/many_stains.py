"""Results with many stains, methods and seeds, made of copies of a stored study's rows. Nothing is trained.

Between them, the two stored studies then give every kind of figure.
"""

import json
import shutil

import numpy as np
import pandas as pd

from lab import ROOT
from pictures import save, tissue
from stainshift.config.study_file import resolve_study
from stainshift.core.result_files import ResultFiles

STORED = ROOT / "tests/stored/study-2"
COPIED = {"folds": ("IHC", "cyclegan-residual"), "tasks": ("PAS scanner B", "reinhard")}
"""By stored study, the target and the method that are copied."""
MEASURES = {"tp", "bits_per_dim", "ssim", "value", "outline_f1", "encoder_kid", "encoder_frechet"}
FILES = {"file", "overlay"}
FAILED = "loses the structure"


def copies(rows, old, names):
    """Each row that mentions `old`, once for each of the names."""
    found = []
    for row in rows:
        texts = {key: cell for key, cell in row.items() if isinstance(cell, str) and key not in FILES}
        if mentions := {key: cell for key, cell in texts.items() if old in cell and key != "kind"}:
            for name in names:
                own_sample = {"sample": f"{row['sample']} {name}"} if row.get("stain") == old else {}
                found.append(
                    row | {key: cell.replace(old, name) for key, cell in mentions.items()} | own_sample
                )
        else:
            found.append(row)
    return found


def with_second_seed(rows):
    """Of the pictures, only those of the galleries have one."""
    first = (row for row in rows if row.get("method_seed") == 1 and row.get("kind") in (None, "translation"))
    return rows + [row | {"method_seed": 2} for row in first]


def mirrored(rows):
    """The same rows with the two stains swapped. The stored study has a PixelCNN++ of only one."""
    other = {"PAS": "IHC", "IHC": "PAS"}
    return [row | {key: other.get(row[key]) for key in ("image_stain", "model_stain")} for row in rows]


def rare_pictures(folder, pictures):
    """Rows for what the stored studies lack: snapshots, failures, notes and changed objects."""
    examples = [row for row in pictures if row["kind"] == "translation" and row["method_seed"] == 1]
    pairs = [row for row in pictures if row["kind"] == "invention"]
    outlines = np.zeros((32, 64, 3), np.uint8)
    outlines[8:20, 8:20] = 1
    changed = {"overlay": save(folder / "changed.png", outlines).name, "sample": "a field"}
    return [
        *(row | {"epoch": 1} for row in examples),
        *mirrored(row for row in pictures if row["kind"] == "generated"),
        *(row | {"kind": "failure", "flags": FAILED} for row in pairs),
        *(row | {"kind": "note", "flags": "changes almost nothing"} for row in pairs),
        *(row | changed | {"kind": kind} for row in pairs for kind in ("erased", "invented")),
    ]


def running_snapshots(folder, target):
    strip = {"kind": "snapshot", "file": save(folder / "strip.png", tissue(32, 256)).name, "mpp": 3}
    return [
        strip | {"model": "running", "model_stain": stain, "epoch": epoch, "flags": flags}
        for stain in ("PAS", target)
        for epoch, flags in ((1, FAILED), (2, None))
    ]


def many_stains(stored, folder, targets, methods):
    """Return the files of a stored study with these targets and methods. The first of each fails a check."""
    shutil.copytree(STORED / stored / "results", folder, ignore=shutil.ignore_patterns("figures", "tables"))
    files, (target, method) = ResultFiles(folder), COPIED[stored]
    random = np.random.default_rng(0)

    def multiplied(rows):
        return with_second_seed(copies(copies(rows, target, targets), method, methods))

    for path in (*folder.glob("*.csv"), files.pictures / "index.csv"):
        rows = pd.read_csv(path).to_dict("records")
        if not rows:
            continue
        if path.parent == files.pictures:
            rows = multiplied(rows + rare_pictures(files.pictures, rows))
            rows += running_snapshots(files.pictures, targets[-1])
        else:
            rows += [row | {"model": "running"} for row in rows[:40] if path == files.history]
            rows += [row | {"epoch": 1} for row in rows if path == files.scores and row["method"] == method]
            rows = multiplied(rows + mirrored(rows) if path == files.likelihoods else rows)
        table = pd.DataFrame(rows)
        for column in sorted(MEASURES & {*table}):
            scattered = table[column] * random.uniform(0.9, 1, len(table))
            table[column] = scattered.astype(int) if column == "tp" else scattered
        if path == files.checks:
            table["flags"] = np.where(
                (table["method"] == methods[0]) & (table["image_stain"] == targets[0]), FAILED, ""
            )
        table.to_csv(path, index=False)

    recorded = json.loads(files.provenance.read_text())
    names = [
        name
        for each in recorded["study"]["methods"]
        for name in (methods if each["name"] == method else [each["name"]])
    ]
    study = resolve_study(
        {"samples": "s", "source": "PAS", "mpp": 3, "preset": "paper", "methods": names}, "s"
    )
    recorded["study"] |= study.model_dump(mode="json", include={"methods", "whole_slides"})
    recorded |= {
        "targets": targets,
        "task_methods": dict.fromkeys(recorded["task_methods"], ("untranslated", *names)),
        "scored": multiplied(recorded["scored"]),
        "samples": copies(recorded["samples"], target, targets),
    }
    files.provenance.write_text(json.dumps(recorded))
    return files
