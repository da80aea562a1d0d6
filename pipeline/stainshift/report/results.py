"""The files under `results/` from which everything in the report is drawn."""

import json
import math
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from stainshift.cohort.samples import Sample
from stainshift.config.method import MethodSettings
from stainshift.config.registry import method_kinds
from stainshift.config.study import UNTRANSLATED, ReportSettings
from stainshift.core.csv_files import read_csv
from stainshift.core.hashing import slug
from stainshift.core.result_files import ResultFiles
from stainshift.scoring.f1 import FINAL, chance_levels, with_pooled_split

FLAGGED = "†"
FLAGGED_MEANS = f"{FLAGGED} A translator failed a check."
RECIPE = "U-Net "
OPTIONAL_CHECKS = "structure_kept", "patches_erased", "glass_darkened", "glass_as_tissue", "mean_change"
"""Columns of `checks.csv` that results of the same format may lack, as they may lack `notes`."""
SPLIT_NAMES = {
    "train": "training",
    "val": "validation",
    "test": "test",
    "adapt": "adapt",
    "test+adapt": "pooled test and adapt",
}


class Direction(NamedTuple):
    image_stain: str
    model_stain: str

    def __str__(self) -> str:
        return f"{self.image_stain} → {self.model_stain}"

    @property
    def reverse(self) -> "Direction":
        return Direction(self.model_stain, self.image_stain)

    @property
    def baseline(self) -> "Direction":
        """The same images before their own stain's models."""
        return Direction(self.image_stain, self.image_stain)

    def rows(self, table: pd.DataFrame, **equal: Any) -> pd.DataFrame:
        """The rows of this direction whose columns have these values."""
        chosen = (table["image_stain"] == self.image_stain) & (table["model_stain"] == self.model_stain)
        table = table[chosen]
        for column, value in equal.items():
            table = table[table[column] == value]
        return table


def _recipes_as_methods(rows: pd.DataFrame) -> pd.DataFrame:
    """A U-Net of another recipe takes the place of a translator and a plain U-Net."""
    adapted = rows["model_recipe"] != "plain"
    return rows.assign(method=rows["method"].mask(adapted, RECIPE + rows["model_recipe"].astype(str)))


def _of_mds1(counts: pd.DataFrame) -> pd.DataFrame:
    return with_pooled_split(_recipes_as_methods(counts[counts["model_recipe"] != "segmentation"]))


class Results:
    """Reads each file when it is first asked for."""

    def __init__(self, files: ResultFiles, settings: ReportSettings) -> None:
        self.files = files
        self.settings = settings

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return json.loads(self.files.provenance.read_bytes())

    @cached_property
    def all_scores(self) -> pd.DataFrame:
        return read_csv(self.files.scores).astype({"epoch": str})

    @cached_property
    def scores(self) -> pd.DataFrame:
        return _of_mds1(self.all_scores)

    @cached_property
    def chance_levels(self) -> pd.DataFrame:
        return chance_levels(self.scores)

    def chance(self, stain: str, split: str) -> float:
        """The pixel F1 of predicting that all that is scored is an object."""
        return float(self.chance_levels["chance"].get((stain, split), math.nan))

    @cached_property
    def objects(self) -> pd.DataFrame:
        return _of_mds1(read_csv(self.files.objects).astype({"epoch": str}))

    @cached_property
    def label_free(self) -> pd.DataFrame:
        return read_csv(self.files.label_free).astype({"epoch": str}).fillna({"flags": ""})

    @cached_property
    def likelihoods(self) -> pd.DataFrame:
        return read_csv(self.files.likelihoods)

    @cached_property
    def checks(self) -> pd.DataFrame:
        checks = read_csv(self.files.checks)
        checks = checks.reindex(columns=list(dict.fromkeys([*checks, *OPTIONAL_CHECKS, "notes"])))
        return checks.astype({"epoch": str, "notes": "string"}).fillna({"flags": "", "notes": ""})

    @cached_property
    def reconstructions(self) -> pd.DataFrame:
        return read_csv(self.files.reconstructions)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        return read_csv(self.files.pairs)

    @cached_property
    def registrations(self) -> pd.DataFrame:
        return read_csv(self.files.registrations)

    @cached_property
    def histograms(self) -> pd.DataFrame:
        return read_csv(self.files.histograms)

    @cached_property
    def dyes(self) -> pd.DataFrame:
        return read_csv(self.files.dyes)

    @cached_property
    def classes(self) -> pd.DataFrame:
        return read_csv(self.files.classes)

    @cached_property
    def fits(self) -> pd.DataFrame:
        return read_csv(self.files.fits)

    @cached_property
    def history(self) -> pd.DataFrame:
        return read_csv(self.files.history)

    @cached_property
    def models(self) -> pd.DataFrame:
        return read_csv(self.files.models)

    @cached_property
    def compute(self) -> pd.DataFrame:
        return read_csv(self.files.compute)

    @cached_property
    def pictures(self) -> pd.DataFrame:
        return read_csv(self.files.pictures / "index.csv").astype({"epoch": str})

    @cached_property
    def samples(self) -> dict[str, Sample]:
        return {sample["sample"]: Sample.model_validate(sample) for sample in self.provenance["samples"]}

    @cached_property
    def planned(self) -> pd.DataFrame:
        """The translations that the study scores, whether or not it has done so yet."""
        columns = ["image_stain", "model_stain", "method", "method_seed", "epoch", "model_recipe"]
        return _recipes_as_methods(
            pd.DataFrame(self.provenance["scored"], columns=columns).query("epoch == @FINAL")
        )

    @cached_property
    def recipes(self) -> list[str]:
        """The rows of the U-Nets that learnt the targets from the source's labels."""
        return list(self.planned.loc[self.planned["model_recipe"] != "plain", "method"].unique())

    @property
    def study(self) -> dict[str, Any]:
        return self.provenance["study"]

    @property
    def source(self) -> str:
        return self.study["source"]

    @property
    def targets(self) -> list[str]:
        return self.provenance["targets"]

    @property
    def stains(self) -> list[str]:
        return [self.source, *self.targets]

    def _own(self, target: str) -> dict[str, Any]:
        return (self.study["targets"] or {}).get(target, {})

    def is_intra_stain(self, target: str) -> bool:
        return self._own(target).get("intra_stain", False)

    def directions(self, *, to_source: bool, intra_stain: bool | None = None) -> list[Direction]:
        """For all targets, or for those of one kind."""
        targets = (target for target in self.targets if intra_stain in (None, self.is_intra_stain(target)))
        towards = [Direction(target, self.source) for target in targets]
        return towards if to_source else [way.reverse for way in towards if not self.is_intra_stain(way[0])]

    @property
    def all_directions(self) -> list[Direction]:
        return [*self.directions(to_source=True), *self.directions(to_source=False)]

    @cached_property
    def _methods(self) -> dict[str, dict[str, Any]]:
        lists = self.study["methods"], *(self._own(target).get("methods") or () for target in self.targets)
        used = {name for task in self.study["tasks"] for name in self.task_methods(task)}
        return {method["name"]: method for methods in lists for method in methods if method["name"] in used}

    @cached_property
    def method_settings(self) -> dict[str, dict[str, Any]]:
        """By the method's name, in the study's order."""
        return {name: method["settings"] for name, method in self._methods.items()}

    def method(self, name: str) -> MethodSettings:
        settings = self.method_settings[name]
        return method_kinds()[settings["kind"]].model_validate(settings)

    @property
    def borrowed(self) -> list[str]:
        return [name for name, method in self._methods.items() if method["borrowed"]]

    @property
    def methods(self) -> list[str]:
        return [UNTRANSLATED, *self.method_settings]

    def methods_for(self, target: str) -> list[str]:
        own = self._own(target).get("methods")
        return [UNTRANSLATED, *(method["name"] for method in (self.study["methods"] if own is None else own))]

    @cached_property
    def labels(self) -> list[str]:
        """The classes of the classification task."""
        found = (s.label for s in self.samples.values() if s.label and s.stain in self.stains)
        return sorted(set(self.study["classification"]["labels"] or found))

    def task_methods(self, task: str) -> list[str]:
        return self.provenance["task_methods"].get(task, [])

    @property
    def normalising(self) -> list[Direction]:
        """From every stain to the source, which may be normalised too."""
        return [*self.directions(to_source=True), Direction(self.source, self.source)]

    def file_name(self, stem: str, direction: Direction) -> str:
        number = [*self.all_directions, *self.normalising].index(direction) + 1
        return f"{stem}_{number}_{slug(direction.image_stain, 'to', direction.model_stain)}"

    def planned_methods(self, *directions: Direction) -> list[str]:
        scored = {method for direction in directions for method in direction.rows(self.planned)["method"]}
        return [method for method in (*self.methods, *self.recipes) if method in scored]

    def splits(self, stain: str) -> list[str]:
        """Those with annotated images on which results are reported."""
        found = {s.split for s in self.samples.values() if s.stain == stain and s.annotation}
        held = [split for split in ("test", "adapt") if split in found]
        return [*held, *(["test+adapt"] if len(held) == 2 else []), *(["val"] if "val" in found else [])]

    @cached_property
    def _flagged(self) -> list[dict[Any, Any]]:
        return self.checks[self.checks["flags"] != ""].to_dict("records")

    def flags(self, direction: Direction, method: str, seed: float | None = None, epoch: str = FINAL) -> str:
        """The checks that this translator failed or, without a seed, any of the method's. Empty if none."""
        found = (
            flag
            for row in self._flagged
            if (row["image_stain"], row["model_stain"], row["method"], row["epoch"])
            == (*direction, method, epoch)
            if seed in (None, row["method_seed"])
            for flag in row["flags"].split(", ")
        )
        return ", ".join(dict.fromkeys(found))

    def mark(self, direction: Direction, method: str, seed: float | None = None, epoch: str = FINAL) -> str:
        return f" {FLAGGED}" if self.flags(direction, method, seed, epoch) else ""

    def marked(self, method: str, images: pd.DataFrame) -> str:
        """The method's name, with a mark if it failed a check on any stain among these rows."""
        ways = (Direction(stain, self.source) for stain in images["image_stain"].unique())
        return method + max((self.mark(way, method) for way in ways), default="")

    @property
    def caveat(self) -> str:
        """What must be said wherever a figure or table of this study is shown."""
        caveats = {
            "Synthetic tissue.": self.study["phantom"],
            "Smoke preset: these numbers mean nothing.": self.study["preset"] == "smoke",
            "Unfinished study.": self.provenance["unfinished"],
        }
        return " ".join(text for text, applies in caveats.items() if applies)
