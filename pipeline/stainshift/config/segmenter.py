"""What the segmenters that a study names and trains share. The built-in kinds are in `segmenters/`."""

from typing import Annotated, ClassVar

from pydantic import Field, PositiveFloat, PositiveInt

from stainshift.config.encoder import Cite, OnEncoder
from stainshift.config.models import SegmenterSettings
from stainshift.core.wording import counted

DEFAULT_KIND = "tuned"
"""The kind of an entry of `segmenters` that states no `base`."""
POOLED = "pooled"
"""The `model_stain` of a segmenter that learns from the labels of several stains at once."""


class NamedSegmenterSettings(SegmenterSettings):
    """A kind of segmenter that learns the study's labels, and is scored on every stain as it is."""

    rule_name = "train_unet"
    summary = "Your own segmenter."
    noun: ClassVar[str] = "segmenter"
    """The words that stand before its name in the report's sentences."""
    stains: tuple[str, ...] | None = None
    """The stains whose labels are learnt. Default: all with training labels."""
    pooled: bool = False
    """Train one model on the labels of all those stains together, in place of one for each."""
    seeds: PositiveInt = 3
    """How often each training is repeated, from another random start. More give surer results."""

    @property
    def input_px(self) -> int:
        return self.patch_requests()["train"].patch_px

    @property
    def scored_px(self) -> int:
        """The side of the centre of a window that counts. The rim has too little context."""
        return self.window_px - 2 * (self.window_px // 6)

    def described(self, stains: str, cite: Cite) -> str:
        """Return what follows "we" in the report's methods text. `stains` is a phrase that lists them."""
        return f"trained {counted(self.seeds, f'{self.title} model')}{cite(self.citation)} for {stains}"


class EncoderSettings(NamedSegmenterSettings, OnEncoder):
    """A kind that builds on a pretrained encoder, at a resolution of its own.

    The first such segmenter of a study also ranks its translators.
    """

    rule_name = "train_segmenter"
    noun = "pretrained segmenter"
    listed_as = "{name} at {mpp:g} µm per pixel"
    not_in_key: ClassVar[set[str]] = {"seeds", "stains", "encoder", "object_tokens"}
    most_enlargement: ClassVar[float] = 1
    """How many times finer than its training images it may see, unless `mpp` is stated."""
    mpp: Annotated[float, Field(ge=0.05, le=100)] | None = None
    """The resolution at which it sees. Default: where the mean training object is `object_tokens` wide."""
    object_tokens: PositiveFloat = 9
    """A token is the square of pixels, often 14 or 16 wide, that the encoder describes by one vector."""
    window_tokens: Annotated[int, Field(ge=4)] = 24
    """The side of the square that the encoder sees at once, in tokens."""
    windows: Annotated[int, Field(ge=2)] = 1000
    """Training windows. Half of them hold an object, and the others lie anywhere on annotated tissue."""

    @property
    def family(self) -> str:
        return "pretrained"

    @property
    def window_px(self) -> int:
        return self.window_tokens * self.frozen_encoder.token_px

    def window_area_px(self, width_px: float, height_px: float) -> float:
        return min(self.window_px, width_px) * min(self.window_px, height_px)
