"""The comparison of two studies, as `stainshift compare` prints it."""

import textwrap
from collections.abc import Iterator
from itertools import groupby

import pandas as pd

from stainshift.config.study import UNTRANSLATED
from stainshift.core.wording import counted
from stainshift.report.cells import MISSING, number
from stainshift.report.changes.inputs import changed_code, changed_samples, changed_settings
from stainshift.report.changes.scores import (
    CLASSIFIER_F1,
    OBJECT_F1,
    PIXEL_F1,
    Change,
    Score,
    ScoreName,
    change,
    scores_of,
)
from stainshift.report.cohort import SPLIT_NAMES, SPLIT_ORDER
from stainshift.report.marks import ONE_SEED
from stainshift.report.results import Results

TEXT_WIDTH = 100
MEASURES = PIXEL_F1, OBJECT_F1, CLASSIFIER_F1
LIKENESS = {"ssim": "SSIM", "psnr": "PSNR"}


def _columns(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _difference(found: Change) -> str:
    if not found.is_paired:
        return "not paired: no image has the same labels in both"
    difference = found.difference
    if found.is_nil:
        words = "the same counts"
    else:
        words = (
            str(difference)
            if difference.has_interval and not difference.is_too_wide
            else difference.in_words()
        )
    whose = f" of {counted(found.patients, 'patient')}" if found.patients else ""
    return words + f", on the shared images{whose}" * found.is_partial


def _f1_tables(
    before: dict[ScoreName, Score], after: dict[ScoreName, Score], changes: dict[ScoreName, Change]
) -> Iterator[str]:
    every = before | after
    names = sorted(
        every, key=lambda name: (MEASURES.index(name.measure), SPLIT_ORDER.index(name.split), name)
    )
    for (measure, split), group in groupby(names, key=lambda name: (name.measure, name.split)):
        rows = [["", "A", "B", "B minus A"]]
        for name in group:
            values = [number(side[name].value) if name in side else MISSING for side in (before, after)]
            rows.append([every[name].title, *values, _difference(changes[name]) if name in changes else ""])
        yield from ("", f"{measure} on the {SPLIT_NAMES[split]} images", *_columns(rows))


def _likeness(results: Results) -> dict[tuple[str, str], float]:
    """Return the paired task's mean scores, by split and title."""
    pairs = results.pairs if results.files.pairs.is_file() else pd.DataFrame()
    if pairs.empty:
        return {}
    means: dict[tuple[str, str], float] = {}
    for (split, stain, method), rows in pairs.groupby(["split", "image_stain", "method"]):
        images = f"{stain}" if method == UNTRANSLATED else f"{stain} after {method}"
        means |= {
            (str(split), f"{images}: {title}"): rows[column].mean() for column, title in LIKENESS.items()
        }
    return means


def _likeness_tables(before: Results, after: Results) -> Iterator[str]:
    sides = _likeness(before), _likeness(after)
    for split in SPLIT_ORDER:
        rows = [
            [key[1], *(number(side[key]) if key in side else MISSING for side in sides)]
            for key in sides[0] | sides[1]
            if key[0] == split
        ]
        if rows:
            heading = f"Likeness to the paired {SPLIT_NAMES[split]} images"
            yield from ("", heading, *_columns([["", "A", "B"], *rows]))


def _notes(before: Results, after: Results, changes: list[Change]) -> Iterator[str]:
    shown = [found.difference for found in changes if found.difference.has_interval and not found.is_nil]
    if shown:
        yield (
            "Square brackets hold the 95% interval of the difference, paired by patient. Where it includes "
            "zero, these patients do not show which study is better."
        )
    if any(difference.one_seed for difference in shown):
        yield (
            f"{ONE_SEED} A model was trained only once. The interval is for these trained models on new "
            "patients: training again, with no change at all, may differ by more."
        )
    if before.study.mpp != after.study.mpp and any(found.is_paired for found in changes):
        yield (
            f"A counted pixels of {before.study.mpp:g} µm and B of {after.study.mpp:g} µm. A coarser grid "
            "hides small errors of an outline, so a difference need not come from the models."
        )
    if any(found.has_other_area for found in changes):
        yield "The studies scored different areas of the same images, which can itself move an F1."
    for study, results in (("A", before), ("B", after)):
        if results.caveat:
            yield f"{study}: {results.caveat}"


def comparison_text(before: Results, after: Results) -> str:
    """Return what differs between study A, `before`, and study B, `after`, and each score of both."""
    lines = [f"A: {before.files.folder}", f"B: {after.files.folder}"]
    for heading, changed in (
        ("Settings", changed_settings),
        ("Samples", changed_samples),
        ("Code", changed_code),
    ):
        found = changed(before.provenance, after.provenance)
        lines += ["", heading, *(f"  {line}" for line in found or ["No difference is recorded."])]
    first, second = scores_of(before), scores_of(after)
    changes = {name: change(score, second[name]) for name, score in first.items() if name in second}
    lines += [*_f1_tables(first, second, changes), *_likeness_tables(before, after)]
    for note in _notes(before, after, list(changes.values())):
        lines += ["", *textwrap.wrap(note, TEXT_WIDTH)]
    return "".join(f"{line}\n" for line in lines)
