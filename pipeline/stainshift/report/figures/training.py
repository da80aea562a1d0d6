"""Training curves."""

from collections.abc import Iterator
from typing import Any

from stainshift.config.registry import model_kinds, segmenter_kinds
from stainshift.report.design import recipe_row
from stainshift.report.figures import style
from stainshift.report.figures.layout import PanelSize
from stainshift.report.figures.style import Drawing, Grid
from stainshift.report.result_types import OUTSIDE
from stainshift.report.results import Results

QUANTITIES = {
    "learning_rate": "Learning rate",
    "bits_per_dim": "Bits per dimension",
    "cross_entropy": "Cross-entropy",
    "lab": "Lab loss",
}


def quantity_title(quantity: str) -> str:
    return QUANTITIES.get(quantity, f"{quantity.capitalize()} loss")


def _flagged(results: Results, model: dict[Any, Any]) -> bool:
    """Return whether the model failed a quality check in any direction that it serves."""
    if model["kind"] in segmenter_kinds():  # It may have the name of a method.
        return False
    stains = set(model["stains"].split(" ↔ "))
    for way in (*results.design.all_directions, *results.design.normalising):
        serves = stains == {way.image_stain, way.model_stain} or stains == {way.model_stain}
        if serves and results.checks.flags(way, model["method"], model["seed"]):
            return True
    return False


def draw_training_curves(results: Results) -> Iterator[Drawing]:
    colours = style.method_colours(results)
    trained = results.models.rows.query(f"steps > 1 and kind != {OUTSIDE!r}")
    histories = dict(iter(results.history.groupby("model")))
    for kind, models in trained.groupby("kind", sort=False):
        found = results.history.loc[results.history["model"].isin(models["model"]), "quantity"].unique()
        quantities = sorted(found, key=lambda quantity: quantity == "learning_rate")
        size = PanelSize(least_em=7, most=0.3, aspect=0.2, lines=3.5)
        grid = Grid(results, models["stains"].nunique(), len(quantities), size, sharex=True)
        for row, (stains, of_stains) in zip(grid.panels, models.groupby("stains", sort=False), strict=True):
            for axes, quantity in zip(row, quantities, strict=True):
                is_f1 = (kind, quantity) == ("classification", "validation")
                title = "1 − validation F1" if is_f1 else quantity_title(quantity)
                axes.set(title=title, xlabel="Epoch", ylabel=str(stains))
            for model in of_stains.to_dict("records"):
                history = histories[model["model"]]
                for axes, quantity in zip(row, quantities, strict=True):
                    curve = history[history["quantity"] == quantity]
                    label = recipe_row(model["method"]) if kind == "adapted" else model["method"]
                    colour = colours.get(label, "black")
                    (line,) = axes.plot(curve["epoch"], curve["value"], color=colour, lw=0.6, alpha=0.8)
                    line.set(label=results.titles.get(label), gid="legend" if label in colours else None)
                    grid.record(
                        model=model["model"], quantity=quantity, epoch=curve["epoch"], value=curve["value"]
                    )
                    if len(curve) and _flagged(results, model):
                        style.mark_failure(axes, curve["epoch"].iloc[-1], curve["value"].iloc[-1], colour)
                    if quantity == "validation":
                        kept = curve[curve["epoch"] == model["kept_epoch"]]
                        axes.plot(kept["epoch"], kept["value"], "o", ms=4, color=colour)
            row[-1].set_ylim(0, 1.1 * row[-1].get_ylim()[1])
        kept_note = " A dot marks the epoch that was kept." if "validation" in quantities else ""
        caption = f"{model_kinds()[str(kind)].title} training, with a line for each model. "
        caption += (
            f"An epoch is one round of training, and a loss is an error that it tries to lower.{kept_note}"
        )
        yield grid.drawing(f"training_{kind!s}", "training", caption)
