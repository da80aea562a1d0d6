"""A head on a pretrained encoder. A default must never change, because keys hold only what differs."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from stainshift.config.encoder import Cite
from stainshift.config.models import Presets
from stainshift.config.patches import EncodedPatches, EncoderFacts, PatchRequest
from stainshift.config.registry import register
from stainshift.config.segmenter import EncoderSettings
from stainshift.core.wording import COSINE, counted, schedule


@register
class PretrainedSettings(EncoderSettings):
    """A small head learns the labels from the features of a vision transformer, which stays as it is."""

    version = 1
    title = "Pretrained segmenter, frozen"
    summary = (
        "A pretrained segmenter rests on an encoder: a large network that was trained elsewhere, and stays "
        "as it is. Only a small head on top of it learns this study's labels. It then segments images "
        "of any stain as they are, without translation."
    )
    recipe = "stainshift.segmentation.pretrained_training:HeadTraining"
    loader = "stainshift.segmentation.pretrained:load"
    presets: ClassVar[Presets] = {
        "cpu": {"windows": 120, "epochs": 5, "steps_per_epoch": 300},
        "smoke": {
            "seeds": 1,
            "window_tokens": 8,
            "windows": 4,
            "width": 4,
            "epochs": 2,
            "steps_per_epoch": 3,
        },
    }
    kind: Literal["pretrained"] = "pretrained"
    width: PositiveInt = 32
    """Filters in the head."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """The share of the features that each step hides."""
    batch_size: PositiveInt = 1
    """Windows per step."""
    epochs: PositiveInt = 10
    """The number of training rounds. The model after the last is kept."""
    steps_per_epoch: PositiveInt = 1000
    """Training steps in one epoch."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's first rate, which falls to zero along a cosine."""

    @property
    def shared_encoder(self) -> EncoderFacts:
        return self.frozen_encoder

    def patch_requests(self) -> dict[str, PatchRequest]:
        features, token_px = self.frozen_encoder.features, self.frozen_encoder.token_px
        return {"train": EncodedPatches(patch_px=self.window_tokens, features=features, token_px=token_px)}

    def described(self, stains: str, cite: Cite) -> str:
        first, last = self.frozen_encoder.read_blocks
        return (
            f"kept the vision transformer {self.cited_encoder(cite)} frozen, and trained a head of three "
            f"convolutions ({self.width} filters, dropout {self.dropout:g}) on the features of its blocks "
            f"{first} and {last}. For {stains} we trained {counted(self.seeds, 'head')} on {self.windows:,} "
            f"patches of {self.window_px} px, half of them on objects, by cross-entropy for "
            f"{schedule(dict(self), COSINE)}"
        )
