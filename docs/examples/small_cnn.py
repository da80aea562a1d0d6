"""The settings of an example segmenter, which is a network of three convolutions."""

from typing import Literal

from stainshift.config.patches import ObjectPatches, PatchRequest
from stainshift.config.registry import register
from stainshift.config.segmenter import NamedSegmenterSettings


@register
class SmallCNNSettings(NamedSegmenterSettings):
    version = 1
    title = "Small CNN"
    summary = "The small CNN tells a pixel's class from the colours and texture close around it."
    recipe = "small_cnn_training:Training"
    loader = "small_cnn_training:load"
    kind: Literal["small-cnn"] = "small-cnn"
    patch_px: int = 64
    width: int = 16
    steps: int = 1000

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {"train": ObjectPatches(patch_px=self.patch_px, tissue_per_object=3)}
