"""The description of one model, as the plan and the model's own `model.json` hold it."""

from pathlib import Path

from stainshift.config.registry import AnyModel
from stainshift.core.records import Frozen

STORE = Path("models")


class ModelSpec(Frozen):
    name: str
    key: str
    """A hash of what decides the weights, and of nothing else."""
    settings: AnyModel
    seed: int
    stains: tuple[str, ...]
    """The stains that it learns from. A translator's destination is an index into these."""
    mpp: float
    least_object_um2: tuple[int, ...] = ()
    """For a segmenter, by class: the area below which a region is a speck. Version 0.1 stored none."""

    @property
    def folder(self) -> str:
        return f"{self.name}-{self.key}"
