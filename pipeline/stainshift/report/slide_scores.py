"""How one model did on each held-out image, with the worst image first."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from stainshift.core.class_scores import f1_score, mean_of_known
from stainshift.core.wording import counted
from stainshift.report.cohort import SPLIT_ORDER
from stainshift.report.results import Results
from stainshift.scoring.f1 import COUNTS, FINAL, with_classes

LOOSE_F1 = 0.8
"""Below this, outlines that have found their objects are called too wide or too narrow."""


class StoredMarks(NamedTuple):
    """Where the picture of an image's objects is stored under `results/found/`."""

    file: str
    image: int


@dataclass(frozen=True)
class SlideScore:
    sample: str
    split: str
    measure: str
    """Empty for an image that is only right or wrong."""
    value: float
    """Higher is better. It is missing on an image on which there is nothing to find, and nothing is found."""
    finding: str
    """What went wrong, in a few words."""
    objects: tuple[int, ...] = ()
    """If it has annotations, the numbers of found, false and missed objects."""
    marks: StoredMarks | None = None

    @property
    def score(self) -> str:
        return "" if math.isnan(self.value) or not self.measure else f"{self.measure} {self.value:.2f}"

    @property
    def summary(self) -> str:
        return "; ".join(filter(None, [self.score, self.finding]))


def worst_first(scores: list[SlideScore]) -> list[SlideScore]:
    def rank(slide: SlideScore) -> tuple[int, float, str]:
        return (
            SPLIT_ORDER.index(slide.split),
            math.inf if math.isnan(slide.value) else slide.value,
            slide.sample,
        )

    return sorted(scores, key=rank)


def _finding(pixels: "pd.Series[Any]", f1: float, found: int, false: int, missed: int) -> str:
    if not found + missed:
        return f"none annotated, {false:,} false" if false else "none annotated, and none found"
    said = f"{found:,} found, {missed:,} missed, {false:,} false"
    if f1 < LOOSE_F1 and not false + missed:
        return f"{said}, but drawn too {'wide' if pixels['fp'] > pixels['fn'] else 'narrow'}"
    return said


def _labelled(pixels: pd.DataFrame, objects: pd.DataFrame, marks: StoredMarks | None) -> SlideScore:
    """Both tables have one image's rows, by class. Specks alone give a class no F1 of zero."""
    matters = (pixels["tp"] + pixels["fn"] > 0) | (objects["fp"] > 0)
    f1 = mean_of_known([float(f1_score(*row)) for row in pixels.loc[matters, COUNTS].to_numpy(float)])
    counts = tuple(map(int, objects[COUNTS].sum()))
    finding = _finding(pixels[COUNTS].sum(), f1, *counts)
    return SlideScore(pixels["sample"].iloc[0], pixels["split"].iloc[0], "F1", f1, finding, counts, marks)


def segmented_slides(results: Results, method_seed: int | None, **equal: str) -> list[SlideScore]:
    """Return the images of the segmenter with the first seed, among the rows that have these values.

    With folds, each image is that of the fold which tests it.
    """

    def chosen(rows: pd.DataFrame) -> pd.DataFrame:
        wanted = equal | {"epoch": FINAL} | ({} if method_seed is None else {"method_seed": method_seed})
        for column, value in wanted.items():
            rows = rows[rows[column] == value]
        return rows[rows["model_seed"] == rows["model_seed"].min()]

    stored = chosen(results.found)
    marks = {
        (row["sample"], row["split"]): StoredMarks(row["file"], row["image"])
        for row in stored.to_dict("records")
    }
    pixels, objects = (
        with_classes(chosen(counts.rows)).set_index("class") for counts in (results.scores, results.objects)
    )
    if results.study.folds:
        pixels, objects = (rows[rows["split"] == "test"] for rows in (pixels, objects))
    objects_of = dict(iter(objects.groupby("sample")))
    scores = [
        _labelled(rows, objects_of[sample], marks.get((sample, rows["split"].iloc[0])))
        for sample, rows in pixels.groupby("sample")
    ]
    for row in stored.dropna(subset="confidence").to_dict("records"):
        sample, split, outlined = (
            row["sample"],
            row["split"],
            f"{counted(int(row['objects']), 'object')} outlined",
        )
        scores.append(
            SlideScore(sample, split, "confidence", row["confidence"], outlined, (), marks[sample, split])
        )
    return worst_first(scores)
