"""With several classes: each method's F1 in each of them."""

from collections.abc import Iterator

from stainshift.report.comparison import comparisons
from stainshift.report.figures.scores import draw_bars
from stainshift.report.figures.style import Drawing, Grid
from stainshift.report.results import Results
from stainshift.scoring.f1 import pooled


def draw_classes(results: Results) -> Iterator[Drawing]:
    for way in results.all_directions:
        shown = [own for view in results.class_views for own in comparisons(view, [way])]
        if not shown:
            continue
        methods = results.planned_methods(way)
        lines = 4 + (5 + 1.5 * len(methods)) * -(-len(shown) // 4)
        grid = Grid.wrapping(results, len(shown), 4, aspect=0, most=0.45, lines=lines, sharey=True)
        for axes, comparison in zip(grid.panels, shown, strict=True):
            draw_bars(axes, comparison, methods, pooled(comparison.results.scores))
            axes.set_title(grid.wrapped(comparison.results.one_class or "", 0.75))
        grid.legend()
        caption = (
            f"Pixel F1 of each class, for {way}. A dot is one translator seed with one U-Net seed; a bar is "
            "their "
            "mean. The baseline is the images' own U-Nets, and chance is the F1 of marking all tissue."
        )
        yield Drawing(results.file_name("by_class", way), "by_class", caption, grid.figure)
