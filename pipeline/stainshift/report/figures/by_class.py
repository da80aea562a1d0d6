"""With several classes: each method's F1 in each of them."""

from collections.abc import Iterator

from stainshift.report.comparison import comparisons
from stainshift.report.figures.scores import bar_panels
from stainshift.report.figures.style import Drawing
from stainshift.report.results import Results


def draw_classes(results: Results) -> Iterator[Drawing]:
    for way in results.design.all_directions:
        shown = {
            str(view.one_class): found for view in results.class_views for found in comparisons(view, [way])
        }
        if shown:
            name = results.design.file_name("by_class", way)
            yield bar_panels(results, name, "by_class", f"of each class, for {way}", shown)
