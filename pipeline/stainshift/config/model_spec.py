"""The description of one model, as the plan and the model's own `model.json` hold it."""

from pathlib import Path

from stainshift.config.registry import AnyModel
from stainshift.core.records import Frozen

STORE = Path("models")
NAMELESS = "Object"
"""The class of outlines whose annotations have no name, or several."""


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
    class_name: str | None = None
    """For a segmenter of one class: what its outlines are called. Earlier cards name none."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes of a segmenter's outlines."""
        return dict(self.settings).get("class_names") or (self.class_name or "Predicted",)

    @property
    def folder(self) -> str:
        return f"{self.name}-{self.key}"
