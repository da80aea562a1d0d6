"""A type for each result file of which the report asks more than its rows."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from stainshift.config.model_recipes import Role, role_of
from stainshift.config.study import Study
from stainshift.core.columns import LIKENESS
from stainshift.core.csv_files import read_csv
from stainshift.report.design import Design
from stainshift.report.directions import Direction
from stainshift.scoring.f1 import FINAL, chance_levels, pooled, with_pooled_split

OUTSIDE = "outside"
OPTIONAL_CHECKS = "structure_kept", "patches_erased", "glass_darkened", "glass_as_tissue", "mean_change"
"""Columns of `checks.csv` that results of the same format may lack, as they may lack `notes`."""


def read_by_epoch(path: Path, *optional: str) -> pd.DataFrame:
    """Read a result file whose epochs are text. The `optional` columns are empty if it lacks them."""
    rows = read_csv(path).astype({"epoch": str})
    return rows.reindex(columns=list(dict.fromkeys([*rows, *optional])))


def items_of(cell: str) -> list[str]:
    """Return the items of a cell under `flags` or `notes`."""
    return cell.split(", ") if cell else []


class Counts:
    """The right and wrong pixels of `scores.csv`, or the objects of `objects.csv`."""

    def __init__(self, path: Path, design: Design, one_class: str | None, fold: int | None) -> None:
        rows = design.with_roles(read_by_epoch(path))
        rows = rows[rows["class"] == one_class] if one_class else rows
        self.rows = rows[rows["fold"] == fold] if fold else rows
        self.of_unets = with_pooled_split(design.of_unets(self.rows))
        self.of_segmenters = with_pooled_split(design.of_segmenters(self.rows))
        self.of_task = self.rows[self.rows["role"] == Role.TASK]
        """The rows of the task `segmentation`."""

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The F1 of each translator and snapshot with each U-Net, pooled over the images of a split."""
        return pooled(self.of_unets)

    @cached_property
    def chance_levels(self) -> pd.DataFrame:
        return chance_levels(pd.concat([self.of_unets, self.of_segmenters]))

    def chance(self, stain: str, split: str) -> float:
        """Return the pixel F1 of predicting that all that is scored is an object."""
        return float(self.chance_levels["chance"].get((stain, split), math.nan))


class Checks:
    """The quality checks of `checks.csv`, with a row for each translator, direction and epoch."""

    def __init__(self, path: Path) -> None:
        rows = read_by_epoch(path, *OPTIONAL_CHECKS, *LIKENESS, "notes")
        self.rows = rows.astype({"notes": "string"}).fillna({"flags": "", "notes": ""})
        self.finished = self.rows[self.rows["epoch"] == FINAL]
        failed = self.rows[self.rows["flags"] != ""].to_dict("records")
        self.failed: dict[tuple[Direction, str], list[dict[Any, Any]]] = {}
        """By direction and method, the rows that failed a check. Finished translators come first."""
        for row in sorted(failed, key=lambda row: row["epoch"] != FINAL):
            self.failed.setdefault((Direction.of(row), row["method"]), []).append(row)
        self.failure_numbers = {failure: number for number, failure in enumerate(self.failed, 1)}

    def flags(self, direction: Direction, method: str, seed: float | None = None, epoch: str = FINAL) -> str:
        """List the checks that a translator failed or, without a seed, that any of the method's failed."""
        rows = self.failed.get((direction, method), ())
        chosen = (row for row in rows if row["epoch"] == epoch and seed in (None, row["method_seed"]))
        return ", ".join(dict.fromkeys(flag for row in chosen for flag in items_of(row["flags"])))


class Models:
    """The finished models of `models.csv`. A segmenter from outside has the kind `outside` here."""

    def __init__(self, path: Path, study: Study) -> None:
        self.rows = rows = read_csv(path)
        self._study = study
        for given in study.outside_segmenters:
            rows.loc[(rows["method"] == given.name) & (rows["kind"] == given.settings.kind), "kind"] = OUTSIDE

    def of_kind(self, kind: str) -> pd.DataFrame:
        return self.rows[self.rows["kind"] == kind]

    def of_recipe(self, model_recipe: str) -> pd.DataFrame:
        """Return the segmenters whose scores have this `model_recipe`, except those of the task."""
        role = role_of(self._study, model_recipe)
        if role == Role.UNET:
            return self.of_kind("unet")
        named = {segmenter.name: segmenter.settings.kind for segmenter in self._study.named_segmenters}
        models = self.of_kind(OUTSIDE if role == Role.OUTSIDE else named.get(model_recipe, "adapted"))
        return models[models["method"] == model_recipe]


class Pictures:
    """The pictures under `results/pictures/`, with a row for each in their index."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.rows = folder, read_by_epoch(folder / "index.csv")

    def of_kind(self, kind: str) -> pd.DataFrame:
        return self.rows[self.rows["kind"] == kind]

    def load(self, file: str) -> np.ndarray:
        with Image.open(self.folder / file) as image:
            return np.asarray(image)
