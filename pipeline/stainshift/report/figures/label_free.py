"""Each label-free score against F1."""

from collections.abc import Iterator

from stainshift.report.figures.style import Drawing, Grid, method_colours
from stainshift.report.ranking import SCORE_NAMES, choices
from stainshift.report.results import Results


def draw_scores_against_f1(results: Results) -> Iterator[Drawing]:
    tested, colours = [choice for choice in choices(results) if choice.trials], method_colours(results)
    if not tested:
        return
    lines = 4 + 4 * len(tested)
    grid = Grid(results, len(tested), len(SCORE_NAMES), aspect=0.8, most=0.25, lines=lines, sharey=True)
    for row, choice in zip(grid.panels, tested, strict=True):
        row[0].set(ylabel=grid.wrapped(f"F1, {choice.direction}", 0.8), ylim=(-0.03, 1))
        for axes, (score, name) in zip(row, SCORE_NAMES.items(), strict=True):
            axes.set_xlabel(name)
            for method, own in choice.ranked.groupby("method"):
                colour, failed = colours[str(method)], own[own["flags"] != ""]
                axes.plot(own[score], own["f1"], "o", ms=4, mew=0, color=colour, label=method, gid="legend")
                axes.plot(failed[score], failed["f1"], "o", ms=1.8, mew=0, color="white")
    grid.legend()
    caption = (
        "Held-out F1 against each label-free score. A dot is one translator seed at one epoch, and a ring is "
        "one that failed a check."
    )
    yield Drawing("label_free", "trials", caption, grid.figure)
