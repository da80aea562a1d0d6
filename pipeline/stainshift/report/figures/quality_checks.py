"""Failed checks, failure cases and cycle reconstructions (Vasiljević et al., Figures 12 and 13)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke

from stainshift.core.columns import DIRECTION
from stainshift.report.failures import failures, which_translator
from stainshift.report.figures import style
from stainshift.report.figures.montage import montage, square
from stainshift.report.figures.style import Drawing, Grid, MethodRows
from stainshift.report.outlines import TRUTH
from stainshift.report.results import Direction, Results

CASES = 6


def draw_failures(results: Results) -> Iterator[Drawing]:
    for failure in failures(results):
        pairs = failure.direction.rows(results.pictures, kind="failure", method=failure.method)
        if not (cases := pairs.to_dict("records")):
            continue
        rows = [
            ("real", [square(case, 0, real=True) for case in cases]),
            ("translated", [square(case, 1) for case in cases]),
        ]
        titles = [f"It {case['flags']} ({which_translator(case)})" for case in cases]
        caption = (
            f"{results.title(failure.method)}, {failure.direction}: for each check that it fails, the patch "
            "that is worst by that check's own measure."
        )
        name = f"failed_check_{failure.number}"
        yield Drawing(name, name, caption, montage(results, titles, rows))


def draw_inventions(results: Results) -> Iterator[Drawing]:
    found = results.pictures[results.pictures["kind"] == "invention"].sort_values(
        "invention", ascending=False
    )
    worst = found.drop_duplicates([*DIRECTION, "method"])
    # Each direction's worst comes before any direction's second worst.
    turn = worst.groupby(DIRECTION).cumcount()
    cases = worst.assign(turn=turn).sort_values("turn", kind="stable").head(CASES).to_dict("records")
    if not cases:
        return
    grid = Grid(results, 2, len(cases), aspect=1, most=0.25, lines=7)
    halo: list[Any] = [withStroke(linewidth=1.8, foreground="black")]
    for panels, case in zip(grid.panels.T, cases, strict=True):
        direction, seed = Direction(case["image_stain"], case["model_stain"]), case["method_seed"]
        for axes, rgb in zip(panels, np.hsplit(style.load_picture(results, case["file"]), 2), strict=True):
            style.show_tissue(axes, rgb)
            ring = Circle((case["x"], case["y"]), len(rgb) / 9, fill=False, color=TRUTH, lw=0.9)
            axes.add_patch(ring).set_path_effects(halo)
            axes.set(xlim=(-0.5, len(rgb) - 0.5), ylim=(len(rgb) - 0.5, -0.5))
        style.scale_bar(panels[0], len(rgb), case["mpp"])
        panels[0].set_title(grid.wrapped(str(direction)))
        mark = results.mark(direction, case["method"], seed)
        panels[1].set_xlabel(grid.wrapped(f"{results.title(case['method'])}, seed {seed:.0f}{mark}"))
    grid.make_room_for(axes.get_xlabel() for axes in grid.panels[1])
    for axes, label in zip(grid.panels[:, 0], ("real", "translated"), strict=True):
        axes.set_ylabel(label)
    caption = (
        "The largest changes of structure, whether or not the translator failed a check. The yellow ring "
        "marks where a translation differs most from a mere recolouring of the real patch, so that something "
        "may have been invented or erased. Every study has such places: a pathologist must say whether they "
        "are plausible."
    )
    yield Drawing("failure_cases", "failures", caption, grid.figure)


def draw_reconstructions(results: Results) -> Iterator[Drawing]:
    patches, colours = results.reconstructions, style.method_colours(results)
    directions = [way for way in results.directions(to_source=False) if not way.rows(patches).empty]
    methods = [method for method in results.methods if (patches["method"] == method).any()]
    if not directions:
        return
    rows = MethodRows(results, methods)
    grid = Grid(
        results,
        2,
        len(directions),
        aspect=0,
        most=0.7,
        lines=11 + 2 * rows.lines,
        sharey=True,
        sharex="row",
    )
    for panels, way in zip(grid.panels.T, directions, strict=True):
        panels[0].set_title(grid.wrapped(f"through {way.model_stain}", 0.6))
        for axes, measure, label in zip(panels, ("ssim", "psnr"), ("SSIM", "PSNR (dB)"), strict=True):
            for position, method in enumerate(methods):
                values = way.rows(patches, method=method)[measure]
                look = {"facecolor": (colours[method], 0.5), "edgecolor": colours[method]}
                axes.boxplot(
                    values,
                    positions=[position],
                    orientation="horizontal",
                    widths=0.65,
                    whis=(0, 100),
                    patch_artist=True,
                    boxprops=look,
                    medianprops={"color": "black"},
                    whiskerprops={"color": colours[method]},
                    showcaps=False,
                    manage_ticks=False,
                )
                if mark := results.mark(way, method) or results.mark(way.reverse, method):
                    axes.text(1, position, mark, va="center", transform=axes.get_yaxis_transform())
            axes.set_xlabel(label)
            rows.label(axes)
    counts = patches.groupby("content")["patch"].nunique()
    caption = (
        f"{results.source} patches translated to each stain and back, against the originals: "
        f"{counts.get('objects', 0)} on objects and {counts.get('tissue', 0)} on other tissue, with all "
        "translators. Higher is more alike, in structural similarity (SSIM) and in peak signal-to-noise "
        "ratio (PSNR). Boxes are quartiles, and whiskers the range. A good return does not mean a good "
        "translation."
    )
    yield Drawing("reconstruction", "reconstruction", caption, grid.figure)
