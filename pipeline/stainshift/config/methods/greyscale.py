"""Greyscale, a control that any translator should beat."""

from typing import Annotated, Literal

from pydantic import Field

from stainshift.config.method import MethodSettings
from stainshift.config.patches import PatchRequest, UniformPatches
from stainshift.config.registry import register


@register
class GreyscaleSettings(MethodSettings):
    """It only takes an image's colour away. Its stored model is empty."""

    version = 1
    title = "Greyscale"
    summary = "Only takes the colour away. A translator should beat this control."
    rule_name = "fit_reference"
    loader = "stainshift.translation.colour_map:load_greyscale"
    kind: Literal["greyscale"] = "greyscale"
    seeds: Annotated[int, Field(ge=1, le=1)] = 1
    """Nothing is random, so there is one."""

    def described(self) -> str:
        return "replaced each pixel by its brightness"

    def patch_requests(self) -> dict[str, PatchRequest]:
        """The least that gives each stain a model of its own."""
        return {"train": UniformPatches(patch_px=1, count=1)}
