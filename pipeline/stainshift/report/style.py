"""The look that all figures share."""

import math
import textwrap
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from PIL import Image

from stainshift.report.results import Results
from stainshift.study.config import UNTRANSLATED
from stainshift.study.result_files import PICTURES

RC: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 170,
}
WIDTH_IN = 7.2
# The palettes of Okabe and Ito and of Paul Tol, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933")
GREY = "#808080"
TRUTH, PREDICTION = "#FFE800", "#00E5FF"


@dataclass(frozen=True)
class Drawing:
    name: str
    section: str
    caption: str
    figure: Figure


def method_colours(results: Results) -> dict[str, str]:
    return {UNTRANSLATED: GREY, **dict(zip(results.method_kinds, cycle(PALETTE), strict=False))}


def grid(rows: int, columns: int, size_in: tuple[float, float], **sharing: Any) -> tuple[Figure, Any]:
    """A figure with room for a legend and a (rows, columns) array of axes, each panel of about this size."""
    figure = Figure((max(3.6, columns * size_in[0] + 0.5), rows * size_in[1] + 0.7), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def wrapped(label: str, width: int = 18) -> str:
    return textwrap.fill(label, width)


def legend_below(figure: Figure) -> None:
    entries = {
        line.get_label(): line
        for axes in figure.axes
        for line in (*axes.lines, *axes.patches)
        if line.get_gid() == "legend"
    }
    if entries:
        columns = min(len(entries), max(1, int(figure.get_figwidth() / 1.5)))
        figure.legend(entries.values(), map(str, entries), loc="outside lower center", ncols=columns)


def load_picture(results: Results, file: str) -> np.ndarray:
    with Image.open(results.folder / PICTURES / file) as image:
        return np.asarray(image)


def show_tissue(axes: Axes, rgb: np.ndarray) -> None:
    axes.imshow(rgb, interpolation="none")
    axes.set(xticks=[], yticks=[], frame_on=False)


def stipple(axes: Axes, mask: np.ndarray) -> None:
    """Show which side of an outline is inside. A tint would falsify the stain's colour."""
    step = max(1, mask.shape[1] // 14)
    rows, columns = np.nonzero(mask[step // 2 :: step, step // 2 :: step])
    dots = columns * step + step // 2, rows * step + step // 2
    axes.plot(*dots, "o", ms=1.9, mfc=PREDICTION, mec="black", mew=0.3)


def scale_bar(axes: Axes, width_px: int, mpp: float) -> None:
    most_um = 0.4 * width_px * mpp
    decade = 10 ** math.floor(math.log10(most_um))
    length_um = max(factor * decade for factor in (1, 2, 5) if factor * decade <= most_um)
    share = length_um / mpp / width_px
    drawn: dict[str, Any] = {"color": "black", "transform": axes.transAxes}
    halo = withStroke(linewidth=3.5, foreground="white")
    axes.plot([0.05, 0.05 + share], [0.05, 0.05], lw=2, solid_capstyle="butt", path_effects=[halo], **drawn)
    halo = withStroke(linewidth=2, foreground="white")
    axes.text(0.05, 0.09, f"{length_um:g} µm", fontsize=7, path_effects=[halo], **drawn)
