"""PixelCNN++ likelihoods and samples (Vasiljević et al., Figures 14 to 17)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from stainshift.config.study import UNTRANSLATED
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.directions import Direction
from stainshift.report.figures import style
from stainshift.report.figures.layout import PanelSize
from stainshift.report.figures.style import Drawing, Grid
from stainshift.report.marks import FLAGGED
from stainshift.report.results import Results

BINS = 24
LEAST_BIN_BITS = 0.01
TAIL_PERCENT = 1
FAR_OUT = 3
TAILS = (
    f"Not drawn are the {TAIL_PERCENT}% of tiles at each end of a curve, and those over {FAR_OUT} "
    "interquartile ranges above its upper quartile."
)
SPLIT_LINES = {"train": ":", "val": "--", "adapt": "-.", "test": "-"}
Curve = tuple[pd.Series, dict[str, Any]]


def _densities(grid: Grid, axes: Axes, curves: list[Curve], title: str) -> None:
    """Histograms, joined as lines so that several can overlap.

    Each has bins of its own, no narrower than the first's, so that a far-off one does not blur the others.
    """
    widths = []
    for bits, look in curves:
        if bits.empty:
            continue
        low, first, third, high = np.percentile(bits, [TAIL_PERCENT, 25, 75, 100 - TAIL_PERCENT])
        high = min(high, third + FAR_OUT * (third - first))
        widths.append((high - low) / min(BINS, 2 * round(len(bits) ** 0.3)))
        width = max(widths[0], widths[-1], LEAST_BIN_BITS)
        edges = np.arange(low - width / 2, high + width, width)
        density = np.histogram(bits, edges)[0] / len(bits) / width
        middles = np.r_[edges[0], edges[:-1] + width / 2, edges[-1]]
        (line,) = axes.plot(middles, np.pad(density, 1), gid="legend")
        line.set(**look)
        grid.record(panel=title, curve=look["label"], bits_per_dim=middles, density=np.pad(density, 1))
    axes.set(title=title, xlabel="Bits per dimension", ylabel="Density", ylim=(0, None))


def _real(results: Results, stain: str) -> dict[str, pd.Series]:
    """By split, the bits per dimension of a stain's real tiles under its own PixelCNN++."""
    tiles = Direction(stain, stain).rows(results.likelihoods)
    return {str(split): rows["bits_per_dim"] for split, rows in tiles.groupby("split")}


def draw_real_likelihoods(results: Results) -> Iterator[Drawing]:
    real = {stain: splits for stain in results.design.stains if (splits := _real(results, stain))}
    if not real:
        return
    grid = Grid(results, 1, len(real), PanelSize(least_em=11, most=0.4, aspect=0.75))
    for axes, (stain, splits) in zip(grid.panels.flat, real.items(), strict=True):
        curves: list[Curve] = [
            (splits[split], {"label": SPLIT_NAMES[split], "ls": line, "color": "black", "lw": 0.9})
            for split, line in SPLIT_LINES.items()
            if split in splits
        ]
        _densities(grid, axes, curves, stain)
    caption = (
        "How unexpected real tiles of each split are to a model of their own stain (PixelCNN++). More bits "
        f"are more unexpected. The curves should be alike. {TAILS}"
    )
    yield grid.drawing("likelihood_real", "likelihood", caption)


def draw_translated_likelihoods(results: Results) -> Iterator[Drawing]:
    tiles, colours = results.likelihoods, style.method_colours(results)
    for to_source, name in ((True, "likelihood_to_source"), (False, "likelihood_from_source")):
        shown = [way for way in results.design.directions(to_source=to_source) if not way.rows(tiles).empty]
        if not shown:
            continue
        grid = Grid(results, 1, len(shown), PanelSize(least_em=18, most=0.55, aspect=0.6))
        for axes, way in zip(grid.panels.flat, shown, strict=True):
            real, translated = _real(results, way.model_stain), way.rows(tiles)
            held_out = [real[split] for split in ("test", "adapt", "val", "train") if split in real][:1]
            curves: list[Curve] = [
                (bits, {"label": "real", "color": "black", "lw": 1.7}) for bits in held_out
            ]
            for method in results.design.methods:
                look: dict[str, Any] = {"label": results.titles[method], "color": colours[method], "lw": 0.9}
                if results.checks.flags(way, method):
                    axes.plot([], [], **look, gid="legend")
                    axes.plot([], [], ":", color="black", label=f"{FLAGGED} failed a check", gid="legend")
                    look |= {"ls": ":", "gid": None}
                elif method == UNTRANSLATED:
                    look |= {"ls": "--"}
                curves.append((translated.loc[translated["method"] == method, "bits_per_dim"], look))
            _densities(grid, axes, curves, str(way))
        caption = (
            f"How unexpected tiles translated {'to' if to_source else 'from'} {results.source} are to a "
            "model (PixelCNN++) of the stain that they imitate. The nearer to the real curve, the better: "
            f"fewer bits mean smoother images, not better ones. {TAILS}"
        )
        yield grid.drawing(name, "likelihood", caption)


def draw_generated_tiles(results: Results) -> Iterator[Drawing]:
    tiles = results.pictures.of_kind("generated")
    if tiles.empty:
        return
    size = PanelSize(least_em=4.5, most=0.14, aspect=1)
    grid = Grid(results, tiles["model_stain"].nunique(), tiles["example"].nunique(), size, may_turn=True)
    for row, (stain, rows) in zip(grid.panels, tiles.groupby("model_stain", sort=False), strict=True):
        for axes, tile in zip(row, rows.to_dict("records"), strict=True):
            rgb = results.pictures.load(tile["file"])
            style.show_tissue(axes, rgb)
            axes.set_ylabel(str(stain))
        style.scale_bar(row[0], rgb.shape[1], tile["mpp"])
    yield Drawing(
        "pixelcnn_samples", "likelihood", "Tiles generated by a model of each stain (PixelCNN++).", grid
    )
