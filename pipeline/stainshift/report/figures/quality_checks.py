"""Failed checks, failure cases and cycle reconstructions (Vasiljević et al., Figures 12 and 13)."""

from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke

from stainshift.report.directions import Direction
from stainshift.report.failures import failures, notes, which_translator
from stainshift.report.figures import style
from stainshift.report.figures.cases import show_cases, worst_cases
from stainshift.report.figures.layout import PanelSize
from stainshift.report.figures.montage import Picture, montage, square
from stainshift.report.figures.style import Drawing, Grid, RowLabels
from stainshift.report.outlines import TRUTH
from stainshift.report.results import Results

CASES = 6
BOX = "least", "lower_quartile", "median", "upper_quartile", "most"


def draw_failures(results: Results) -> Iterator[Drawing]:
    for failure in failures(results):
        pairs = failure.direction.rows(results.pictures.rows, kind="failure", method=failure.method)
        if not (cases := pairs.to_dict("records")):
            continue
        rows = [
            ("real", [square(case, 0, real=True) for case in cases]),
            ("translated", [square(case, 1) for case in cases]),
        ]
        titles = [f"It {case['flags']} ({which_translator(case)})" for case in cases]
        caption = (
            f"{results.titles[failure.method]}, {failure.direction}: for each check that it fails, the patch "
            "that is worst by that check's own measure."
        )
        name = f"failed_check_{failure.number}"
        yield Drawing(name, name, caption, montage(results, titles, rows))


def draw_notes(results: Results) -> Iterator[Drawing]:
    pictures = results.pictures.of_kind("note")
    for note in notes(results):
        if not (cases := pictures[pictures["flags"] == note.remark].head(CASES).to_dict("records")):
            continue
        rows = [
            ("real", [square(case, 0, real=True) for case in cases]),
            ("translated", [square(case, 1) for case in cases]),
        ]
        titles = [f"{results.titles[case['method']]}, {Direction.of(case)}" for case in cases]
        caption = f"The note “{note.remark}”: for each translator, the patch that it changes most."
        name = f"noted_check_{note.number}"
        yield Drawing(name, name, caption, montage(results, titles, rows))


def _ring(axes: Axes, case: Picture, _: int) -> None:
    halo: list[Any] = [withStroke(linewidth=1.8, foreground="black")]
    ring = Circle((case["x"], case["y"]), axes.images[0].get_size()[0] / 9, fill=False, color=TRUTH, lw=0.9)
    axes.add_patch(ring).set_path_effects(halo)


def draw_inventions(results: Results) -> Iterator[Drawing]:
    if not (cases := worst_cases(results.pictures.of_kind("invention"), "invention", CASES)):
        return
    labels = []
    for case in cases:
        method, seed = case["method"], case["method_seed"]
        mark = results.marks.of(Direction.of(case), method, seed)
        labels.append(f"{results.titles[method]}\nseed {seed:.0f}{mark}")
    grid = show_cases(results, cases, labels, _ring)
    caption = (
        "The largest changes of structure, whether or not the translator failed a check. The yellow ring "
        "marks where a translation differs most from a mere recolouring of the real patch, so that something "
        "may have been invented or erased. Every study has such places: a pathologist must say whether they "
        "are plausible."
    )
    yield Drawing("failure_cases", "failures", caption, grid)


def draw_reconstructions(results: Results) -> Iterator[Drawing]:
    patches, colours = results.reconstructions, style.method_colours(results)
    directions = [way for way in results.design.directions(to_source=False) if not way.rows(patches).empty]
    methods = [method for method in results.design.methods if (patches["method"] == method).any()]
    if not directions:
        return
    rows = RowLabels(results, [results.titles[method] for method in methods])
    size = PanelSize(least_em=7, most=0.6, lines=rows.lines)
    grid = Grid(results, 2, len(directions), size, sharey=True, sharex="row")
    for panels, way in zip(grid.panels.T, directions, strict=True):
        panels[0].set_title(f"through {way.model_stain}")
        for axes, measure, label in zip(panels, ("ssim", "psnr"), ("SSIM", "PSNR (dB)"), strict=True):
            for position, method in enumerate(methods):
                values = way.rows(patches, method=method)[measure]
                quartiles = dict(zip(BOX, values.quantile([0, 0.25, 0.5, 0.75, 1]), strict=True))
                grid.record(through=way.model_stain, method=method, measure=measure, **quartiles)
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
                if mark := results.marks.of(way, method) or results.marks.of(way.reverse, method):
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
    yield grid.drawing("reconstruction", "reconstruction", caption)
