"""A grid of stored pictures, with their outlines, scale bars and flags."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from stainshift.core.labels import OBJECT
from stainshift.report.directions import Direction
from stainshift.report.figures import style
from stainshift.report.figures.style import PICTURE, Grid
from stainshift.report.outlines import outline_colours
from stainshift.report.results import Results

Picture = dict[Any, Any]
"""A row of the pictures' index."""


def square(strip: Picture, number: int, *, real: bool = False) -> Picture:
    """One square of a strip. A `real` one is no translator's work, and bears no flag."""
    return strip | {"square": number} | ({"method": ""} if real else {})


def _outlines(results: Results, axes: Axes, picture: Picture) -> None:
    overlay = results.pictures.load(picture["overlay"])
    halo: list[Any] = [withStroke(linewidth=1.2, foreground="black")]
    for number, name in enumerate(results.study.unet.class_names or [""], 1):
        truth, predicted = outline_colours(number)
        dotted = " (dotted inside)" * (number == OBJECT)
        for mask, colour, label in (
            (overlay[..., 0] == number, truth, f"annotated {name}".strip()),
            (overlay[..., 1] == number, predicted, f"predicted {name}".strip() + dotted),
        ):
            if mask.any() and not mask.all():
                axes.contour(
                    mask, [0.5], colors=colour, linewidths=0.65, zorder=2 + 1 / number
                ).set_path_effects(halo)
            if mask.any():
                axes.plot([], [], color=colour, lw=0.9, path_effects=halo, label=label, gid="legend")
    style.stipple(axes, overlay[..., 1] == OBJECT)
    axes.set(xlim=(-0.5, overlay.shape[1] - 0.5), ylim=(overlay.shape[0] - 0.5, -0.5))


def montage(
    results: Results,
    titles: Sequence[str],
    rows: Sequence[tuple[str, Sequence[Picture | None]]],
    *,
    outlined: bool = True,
) -> Grid:
    """Rows of pictures, each with its label. A picture's `note` goes into its corner, with any flag.

    In a narrow figure the rows may become columns, so a caption cannot name a picture by its place.
    """
    grid = Grid(results, len(rows), len(titles), PICTURE, may_turn=True)
    last_scale = None
    for panels, (label, pictures) in zip(grid.panels, rows, strict=True):
        for column, (axes, title, picture) in enumerate(zip(panels, titles, pictures, strict=True)):
            axes.set(title=title, ylabel=label, xticks=[], yticks=[], frame_on=False)
            if picture is None:
                continue
            rgb = results.pictures.load(picture["file"])
            side_px = len(rgb)
            left = picture.get("square", 0) * side_px
            rgb = rgb[:, left : left + side_px]
            style.show_tissue(axes, rgb)
            if outlined and pd.notna(picture["overlay"]):
                _outlines(results, axes, picture)
            if column == 0:
                scale = rgb.shape[1], picture["mpp"]
                style.scale_bar(axes, *scale, labelled=scale != last_scale)  # A label hides tissue.
                last_scale = scale
            direction = Direction.of(picture)
            mark = results.marks.of(direction, picture["method"], picture["method_seed"], picture["epoch"])
            if note := (picture.get("note", "") + mark).strip():
                style.corner_note(axes, note)
    return grid
