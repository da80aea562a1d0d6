"""The trainings that have begun and not ended: their curves so far, and their snapshots' translations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stainshift.report.figures import style
from stainshift.report.figures.layout import PanelSize
from stainshift.report.figures.style import Drawing, Grid
from stainshift.report.figures.training import quantity_title
from stainshift.report.results import Results

MOST_SNAPSHOTS = 6


def _curves(results: Results, model: str, history: pd.DataFrame) -> Drawing:
    curves = list(history.groupby("quantity", sort=False))
    grid = Grid(results, 1, len(curves), PanelSize(least_em=9, most=0.25, aspect=0.8))
    for axes, (quantity, curve) in zip(grid.panels.flat, curves, strict=True):
        axes.plot(curve["step"], curve["value"], color="black", lw=0.8, marker="." * (len(curve) == 1))
        grid.record(quantity=quantity, step=curve["step"], value=curve["value"])
        axes.set(title=quantity_title(str(quantity)), xlabel="Step")
    caption = f"The training of {model}, up to step {history['step'].max():,}."
    return grid.drawing(f"running_{model}", "running", caption)


def _snapshots(results: Results, model: str, pictures: pd.DataFrame) -> Drawing:
    """Each picture has the real patches in its left half."""
    epochs = sorted(set(pictures["epoch"]), key=lambda epoch: -float(epoch))
    epochs = epochs[:: -(-len(epochs) // MOST_SNAPSHOTS)][::-1]
    by_stain = list(pictures.groupby("model_stain", sort=False))
    height_px, width_px, _ = results.pictures.load(pictures["file"].iloc[0]).shape
    size = PanelSize(least_em=13, most=0.5, aspect=2 * height_px / width_px)
    grid = Grid(results, 1 + len(epochs), len(by_stain), size)
    for column, (stain, rows) in zip(grid.panels.T, by_stain, strict=True):
        column[0].set(title=f"Into {stain}", ylabel="Real")
        for axes, epoch in zip(column[1:], epochs, strict=True):
            row = rows[rows["epoch"] == epoch].iloc[0]
            real, translated = np.hsplit(results.pictures.load(row["file"]), 2)
            style.show_tissue(axes, translated)
            axes.set_ylabel(f"Epoch {float(epoch):g}")
            if isinstance(row["flags"], str):
                axes.set_xlabel(f"At epoch {float(epoch):g} it {row['flags']}")
        style.show_tissue(column[0], real)
        style.scale_bar(column[0], real.shape[1], row["mpp"])
    caption = f"The same four training patches, as the snapshots of {model} translate them."
    return Drawing(f"running_{model}_snapshots", "running", caption, grid)


def draw_running_trainings(results: Results) -> Iterator[Drawing]:
    unfinished = results.history[~results.history["model"].isin(results.models.rows["model"])]
    for model, history in unfinished.groupby("model", sort=False):
        yield _curves(results, str(model), history)
        pictures = results.pictures.rows.query("model == @model")
        if not pictures.empty:
            yield _snapshots(results, str(model), pictures)
