"""The worst cases of some fault, each as a real image above its translation."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from stainshift.core.columns import DIRECTION
from stainshift.report.directions import Direction
from stainshift.report.figures import style
from stainshift.report.figures.montage import Picture
from stainshift.report.figures.style import Grid
from stainshift.report.results import Results


def worst_cases(pictures: pd.DataFrame, column: str, count: int) -> list[Picture]:
    """Return each method's highest in this column. Each direction's worst comes before any second worst."""
    cases = pictures.sort_values(column, ascending=False, kind="stable").drop_duplicates(
        [*DIRECTION, "method"]
    )
    turn = cases.groupby(DIRECTION).cumcount()
    return cases.assign(turn=turn).sort_values("turn", kind="stable").head(count).to_dict("records")


def show_cases(
    results: Results, grid: Grid, cases: list[Picture], point_out: Callable[[Axes, Picture, int], None]
) -> None:
    """Fill a grid of two rows whose lower panels are labelled.

    `point_out` draws on a panel, and is told its case and its row.
    """
    for panels, case in zip(grid.panels.T, cases, strict=True):
        for row, rgb in enumerate(np.array_split(results.pictures.load(case["file"]), 2, axis=1)):
            style.show_tissue(panels[row], rgb)
            point_out(panels[row], case, row)
            panels[row].set(xlim=(-0.5, rgb.shape[1] - 0.5), ylim=(len(rgb) - 0.5, -0.5))
        style.scale_bar(panels[0], rgb.shape[1], case["mpp"])
        panels[0].set_title(grid.wrapped(str(Direction.of(case))))
    grid.make_room_for(axes.get_xlabel() for axes in grid.panels[1])
    for axes, label in zip(grid.panels[:, 0], ("real", "translated"), strict=True):
        axes.set_ylabel(label)
