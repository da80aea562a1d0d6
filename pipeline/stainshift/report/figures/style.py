"""The look that all figures share."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation

from stainshift.config.study import UNTRANSLATED, ReportSettings
from stainshift.core.errors import Problem
from stainshift.report.figures.layout import Layout, PanelSize, em_in, wrapped
from stainshift.report.marks import FLAGGED, FLAGGED_MEANS
from stainshift.report.outlines import PREDICTION
from stainshift.report.results import Results

# The palettes of Okabe and Ito and of Paul Tol, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933")
GREY = "#808080"
LEAST_TEXT_PT = 7
"""Journals take nothing smaller."""
ROW_LABEL_SHARE, ROW_LABEL_EM = 0.4, 20
"""The most that the labels of a plot's rows take: of the figure's width, and in font sizes."""
BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 0.8, "alpha": 0.85}
"""Behind text on a picture. A halo would turn the text into outlines in PDF and SVG."""
PICTURE = PanelSize(least_em=5.6, most=0.22, aspect=1)
DOT_LOOK: dict[str, Any] = {
    "marker": "o",
    "ms": 2.2,
    "mew": 0,
    "ls": "none",
    "clip_on": False,
    "in_layout": False,
}
FLAG_LOOK: dict[str, Any] = DOT_LOOK | {"marker": "x", "ms": 4, "mew": 0.9}


@dataclass(frozen=True)
class Drawing:
    name: str
    section: str
    caption: str
    grid: "Grid"
    values: pd.DataFrame | None = None
    """For a plot, the numbers that it shows. Pictures of tissue have none."""

    @cached_property
    def _laid_out(self) -> tuple[Figure, float]:
        """Only when first asked for, so that drawing one figure does not pay for the others."""
        return self.grid.lay_out()

    @property
    def figure(self) -> Figure:
        return self._laid_out[0]

    @property
    def filled_in(self) -> float:
        """The width without the empty margins that a few small panels leave at both sides."""
        return self._laid_out[1]


def matplotlib_settings(settings: ReportSettings) -> Any:
    return {
        "font.family": [settings.font, "DejaVu Sans"],  # The second has the arrows and daggers.
        "font.size": settings.font_size_pt,
        "axes.formatter.useoffset": False,
        "axes.labelpad": 3,
        "axes.titlesize": "medium",
        "axes.titlepad": 4,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "lines.linewidth": 1.1,
        "text.hinting": "no_hinting",  # So that text is equally wide in every format and resolution.
        "text.parse_math": False,
        "xtick.major.pad": 0.45 * settings.font_size_pt,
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


class RowLabels:
    """The labels of a y axis that has a row for each method or model."""

    def __init__(self, results: Results, titles: list[str]) -> None:
        width_in = min(ROW_LABEL_SHARE * results.settings.width_in, ROW_LABEL_EM * em_in())
        self.labels = [wrapped(title, width_in) for title in titles]
        self.lines = len(titles) * max(1.6, *(label.count("\n") + 1.3 for label in self.labels))
        """The height that they need, in lines of text."""

    def label(self, axes: Axes) -> None:
        axes.set_yticks(range(len(self.labels)), self.labels)
        axes.set_ylim(len(self.labels) - 0.5, -0.5)


class Grid:
    """Rows and columns of panels, which become a figure of the settings' width.

    Give every panel all its labels, unwrapped: `Layout` decides where it goes and which of them it needs. A
    line whose `gid` is `legend` enters the legend.
    """

    def __init__(
        self,
        results: Results,
        rows: int,
        columns: int,
        size: PanelSize,
        *,
        may_turn: bool = False,
        **sharing: Any,
    ) -> None:
        """`sharing` is Matplotlib's `sharex` and `sharey`. With `may_turn`, rows may become columns."""
        self._figure = Figure((results.settings.width_in, 1))
        self.panels: Any = self._figure.subplots(rows, columns, squeeze=False, **sharing)
        self._caveat, self._size, self._may_turn = results.caveat, size, may_turn
        self._colour_bar: Axes | None = None
        self._plotted: list[pd.DataFrame] = []

    def record(self, **columns: Any) -> None:
        """Keep what has just been plotted, for the figure's CSV file. A column is one value or several."""
        several = any(np.ndim(column) for column in columns.values())
        arrays = {name: np.asarray(column) if np.ndim(column) else column for name, column in columns.items()}
        self._plotted.append(pd.DataFrame(arrays, index=None if several else [0]))

    def add_colour_bar(self, image: ScalarMappable, label: str) -> None:
        self._colour_bar = self._figure.add_axes((0, 0, 1, 1))
        self._figure.colorbar(image, self._colour_bar, orientation="horizontal", label=label)

    def drawing(self, name: str, section: str, caption: str) -> Drawing:
        """Return the plot with the values that it has recorded."""
        values = pd.concat(self._plotted, ignore_index=True) if self._plotted else pd.DataFrame()
        return Drawing(name, section, caption, self, values)

    def lay_out(self) -> tuple[Figure, float]:
        """Return the finished figure, and the inches of its width that it fills.

        At its top are the study's caveat, and the meaning of the flag's mark if it bears one.
        """
        figure, caveat = self._figure, self._caveat
        lines = (line for axes in figure.axes for line in axes.lines if line.get_gid() == "legend")
        entries = {str(line.get_label()): line for line in lines}
        legend = {label: entries[label] for label in sorted(entries, key=lambda label: FLAGGED in label)}
        texts = [*legend, *(text.get_text() for text in figure.findobj(Text))]
        if any(FLAGGED in text for text in texts):
            caveat = f"{FLAGGED_MEANS} {caveat}".strip()
        note = figure.suptitle(caveat, size=small_pt(), color=GREY) if caveat else None
        layout = Layout(figure, self.panels, self._size, may_turn=self._may_turn)
        return figure, layout.arrange(note, legend, self._colour_bar)


def mark_failure(axes: Axes, x: float, y: float, colour: str) -> None:
    """Draw the cross of a translator that failed a check, and enter it in the legend."""
    axes.plot(x, y, color=colour, **FLAG_LOOK)
    axes.plot([], [], color="black", label=f"{FLAGGED} failed a check", gid="legend", **FLAG_LOOK)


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
    axes.text(0.97, 0.97, text, ha="right", va="top", size=small_pt(), bbox=BACKING, transform=axes.transAxes)


def scale_length(width_px: int, mpp: float) -> tuple[float, float]:
    """A round length for a picture's scale bar, in µm and as a share of its width."""
    most_um = 0.4 * width_px * mpp
    decade = 10 ** math.floor(math.log10(most_um))
    length_um = max(factor * decade for factor in (1, 2, 5) if factor * decade <= most_um)
    return length_um, length_um / mpp / width_px


def scale_bar(axes: Axes, width_px: int, mpp: float, *, labelled: bool = True) -> None:
    length_um, share = scale_length(width_px, mpp)
    drawn: dict[str, Any] = {"color": "black", "lw": 1.6, "solid_capstyle": "butt", "zorder": 4}
    halo = withStroke(linewidth=3, foreground="white")
    axes.plot([0.05, 0.05 + share], [0.05, 0.05], path_effects=[halo], transform=axes.transAxes, **drawn)
    if not labelled:
        return
    above = axes.transAxes + ScaledTranslation(0, 2.5 / 72, axes.figure.dpi_scale_trans)
    axes.text(0.05, 0.05, f"{length_um:g} µm", va="bottom", size=small_pt(), bbox=BACKING, transform=above)
