"""The description of one model, as the plan and the model's own `model.json` hold it."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from stainshift.study.base import Frozen
from stainshift.study.method_settings import METHODS, AnyMethod
from stainshift.study.settings import AdaptedSettings, ModelSettings, PixelCNNSettings, UNetSettings
from stainshift.study.task_settings import ClassifierSettings, SegmentationSettings

_OTHERS: list[type[ModelSettings]] = [
    UNetSettings,
    AdaptedSettings,
    PixelCNNSettings,
    SegmentationSettings,
    ClassifierSettings,
]
KINDS = {kind.model_fields["kind"].default: kind for kind in _OTHERS} | METHODS
STORE = Path("models")
AnyModel = Annotated[
    UNetSettings | AdaptedSettings | PixelCNNSettings | SegmentationSettings | ClassifierSettings | AnyMethod,
    Field(discriminator="kind"),
]


class ModelSpec(Frozen):
    name: str
    key: str
    """A hash of what decides the weights, and of nothing else."""
    settings: AnyModel
    seed: int
    stains: tuple[str, ...]
    """The stains that it learns from. A translator's destination is an index into these."""
    mpp: float

    @property
    def folder(self) -> str:
        return f"{self.name}-{self.key}"
