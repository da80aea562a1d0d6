"""Objects that translations erase or invent."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from stainshift.core.columns import CHANGES, TRANSLATOR
from stainshift.report.directions import Direction
from stainshift.report.figures.cases import show_cases, worst_cases
from stainshift.report.figures.montage import Picture
from stainshift.report.figures.style import Drawing
from stainshift.report.hallucination import OPINION, changed_objects
from stainshift.report.outlines import PREDICTION
from stainshift.report.results import Results

CASES = 4


def _outline(results: Results, axes: Axes, case: Picture, row: int) -> None:
    mask = np.array_split(results.pictures.load(case["overlay"])[..., 1] > 0, 2, axis=1)[row]
    halo: list[Any] = [withStroke(linewidth=2, foreground="black")]
    closed = np.pad(mask, 1)  # So that the outline also runs along the field's edge.
    ys, xs = (np.arange(-1, side + 1) for side in mask.shape)
    if mask.any():
        axes.contour(xs, ys, closed, [0.5], colors=PREDICTION, linewidths=1.2).set_path_effects(halo)


def draw_changed_objects(results: Results) -> Iterator[Drawing]:
    for change, seen_on in zip(CHANGES, ("real field", "translation"), strict=True):
        pictures = results.pictures.of_kind(change)
        counted = pictures.merge(changed_objects(results), on=TRANSLATOR) if len(pictures) else pictures
        if counted.empty:
            continue
        cases = worst_cases(counted, change, CASES)
        labels = []
        for case in cases:
            title, seed = results.titles[case["method"]], case["method_seed"]
            mark = results.marks.of(Direction.of(case), case["method"], seed)
            labels.append(f"{title}\nseed {seed:.0f}{mark}: {case[change]} {change}")
        grid = show_cases(results, cases, labels, partial(_outline, results))
        caption = (
            f"One {change} object of each of the translators that have {change} most in each direction. The "
            f"pretrained segmenter drew the blue outline on the {seen_on}, and finds little or nothing in "
            f"its place on the other image. {OPINION} In order, the fields are of "
            f"{', '.join(case['sample'] for case in cases)}."
        )
        yield Drawing(f"objects_{change}", "hallucination", caption, grid)
