"""The settings of an example method, which learns to give grey images the colours of one stain."""

from typing import Literal

from stainshift.config.method import MethodSettings
from stainshift.config.patches import PatchRequest, UniformPatches
from stainshift.config.registry import register


@register
class ColouriserSettings(MethodSettings):
    version = 1
    title = "Colouriser"
    recipe = "colouriser_training:Training"
    loader = "colouriser_training:load"
    kind: Literal["colouriser"] = "colouriser"
    patch_px: int = 32
    steps: int = 1000

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {"train": UniformPatches(patch_px=self.patch_px, count=256)}
