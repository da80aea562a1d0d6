"""The two figures that say whether translation helps: one piece of tissue, and what each approach gains."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from stainshift.config.model_recipes import CONTROL_RECIPE
from stainshift.config.study import UNTRANSLATED
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.comparison import Comparison, comparisons
from stainshift.report.estimates import Reported, scored_segmenters
from stainshift.report.figures.galleries import Examples, outlining_model
from stainshift.report.figures.layout import PanelSize
from stainshift.report.figures.montage import montage
from stainshift.report.figures.style import GREY, Drawing, Grid, RowLabels, method_colours
from stainshift.report.results import Results
from stainshift.report.tables.formats import PIXEL_F1


def draw_tissue(results: Results) -> Iterator[Drawing]:
    """Of the first target that has translations, by its best method or else by its first."""
    for pictures in Examples.of(results, results.design.directions(to_source=True)):
        direction, methods = pictures.direction, pictures.values("method")[1:]
        best = next((comparison.translator for comparison in comparisons(results, [direction])), None)
        method = best if best in methods else next(iter(methods), None)
        real, translated = pictures.find(0), method and pictures.find(0, method)
        if not (real and translated):
            continue
        titles = [f"Real {direction.image_stain}", f"Translated to {direction.model_stain}"]
        row = [picture | {"overlay": None} for picture in (real, translated)]
        caption = (
            f"One area of {real['sample']}, chosen without regard to its score, and its translation by "
            f"{results.titles[str(method)]}."
        )
        if pd.notna(real["overlay"]) and not direction.rows(results.label_free).empty:
            titles, row = [*titles, "Outlines before", "Outlines after"], [*row, real, translated]
            segmenter = outlining_model(results, results.source)
            caption += f" The predicted outlines are those of {segmenter}, before and after translation."
        grid = montage(results, titles, [("", row)])
        yield Drawing("example", "opening", caption, grid)
        return


class Gain(NamedTuple):
    label: str
    estimate: Reported
    colour: str


def _gains(comparison: Comparison) -> Iterator[Gain]:
    results, direction = comparison.results, comparison.direction
    before, colours = comparison.scored[UNTRANSLATED], method_colours(results)
    if comparison.translator and comparison.gain:
        label = f"After {results.marks.title(comparison.translator, direction)}"
        yield Gain(label, comparison.gain, colours[comparison.translator])
    for name, recipe in results.design.recipes.items():
        if recipe != CONTROL_RECIPE and name in comparison.scored:
            yield Gain(results.titles[name], comparison.scored[name].minus(before), colours[name])
    for name, scored in scored_segmenters(results, direction, comparison.split).items():
        yield Gain(results.design.segmenter_title(name), scored.minus(before, shared_seeds=False), "black")
    if comparison.baseline:
        yield Gain("U-Net with own labels", comparison.baseline.minus(before, shared_seeds=False), GREY)


def draw_gains(results: Results) -> Iterator[Drawing]:
    every = comparisons(results, results.design.directions(to_source=True))
    shown = [
        (comparison, gains)
        for comparison in every
        if comparison.complete and (gains := list(_gains(comparison)))
    ]
    if not shown:
        return
    rows = [RowLabels(results, [gain.label for gain in gains]) for _, gains in shown]
    size = PanelSize(least_em=10, most=0.5, lines=[labels.lines for labels in rows])
    grid = Grid(results, len(shown), 1, size, sharex=True)
    for (axes,), labels, (comparison, gains) in zip(grid.panels, rows, shown, strict=True):
        for position, (_, estimate, colour) in enumerate(gains):
            dashes = (0, (2, 1)) if estimate.one_seed else "-"
            axes.plot([estimate.low, estimate.high], [position] * 2, color=colour, ls=dashes)
            axes.plot(estimate.value, position, "o", color=colour, ms=5)
            beside = axes.get_yaxis_transform()
            axes.text(1.02, position, f"{estimate.value:+z.3f}", va="center", transform=beside)
        axes.axvline(0, color="black", lw=0.6)
        labels.label(axes)
        before = comparison.scored[UNTRANSLATED].runs.mean
        about = {"stain": comparison.direction.image_stain, "split": comparison.split, "f1_before": before}
        for gain in gains:
            grid.record(**about, model=gain.label, **gain.estimate.columns("change"))
        title = f"{comparison.direction.image_stain}: F1 {before:.3f} before"
        axes.set(title=title, xlabel="Change in F1")
    splits = " or ".join(dict.fromkeys(SPLIT_NAMES[comparison.split] for comparison, _ in shown))
    caption = (
        f"The change in {PIXEL_F1} on the {splits} images, from the {results.source} U-Nets without "
        "translation. Right of zero is better."
    )
    if any(comparison.baseline for comparison, _ in shown):
        caption += " “With own labels” is the U-Nets that learnt the images' own stain."
    estimates = [gain.estimate for _, gains in shown for gain in gains if gain.estimate.has_interval]
    if estimates:
        caption += " A line is a 95% interval."
    if any(estimate.one_seed for estimate in estimates):
        caption += " It is dashed where a model was trained only once."
    yield grid.drawing("gains", "opening", caption)
