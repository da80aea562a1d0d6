"""The settings of a segmenter on a frozen, pretrained encoder. A default must never change."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from stainshift.config.models import SegmenterSettings
from stainshift.config.patches import EncodedPatches, PatchRequest
from stainshift.core.records import Frozen, Name

DEFAULT_ENCODER = "facebook/dinov2-small"


class EncoderFacts(Frozen):
    """What an encoder's files say about it."""

    sha256: str
    """Of all of its files."""
    token_px: int
    width: int
    blocks: int

    @property
    def read_blocks(self) -> tuple[int, int]:
        """The two whose outputs are the features: three quarters of the way, and the last."""
        return self.blocks - self.blocks // 4, self.blocks

    @property
    def features(self) -> int:
        return len(self.read_blocks) * self.width

    def operations(self, tokens: int) -> int:
        """Of a pass over so many tokens."""
        return self.blocks * (24 * self.width**2 * tokens + 4 * self.width * tokens**2)


class PretrainedSettings(SegmenterSettings):
    """A small head learns the labels from the features of a vision transformer, which stays as it is."""

    version = 1
    title = "Pretrained segmenter"
    rule_name = "train_segmenter"
    recipe = "stainshift.segmentation.pretrained_training:HeadTraining"
    loader = "stainshift.segmentation.pretrained:load"
    not_in_key: ClassVar[set[str]] = {"seeds", "stains", "encoder", "object_tokens"}
    kind: Literal["pretrained"] = "pretrained"
    encoder: Name = DEFAULT_ENCODER
    """A vision transformer: its name on Hugging Face, or its folder relative to the study file."""
    encoder_facts: EncoderFacts | None = None
    stains: tuple[str, ...] | None = None
    """The stains whose labels are learnt, each by a model of its own. Default: all with training labels."""
    seeds: PositiveInt = 3
    """How often each training is repeated, from another random start. More give surer results."""
    mpp: Annotated[float, Field(ge=0.05, le=100)] | None = None
    """The resolution at which it sees. Default: where the mean training object is `object_tokens` wide."""
    object_tokens: PositiveFloat = 9
    """A token is the square of pixels, often 14 or 16 wide, that the encoder describes by one vector."""
    window_tokens: Annotated[int, Field(ge=4)] = 24
    """The side of the square that the encoder sees at once, in tokens."""
    windows: Annotated[int, Field(ge=2)] = 1000
    """Training windows. Half of them hold an object, and the others lie anywhere on annotated tissue."""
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
    def facts(self) -> EncoderFacts:
        assert self.encoder_facts is not None, "Checking a study fills them in."
        return self.encoder_facts

    @property
    def window_px(self) -> int:
        return self.window_tokens * self.facts.token_px

    @property
    def scored_px(self) -> int:
        return self.window_px - 2 * (self.window_px // 6)

    def patch_requests(self) -> dict[str, PatchRequest]:
        request = EncodedPatches(
            patch_px=self.window_tokens, features=self.facts.features, token_px=self.facts.token_px
        )
        return {"train": request}


class NamedSegmenter(Frozen):
    name: Name
    """Its `model_recipe` in `scores.csv`."""
    settings: PretrainedSettings
