"""The worst cases of some fault, each as a real image above its translation."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from stainshift.core.columns import DIRECTION
from stainshift.report.directions import Direction
from stainshift.report.figures import style
from stainshift.report.figures.layout import PanelSize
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
    results: Results, cases: list[Picture], labels: list[str], point_out: Callable[[Axes, Picture, int], None]
) -> Grid:
    """Return a column for each case, above its label.

    `point_out` draws on a panel, and is told its case and its row.
    """
    grid = Grid(results, 2, len(cases), PanelSize(least_em=8, most=0.25, aspect=1))
    for panels, case, label in zip(grid.panels.T, cases, labels, strict=True):
        for row, rgb in enumerate(np.array_split(results.pictures.load(case["file"]), 2, axis=1)):
            style.show_tissue(panels[row], rgb)
            point_out(panels[row], case, row)
            panels[row].set(xlim=(-0.5, rgb.shape[1] - 0.5), ylim=(len(rgb) - 0.5, -0.5))
        style.scale_bar(panels[0], rgb.shape[1], case["mpp"])
        panels[0].set(title=str(Direction.of(case)), ylabel="real")
        panels[1].set(xlabel=label, ylabel="translated")
    return grid
