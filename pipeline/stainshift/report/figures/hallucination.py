"""Objects that translations erase or invent."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from stainshift.core.columns import CHANGES, DIRECTION, TRANSLATOR
from stainshift.report.figures import style
from stainshift.report.figures.montage import Picture
from stainshift.report.figures.style import Drawing, Grid
from stainshift.report.hallucination import OPINION, changed_objects
from stainshift.report.outlines import PREDICTION
from stainshift.report.results import Direction, Results

CASES = 4


def _worst(results: Results, change: str) -> list[Picture]:
    """Of the methods that change most objects. Each direction's worst comes before any second worst."""
    pictures = results.pictures[results.pictures["kind"] == change]
    if pictures.empty:
        return []
    cases = pictures.merge(changed_objects(results), on=TRANSLATOR)
    cases = cases.sort_values(change, ascending=False, kind="stable").drop_duplicates([*DIRECTION, "method"])
    turn = cases.groupby(DIRECTION).cumcount()
    return cases.assign(turn=turn).sort_values("turn", kind="stable").head(CASES).to_dict("records")


def _show_pair(results: Results, panels: list[Axes], case: Picture) -> None:
    """The real field and its translation, with the same outline on both."""
    fields = np.array_split(style.load_picture(results, case["file"]), 2, axis=1)
    masks = np.array_split(style.load_picture(results, case["overlay"])[..., 1] > 0, 2, axis=1)
    halo: list[Any] = [withStroke(linewidth=2, foreground="black")]
    for axes, rgb, mask in zip(panels, fields, masks, strict=True):
        style.show_tissue(axes, rgb)
        height, width = mask.shape
        closed = np.pad(mask, 1)  # So that the outline also runs along the field's edge.
        xs, ys = np.arange(-1, width + 1), np.arange(-1, height + 1)
        if mask.any():
            axes.contour(xs, ys, closed, [0.5], colors=PREDICTION, linewidths=1.2).set_path_effects(halo)
        axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    style.scale_bar(panels[0], fields[0].shape[1], case["mpp"])


def draw_changed_objects(results: Results) -> Iterator[Drawing]:
    for change, seen_on in zip(CHANGES, ("real field", "translation"), strict=True):
        cases = _worst(results, change)
        if not cases:
            continue
        grid = Grid(results, 2, len(cases), aspect=1, most=0.3, lines=7)
        for panels, case in zip(grid.panels.T, cases, strict=True):
            direction, seed = Direction(case["image_stain"], case["model_stain"]), case["method_seed"]
            _show_pair(results, panels, case)
            panels[0].set_title(grid.wrapped(str(direction)))
            mark = results.mark(direction, case["method"], seed)
            panels[1].set_xlabel(
                f"{grid.wrapped(results.title(case['method']))}\nseed {seed:.0f}{mark}: {case[change]} "
                f"{change}"
            )
        grid.make_room_for(axes.get_xlabel() for axes in grid.panels[1])
        for axes, label in zip(grid.panels[:, 0], ("real", "translated"), strict=True):
            axes.set_ylabel(label)
        caption = (
            f"The largest {change} object of the translators that have {change} most in each direction. The "
            f"pretrained segmenter drew the blue outline on the {seen_on}, and finds little or nothing in "
            f"its place on the other image. {OPINION} From the left, the fields are of "
            f"{', '.join(case['sample'] for case in cases)}."
        )
        yield Drawing(f"objects_{change}", "hallucination", caption, grid.figure)
