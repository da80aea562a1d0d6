"""The files under `results/` from which everything in the report is drawn."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from stainshift.study.config import UNTRANSLATED
from stainshift.study.result_files import HISTORY, LIKELIHOODS, MODELS, PICTURES, PROVENANCE, SCORES
from stainshift.study.tidy import read_csv


class Results:
    """Reads each file when it is first asked for, relative to a study's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return json.loads((self.folder / PROVENANCE).read_bytes())

    @cached_property
    def scores(self) -> pd.DataFrame:
        return read_csv(self.folder / SCORES)

    @cached_property
    def likelihoods(self) -> pd.DataFrame:
        return read_csv(self.folder / LIKELIHOODS)

    @cached_property
    def history(self) -> pd.DataFrame:
        return read_csv(self.folder / HISTORY)

    @cached_property
    def models(self) -> pd.DataFrame:
        return read_csv(self.folder / MODELS)

    @cached_property
    def pictures(self) -> pd.DataFrame:
        return read_csv(self.folder / PICTURES / "index.csv")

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

    @property
    def method_kinds(self) -> dict[str, str]:
        """The kind of each method by its name, in the study's order."""
        own = ((self.study["targets"] or {}).get(target, {}).get("methods") for target in self.targets)
        lists = (self.study["methods"] if methods is None else methods for methods in own)
        return {method["name"]: method["settings"]["kind"] for methods in lists for method in methods}

    @property
    def methods(self) -> list[str]:
        return [UNTRANSLATED, *self.method_kinds]

    @property
    def caveat(self) -> str:
        """What must be said wherever a figure or table of this study is shown."""
        synthetic = ["Synthetic tissue."] if self.study["phantom"] else []
        smoke = ["Smoke preset: these numbers mean nothing."] if self.study["preset"] == "smoke" else []
        return " ".join(synthetic + smoke)
