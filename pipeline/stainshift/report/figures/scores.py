"""MDS1 by method, over the epochs (Vasiljević et al., Figure 10) and against the label-free scores."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from matplotlib.axes import Axes

from stainshift.report.cells import PENDING
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.comparison import Comparison, comparisons
from stainshift.report.estimates import Reported
from stainshift.report.figures.layout import PanelSize
from stainshift.report.figures.style import (
    DOT_LOOK,
    GREY,
    Drawing,
    Grid,
    RowLabels,
    mark_failure,
    method_colours,
)
from stainshift.report.ranking import CANDIDATE, Ranking, rankings
from stainshift.report.results import Results
from stainshift.report.tables.formats import PIXEL_F1
from stainshift.report.tables.ranking import score_meanings
from stainshift.scoring.f1 import FINAL
from stainshift.scoring.ranking import LEAST_METHODS, REALISM_SCORES, SCORES

BLIND_TO_STAIN = (
    "An encoder that works on any stain may hardly notice the stain. If the untranslated images lie near the "
    "left, the distances measure artefacts more than likeness to the other stain."
)


def _chance_line(draw: Callable[..., object], comparison: Comparison) -> None:
    if not math.isnan(comparison.chance):
        draw(comparison.chance, color=GREY, ls="-.", lw=0.8, label="chance", gid="legend")


def _draw_bars(axes: Axes, comparison: Comparison, methods: list[str], record: Callable[..., None]) -> None:
    results, direction, runs = comparison.results, comparison.direction, comparison.results.scores.runs
    for position, method in enumerate(methods):
        colour = method_colours(results)[method]
        if method not in comparison.scored:
            if method in results.design.planned_methods(direction):
                axes.text(0.02, position, PENDING, va="center", color=GREY)
            continue
        scored = comparison.scored[method]
        f1 = scored.f1()
        axes.barh(position, f1.value, height=0.75, color=colour, alpha=0.35, lw=0)
        record(shown="mean", method=method, **f1.columns("f1"))
        axes.plot(
            [f1.low, f1.high],
            [position + 0.25] * 2,
            color="black",
            lw=0.8,
            ls=(0, (2, 1)) if scored.one_seed else "-",
            label="95%, one seed" if scored.one_seed else "95% interval",
            gid="legend" if f1.has_interval else None,
        )
        for run in direction.rows(runs, method=method, split=comparison.split, epoch=FINAL).to_dict(
            "records"
        ):
            if results.checks.flags(direction, method, run["method_seed"]):
                mark_failure(axes, run["f1"], position - 0.1, colour)
            else:
                axes.plot(run["f1"], position - 0.1, color=colour, **DOT_LOOK)
            record(
                shown="run",
                **{column: run[column] for column in ("method", "f1", "method_seed", "model_seed")},
            )
    if comparison.baseline:
        baseline = comparison.baseline.runs.mean
        axes.axvline(baseline, color="black", ls="--", lw=0.8, label="with own labels", gid="legend")
        record(shown="with own labels", f1=baseline)
    record(shown="chance", f1=comparison.chance)
    _chance_line(axes.axvline, comparison)
    axes.set(xlabel=f"{SPLIT_NAMES[comparison.split].capitalize()} F1", xlim=(0, 1))
    axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])


def bar_panels(
    results: Results, name: str, section: str, subject: str, shown: dict[str, Comparison]
) -> Drawing:
    """A panel of bars under each title."""
    methods = results.design.planned_methods(*(comparison.direction for comparison in shown.values()))
    rows = RowLabels(results, [results.titles[method] for method in methods])
    grid = Grid(results, 1, len(shown), PanelSize(least_em=7, most=0.6, lines=rows.lines), sharey=True)
    for axes, (title, comparison) in zip(grid.panels.flat, shown.items(), strict=True):
        _draw_bars(axes, comparison, methods, partial(grid.record, panel=title, split=comparison.split))
        rows.label(axes)
        axes.set_title(title)
    caption = (
        f"{PIXEL_F1} {subject}. A dot is one trained translator with one trained U-Net, and a bar is their "
        "mean. “No translation” is the same U-Nets on the images as they are. The short line along a bar is "
        "its 95% interval, which is dashed if a model was trained only once. The grey dash-dotted line is "
        "chance: the F1 of marking all tissue."
    )
    if any(comparison.baseline for comparison in shown.values()):
        caption += (
            " The black dashed line, “with own labels”, is the U-Nets that learnt the images' own stain."
        )
    return grid.drawing(name, section, caption)


def draw_mds1(results: Results) -> Iterator[Drawing]:
    for to_source, name in ((True, "mds1_to_source"), (False, "mds1_from_source")):
        every = comparisons(results, results.design.directions(to_source=to_source))
        if shown := {str(comparison.direction): comparison for comparison in every}:
            subject = f"after each translation {'to' if to_source else 'from'} {results.source}"
            yield bar_panels(results, name, "mds1", subject, shown)


def _learning_rate(
    results: Results, axes: Axes, target: str, methods: list[str], record: Callable[..., None]
) -> None:
    """Draw the translators' learning rates, on an axis of their own at the right."""
    models, stains = results.models.rows, f"{results.source} ↔ {target}"
    models = models[models["method"].isin(methods) & (models["stains"] == stains)].drop_duplicates("method")
    rates = results.history[results.history["model"].isin(models["model"])].query(
        "quantity == 'learning_rate'"
    )
    if rates.empty:
        return
    right = axes.twinx()
    for _, rate in rates.groupby("model"):
        right.plot(
            rate["epoch"], rate["value"], color=GREY, ls=":", lw=0.9, label="learning rate", gid="legend"
        )
        record(shown="learning rate", epoch=rate["epoch"], learning_rate=rate["value"])
    right.set(ylabel="Learning rate", ylim=(0, 1.05 * rates["value"].max()))
    right.spines["right"].set_visible(True)


def draw_epochs(results: Results) -> Iterator[Drawing]:
    runs, colours = results.scores.runs, method_colours(results)
    every = comparisons(results, results.design.directions(to_source=True))
    shown = [c for c in every if (c.direction.rows(runs)["epoch"] != FINAL).any()]
    if not shown:
        return
    grid = Grid(results, 1, len(shown), PanelSize(least_em=16, most=0.55, aspect=0.65))
    for axes, comparison in zip(grid.panels.flat, shown, strict=True):
        direction, scores = comparison.direction, comparison.direction.rows(runs, split=comparison.split)
        methods = [
            m for m in results.design.methods if (scores.loc[scores["method"] == m, "epoch"] != FINAL).any()
        ]
        record = partial(grid.record, panel=str(direction), split=comparison.split)
        for method in methods:
            last = str(dict(results.design.method_settings[method])["epochs"])
            points = (
                scores[scores["method"] == method]
                .groupby(["method_seed", "epoch"])[["f1"]]
                .mean()
                .reset_index()
            )
            points = points.assign(x=points["epoch"].replace(FINAL, last).astype(int)).sort_values("x")
            for _, seed in points.groupby("method_seed"):
                axes.plot(seed["x"], seed["f1"], color=colours[method], lw=0.5, alpha=0.5)
            mean = points.groupby("x")["f1"].mean()
            record(
                shown="run",
                method=method,
                method_seed=points["method_seed"],
                epoch=points["x"],
                f1=points["f1"],
            )
            record(shown="mean", method=method, epoch=mean.index, f1=mean)
            axes.plot(
                mean, "o-", color=colours[method], lw=1.5, ms=3, label=results.titles[method], gid="legend"
            )
            for point in points.to_dict("records"):
                if results.checks.flags(direction, method, point["method_seed"], point["epoch"]):
                    mark_failure(axes, point["x"], point["f1"], colours[method])
        _chance_line(axes.axhline, comparison)
        record(shown="chance", f1=comparison.chance)
        _learning_rate(results, axes, direction.image_stain, methods, record)
        label = f"{SPLIT_NAMES[comparison.split].capitalize()} F1"
        axes.set(title=str(direction), xlabel="Epoch", ylabel=label, ylim=(0, 1), xlim=(0, None))
        axes.xaxis.get_major_locator().set_params(integer=True)
    caption = (
        f"{PIXEL_F1} as the translators' training goes on. A thin line is one training, averaged over the "
        "U-Nets; a thick line is their mean. The tables report the last epoch: none is chosen from these "
        "curves."
    )
    yield grid.drawing("mds1_by_epoch", "stability", caption)


def _dots(tested: list[Ranking]) -> str:
    has_rings = any((ranking.ranked["flags"] != "").any() for ranking in tested)
    return "A dot is one translator at one epoch of its training." + " A ring failed a check." * has_rings


def _candidates(grid: Grid, axes: Axes, ranking: Ranking, score: str) -> None:
    """F1 against the score, with a dot for each candidate."""
    colours, shown = method_colours(ranking.results), ranking.ranked.dropna(subset=[score, "f1"])
    about = {column: shown[column] for column in (*CANDIDATE, "flags", "f1")}
    grid.record(
        direction=str(ranking.direction), split=ranking.split, **about, score=score, value=shown[score]
    )
    for method, rows in ranking.ranked.groupby("method"):
        colour, failed = colours[str(method)], rows[rows["flags"] != ""]
        title = ranking.results.titles[str(method)]
        axes.plot(rows[score], rows["f1"], "o", ms=4, mew=0, color=colour, label=title, gid="legend")
        axes.plot(failed[score], failed["f1"], "o", ms=1.8, mew=0, color="white")


def draw_label_free_scores(results: Results) -> Iterator[Drawing]:
    tested = [ranking for ranking in rankings(results) if ranking.accuracies]
    if not tested:
        return
    # Realism has a figure of its own.
    shown = [[score for score in ranking.shown_scores if score not in REALISM_SCORES] for ranking in tested]
    size = PanelSize(least_em=5.5, most=0.35, aspect=0.2, lines=3.5)
    grid = Grid(results, len(tested), len(shown[0]), size, sharey=True)
    for row, ranking, scores in zip(grid.panels, tested, shown, strict=True):
        for axes, score in zip(row, scores, strict=True):
            axes.set(xlabel=SCORES[score].title, ylabel=f"F1, {ranking.direction}", ylim=(-0.03, 1))
            _candidates(grid, axes, ranking, score)
    splits = " or ".join(dict.fromkeys(SPLIT_NAMES[ranking.split or ""] for ranking in tested))
    caption = f"{PIXEL_F1} on the {splits} images against each score that needs no labels. {_dots(tested)}"
    caption += score_meanings(score for scores in shown for score in scores)
    yield grid.drawing("label_free", "trials", caption)


def draw_realism(results: Results) -> Iterator[Drawing]:
    tested = [ranking for ranking in rankings(results) if ranking.accuracies.keys() & REALISM_SCORES]
    if not tested:
        return
    size = PanelSize(least_em=10, most=0.4, aspect=0.2, lines=3.5)
    grid = Grid(results, len(tested), len(REALISM_SCORES), size, sharey=True)
    for row, ranking in zip(grid.panels, tested, strict=True):
        label = f"{SPLIT_NAMES[ranking.split or ''].capitalize()} F1, {ranking.direction}"
        for axes, (column, score) in zip(row, REALISM_SCORES.items(), strict=True):
            axes.set(xlabel=f"{score.title} (lower looks more real)", ylabel=label, ylim=(-0.03, 1))
            _candidates(grid, axes, ranking, column)
            if accuracy := ranking.accuracies.get(column):
                correlation = Reported(*accuracy.correlation)
                axes.set_title(f"Rank correlation {correlation}")
    caption = (
        "Does a translation that looks more real segment better? Both distances compare translated fields "
        "with real ones of the stain that they imitate, in the features of the pretrained segmenter's "
        "encoder. They are not Inception's KID and FID, and do not compare with published values of those. "
        "Spearman's correlation is signed so that 1 means that the more real always has the higher F1, and 0 "
        f"that realism says nothing of its rank. In brackets, from {LEAST_METHODS} methods on, its 95% "
        f"interval for other methods like these. {_dots(tested)} {BLIND_TO_STAIN}"
    )
    yield grid.drawing("realism", "realism", caption)
