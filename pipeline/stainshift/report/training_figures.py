"""Training curves."""

from collections.abc import Iterator

from stainshift.report import style
from stainshift.report.results import Results
from stainshift.report.style import Drawing

NAMES = {"unet": "U-Net", "cyclegan": "CycleGAN", "restainnet": "RestainNet", "pixelcnn": "PixelCNN++"}
QUANTITIES = {
    "learning_rate": "Learning rate",
    "bits_per_dim": "Bits per dimension",
    "cross_entropy": "Cross-entropy",
    "lab": "Lab loss",
}


def draw_training_curves(results: Results) -> Iterator[Drawing]:
    colours = style.method_colours(results)
    histories = dict(iter(results.history.groupby("model")))
    for kind, models in results.models.groupby("kind", sort=False):
        found = results.history.loc[results.history["model"].isin(models["model"]), "quantity"].unique()
        quantities = sorted(found, key=lambda quantity: quantity == "learning_rate")
        size_in = max(1.6, (style.WIDTH_IN - 0.5) / len(quantities)), 1.25
        figure, panels = style.grid(models["stains"].nunique(), len(quantities), size_in, sharex=True)
        for row, (stains, own) in zip(panels, models.groupby("stains", sort=False), strict=True):
            row[0].set_ylabel(style.wrapped(str(stains)))
            for model in own.to_dict("records"):
                history = histories[model["model"]]
                for axes, quantity in zip(row, quantities, strict=True):
                    curve = history[history["quantity"] == quantity]
                    colour = colours.get(model["method"], "black")
                    (line,) = axes.plot(curve["epoch"], curve["value"], color=colour, lw=0.8, alpha=0.8)
                    line.set(label=model["method"], gid="legend" if model["method"] in colours else None)
                    if quantity == "validation":
                        kept = curve[curve["epoch"] == model["kept_epoch"]]
                        axes.plot(kept["epoch"], kept["value"], "o", ms=4, color=colour)
            row[-1].set_ylim(0, 1.1 * row[-1].get_ylim()[1])
            row[-1].ticklabel_format(axis="y", scilimits=(0, 0), useOffset=False)
        for top, bottom, quantity in zip(panels[0], panels[-1], quantities, strict=True):
            top.set_title(QUANTITIES.get(quantity, f"{quantity.capitalize()} loss"), pad=12)
            bottom.set_xlabel("Epoch")
        style.legend_below(figure)
        kept_note = " A dot marks the epoch that was kept." if "validation" in quantities else ""
        caption = f"{NAMES.get(str(kind), kind)} training, with a line for each model.{kept_note}"
        yield Drawing(f"training_{kind!s}", "training", caption, figure)
