"""The look that all figures share."""

import math
import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from stainshift.config.study import UNTRANSLATED, ReportSettings
from stainshift.core.errors import Problem
from stainshift.report.outlines import PREDICTION
from stainshift.report.results import Results

# The palettes of Okabe and Ito and of Paul Tol, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933")
GREY = "#808080"
MARGIN_LINES = 4
"""Room for the labels at a figure's left."""
CHARACTER_WIDTH = 0.6
"""Of the font size."""
ROW_CHARACTERS = 36
LEAST_TEXT_PT = 7
"""Journals take nothing smaller."""


@dataclass(frozen=True)
class Drawing:
    name: str
    section: str
    caption: str
    figure: Figure
    values: pd.DataFrame | None = None
    """For a plot, the numbers that it shows. Pictures of tissue have none."""


def matplotlib_settings(settings: ReportSettings) -> Any:
    return {
        "font.family": [settings.font, "DejaVu Sans"],  # The second has the arrows and daggers.
        "font.size": settings.font_size_pt,
        "axes.titlesize": "medium",
        "axes.titlepad": 4,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "lines.linewidth": 1.1,
        "text.parse_math": False,
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
    }


def small_pt() -> float:
    """Return the size of notes within a figure. It is below `LEAST_TEXT_PT` only if the main text is."""
    size_pt = font_manager.FontProperties().get_size_in_points()
    return max(0.85 * size_pt, min(size_pt, LEAST_TEXT_PT))


def require_font(font: str) -> None:
    if font not in font_manager.get_font_names():
        raise Problem(
            f"report.font is '{font}', which is not installed. 'DejaVu Sans' and 'DejaVu Serif' are."
        )


def method_colours(results: Results) -> dict[str, str]:
    default = dict(
        zip([*results.design.method_settings, *results.design.recipes], cycle(PALETTE), strict=False)
    )
    return {UNTRANSLATED: GREY} | default | results.settings.colours


class MethodRows:
    """The methods' titles as the labels of an axis, one row each."""

    def __init__(self, results: Results, methods: list[str]) -> None:
        self.labels = [textwrap.fill(results.titles[method], ROW_CHARACTERS) for method in methods]
        self.lines = len(methods) * (0.6 + max(label.count("\n") + 1 for label in self.labels))
        """The height that they need, in lines of text."""

    def label(self, axes: Axes) -> None:
        axes.set_yticks(range(len(self.labels)), self.labels)
        axes.set_ylim(len(self.labels) - 0.4, -0.6)


class Grid:
    """A figure of equal panels that is no wider than the settings allow."""

    def __init__(
        self,
        results: Results,
        rows: int,
        columns: int,
        *,
        aspect: float,
        most: float,
        lines: float = 6,
        **sharing: Any,
    ) -> None:
        """A panel takes at `most` that share of the width, and `aspect` times its width as its height.

        `lines` of text are added to the height, for titles and a legend.
        """
        width_in, line_in = results.settings.width_in, 1.3 * results.settings.font_size_pt / 72
        panel_in = min(most * width_in, (width_in - MARGIN_LINES * line_in) / columns)
        self.characters = max(6, int(panel_in * 72 / results.settings.font_size_pt / CHARACTER_WIDTH))
        size_in = max(0.55 * width_in, columns * panel_in + MARGIN_LINES * line_in), rows * aspect * panel_in
        self.figure = Figure(
            (size_in[0], size_in[1] + lines * line_in), layout="compressed" if aspect == 1 else "constrained"
        )
        self.panels: Any = self.figure.subplots(rows, columns, squeeze=False, **sharing)
        self._plotted: list[pd.DataFrame] = []

    def record(self, **columns: Any) -> None:
        """Keep what has just been plotted, for the figure's CSV file. A column is one value or several."""
        several = any(np.ndim(column) for column in columns.values())
        arrays = {name: np.asarray(column) if np.ndim(column) else column for name, column in columns.items()}
        self._plotted.append(pd.DataFrame(arrays, index=None if several else [0]))

    def drawing(self, name: str, section: str, caption: str) -> Drawing:
        """Return the plot with the values that it has recorded."""
        values = pd.concat(self._plotted, ignore_index=True) if self._plotted else pd.DataFrame()
        return Drawing(name, section, caption, self.figure, values)

    @classmethod
    def wrapping(cls, results: Results, count: int, most_columns: int, **options: Any) -> "Grid":
        """`count` panels in rows of about equal length. `panels` is then a list."""
        rows = math.ceil(count / most_columns)
        grid = cls(results, rows, math.ceil(count / rows), **options)
        for axes in grid.panels.flat[count:]:
            axes.remove()
        grid.panels = list(grid.panels.flat[:count])
        return grid

    def wrapped(self, label: str, share: float = 1) -> str:
        """Broken into lines as long as this share of a panel's width."""
        too_long = max(map(len, re.split("[ -]", label))) > len(UNTRANSLATED)
        return textwrap.fill(label, max(6, int(share * self.characters)), break_long_words=too_long)

    def make_room_for(self, titles: Iterable[str]) -> None:
        """Make the figure taller by the lines that the longest of these wrapped titles has beyond two."""
        lines = max(title.count("\n") for title in titles) - 1
        line_in = 1.3 * font_manager.FontProperties().get_size_in_points() / 72
        self.figure.set_figheight(self.figure.get_figheight() + max(lines, 0) * line_in)

    def legend(self) -> None:
        """Below the panels, of the lines whose `gid` is `legend`. Further rows make the figure taller."""
        figure = self.figure
        entries = {
            str(line.get_label()): line
            for axes in figure.axes
            for line in axes.lines
            if line.get_gid() == "legend"
        }
        if entries:
            size_pt = font_manager.FontProperties().get_size_in_points()
            entry_in = (max(map(len, entries)) * CHARACTER_WIDTH + 4) * size_pt / 72
            rows = math.ceil(len(entries) / max(1, int(figure.get_figwidth() / entry_in)))
            figure.set_figheight(figure.get_figheight() + (rows - 1) * 1.5 * size_pt / 72)
            figure.legend(
                entries.values(), entries, loc="outside lower center", ncols=math.ceil(len(entries) / rows)
            )


def show_tissue(axes: Axes, rgb: np.ndarray) -> None:
    axes.imshow(rgb, interpolation="none")
    axes.set(xticks=[], yticks=[], frame_on=False)


def stipple(axes: Axes, mask: np.ndarray) -> None:
    """Show which side of an outline is inside. A tint would falsify the stain's colour."""
    step = max(1, mask.shape[1] // 10)
    rows, columns = np.nonzero(mask[step // 2 :: step, step // 2 :: step])
    dots = columns * step + step // 2, rows * step + step // 2
    axes.plot(*dots, "o", ms=1.6, mfc=PREDICTION, mec="black", mew=0.25)


def corner_note(axes: Axes, text: str) -> None:
    box = {"facecolor": "white", "edgecolor": "none", "pad": 1, "alpha": 0.9}
    axes.text(0.97, 0.97, text, ha="right", va="top", size=small_pt(), bbox=box, transform=axes.transAxes)


def scale_length(width_px: int, mpp: float) -> tuple[float, float]:
    """A round length for a picture's scale bar, in µm and as a share of its width."""
    most_um = 0.4 * width_px * mpp
    decade = 10 ** math.floor(math.log10(most_um))
    length_um = max(factor * decade for factor in (1, 2, 5) if factor * decade <= most_um)
    return length_um, length_um / mpp / width_px


def scale_bar(axes: Axes, width_px: int, mpp: float) -> None:
    length_um, share = scale_length(width_px, mpp)
    drawn: dict[str, Any] = {"color": "black", "transform": axes.transAxes}
    halo = withStroke(linewidth=3, foreground="white")
    axes.plot([0.05, 0.05 + share], [0.05, 0.05], lw=1.6, solid_capstyle="butt", path_effects=[halo], **drawn)
    halo = withStroke(linewidth=2, foreground="white")
    axes.text(0.05, 0.11, f"{length_um:g} µm", size=small_pt(), path_effects=[halo], **drawn)
