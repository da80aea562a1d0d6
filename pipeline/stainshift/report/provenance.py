"""`provenance.json`: the study, samples, models and software that the results come from."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import field_validator

from stainshift.cohort.samples import Sample
from stainshift.config.registry import method_kinds
from stainshift.config.study import Study
from stainshift.config.tasks import Task
from stainshift.core.files import write_text
from stainshift.core.records import Frozen


class ScoredTranslation(Frozen):
    """A translation, and the recipe of the segmenters that score it, as `scores.csv` names them."""

    image_stain: str
    model_stain: str
    method: str
    method_seed: int | None
    epoch: str
    model_recipe: str


class Provenance(Frozen):
    """The fields are the keys of the file, in its order. Readers look for `format` at its very start."""

    format: int
    """The format of all the result files."""
    study: Study
    """The file leaves out its `report` settings, which change no result."""
    unfinished: bool
    scored: tuple[ScoredTranslation, ...]
    """What MDS1 and adaptation plan to score, whether or not they have done so yet."""
    task_methods: dict[Task, tuple[str, ...]]
    """The methods that take part in each task."""
    targets: tuple[str, ...]
    notes: tuple[str, ...]
    samples: tuple[Sample, ...]
    """The file leaves out the sizes and dates of their files, which differ between copies, and the sheet's
    other columns, which may be confidential."""
    models: tuple[str, ...]
    """The folders of all planned models."""
    keys: dict[str, str]
    """By rule, the key of each result that gathers the outputs of jobs."""
    packages: dict[str, str]
    """By name, the versions of Python and of the packages that can change a number."""
    code_revision: str | None
    devices: tuple[str, ...]
    """Those that trained the models, each with its number format."""

    @field_validator("study", mode="before")
    @classmethod
    def _without_method_sections(cls, study: Any) -> Any:
        """Format 1 may hold a section per kind of method. Each method's own settings already include it."""
        if not isinstance(study, dict):
            return study
        sections = method_kinds().keys() - Study.model_fields.keys()
        return {key: value for key, value in study.items() if key not in sections}

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate(json.loads(path.read_bytes()))

    def write(self, path: Path) -> None:
        left_out: dict[str, Any] = {
            "study": {"report"},
            "samples": {
                "__all__": {
                    "image": {"stat"},
                    "annotation": {"stat"},
                    "other_cells": True,
                    "given": {"__all__": {"__all__": {"file": {"stat"}}}},
                }
            },
        }
        content = self.model_dump(mode="json", exclude=left_out)
        write_text(path, json.dumps(content, indent=2, ensure_ascii=False))


def settings_as_recorded(path: Path) -> str:
    """The file's study as JSON, for showing. A `Study` would add defaults for keys that the file lacks."""
    return json.dumps(json.loads(path.read_bytes())["study"], indent=2, ensure_ascii=False)
