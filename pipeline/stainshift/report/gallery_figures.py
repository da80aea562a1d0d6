"""Galleries of translations with their segmentations (first paper, Figures 4, 7 and 8)."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from stainshift.report import style
from stainshift.report.results import Results
from stainshift.report.style import Drawing
from stainshift.study.base import slug
from stainshift.study.labels import OBJECT


def _panel(results: Results, axes: Axes, picture: dict[Any, Any], *, with_scale: bool) -> None:
    rgb = style.load_picture(results, picture["file"])
    style.show_tissue(axes, rgb)
    if with_scale:
        style.scale_bar(axes, rgb.shape[1], picture["mpp"])
    if pd.isna(picture["overlay"]):
        return
    overlay = style.load_picture(results, picture["overlay"])
    halo: list[Any] = [withStroke(linewidth=1.7, foreground="black")]
    for mask, colour, label in (
        (overlay[..., 0] == OBJECT, style.TRUTH, "annotated"),
        (overlay[..., 1] > 0, style.PREDICTION, "predicted"),
    ):
        if mask.any() and not mask.all():
            axes.contour(mask, [0.5], colors=colour, linewidths=0.9).set_path_effects(halo)
            axes.plot([], [], color=colour, lw=0.9, path_effects=halo, label=label, gid="legend")
    if overlay[..., 1].any():
        style.stipple(axes, overlay[..., 1] > 0)
    axes.set(xlim=(-0.5, rgb.shape[1] - 0.5), ylim=(rgb.shape[0] - 0.5, -0.5))


def draw_galleries(results: Results) -> Iterator[Drawing]:
    shown = results.pictures[results.pictures["kind"].isin(["translation", "reference"])]
    directions = shown.groupby(["image_stain", "model_stain"], sort=False)
    for number, ((image_stain, model_stain), pictures) in enumerate(directions, 1):
        rows = pictures["example"].nunique()
        columns = len(pictures) // rows
        side_in = max(1.15, min(1.7, (style.WIDTH_IN - 0.5) / columns))
        figure, panels = style.grid(rows, columns, (side_in, side_in))
        for index, (axes, picture) in enumerate(zip(panels.flat, pictures.to_dict("records"), strict=True)):
            row, column = divmod(index, columns)
            _panel(results, axes, picture, with_scale=column in (0, columns - 1))
            if row == 0:
                real = {0: f"real {image_stain}", columns - 1: f"real {model_stain}"}
                axes.set_title(style.wrapped(real.get(column, picture["method"])))
            if column == 0:
                axes.set_ylabel(style.wrapped(picture["sample"], 22), fontsize=6.5)
        style.legend_below(figure)
        caption = (
            f"{image_stain} → {model_stain}, with the first seed of each model. The last column "
            f"shows other, real {model_stain} tissue. Examples are chosen without regard to their scores. "
            "Each window is translated on its own, so seams may show."
        )
        name = f"gallery_{number}_{slug(str(image_stain), 'to', str(model_stain))}"
        yield Drawing(name, "gallery", caption, figure)
