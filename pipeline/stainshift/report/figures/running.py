"""The trainings that have begun and not ended: their curves so far, and their snapshots' translations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stainshift.report.figures import style
from stainshift.report.figures.style import Drawing, Grid
from stainshift.report.figures.training import quantity_title
from stainshift.report.results import Results

MOST_SNAPSHOTS = 6


def _curves(results: Results, model: str, history: pd.DataFrame) -> Drawing:
    curves = list(history.groupby("quantity", sort=False))
    grid = Grid.wrapping(results, len(curves), 6, aspect=0.8, most=0.25)
    for axes, (quantity, curve) in zip(grid.panels, curves, strict=True):
        axes.plot(curve["step"], curve["value"], color="black", lw=0.8, marker="." * (len(curve) == 1))
        grid.record(quantity=quantity, step=curve["step"], value=curve["value"])
        axes.set(title=grid.wrapped(quantity_title(str(quantity))), xlabel="Step")
    caption = f"The training of {model}, up to step {history['step'].max():,}."
    return grid.drawing(f"running_{model}", "running", caption)


def _snapshots(results: Results, model: str, pictures: pd.DataFrame) -> Drawing:
    """Each picture has the real patches in its left half."""
    epochs = sorted(set(pictures["epoch"]), key=lambda epoch: -float(epoch))
    epochs = epochs[:: -(-len(epochs) // MOST_SNAPSHOTS)][::-1]
    by_stain = list(pictures.groupby("model_stain", sort=False))
    grid = Grid(results, 1 + len(epochs), len(by_stain), aspect=0.3, most=0.5, lines=3)
    for column, (stain, rows) in zip(grid.panels.T, by_stain, strict=True):
        column[0].set_title(f"Into {stain}")
        for axes, row in zip(column[1:], rows.set_index("epoch").loc[epochs].to_dict("records"), strict=True):
            real, translated = np.hsplit(results.pictures.load(row["file"]), 2)
            style.show_tissue(axes, translated)
            if isinstance(row["flags"], str):
                style.corner_note(axes, f"It {row['flags']}")
        style.show_tissue(column[0], real)
        style.scale_bar(column[0], real.shape[1], row["mpp"])
    for axes, label in zip(
        grid.panels[:, 0], ["Real", *(f"Epoch {float(e):g}" for e in epochs)], strict=True
    ):
        axes.set_ylabel(label)
    caption = f"The same four training patches, as the snapshots of {model} translate them."
    return Drawing(f"running_{model}_snapshots", "running", caption, grid.figure)


def draw_running_trainings(results: Results) -> Iterator[Drawing]:
    unfinished = results.history[~results.history["model"].isin(results.models.rows["model"])]
    for model, history in unfinished.groupby("model", sort=False):
        yield _curves(results, str(model), history)
        pictures = results.pictures.rows.query("model == @model")
        if not pictures.empty:
            yield _snapshots(results, str(model), pictures)
