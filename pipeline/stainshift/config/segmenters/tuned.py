"""A pretrained encoder that is tuned. A default must never change, because keys hold only what differs."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from stainshift.config.encoder import Cite
from stainshift.config.models import Presets
from stainshift.config.patches import OutlinedPatches, PatchRequest
from stainshift.config.registry import register
from stainshift.config.segmenter import EncoderSettings
from stainshift.core.wording import counted

STORED_SHARE = 1.5
"""The side of a stored window over that of a step's patch, which is turned, moved and scaled within it."""


@register
class TunedSettings(EncoderSettings):
    """The last blocks of a vision transformer learn the labels, with a decoder that also sees the pixels."""

    version = 1
    title = "Pretrained segmenter"
    summary = (
        "A pretrained segmenter rests on an encoder: a large network that was trained elsewhere. Its last "
        "layers and a small decoder learn this study's labels, and where one object ends and the next "
        "begins. It then segments images of any stain as they are, without translation."
    )
    recipe = "stainshift.segmentation.tuned_training:TunedTraining"
    loader = "stainshift.segmentation.tuned:load"
    most_enlargement = 1.5
    most_timed_operations = 500e9  # A transformer's rate is unlike that of a wide convolution.
    presets: ClassVar[Presets] = {
        "cpu": {"windows": 400, "batch_size": 6, "epochs": 3, "steps_per_epoch": 300},
        "smoke": {
            "seeds": 1,
            "window_tokens": 8,
            "patch_tokens": 4,
            "windows": 4,
            "width": 4,
            "batch_size": 2,
            "epochs": 2,
            "steps_per_epoch": 3,
        },
    }
    kind: Literal["tuned"] = "tuned"
    object_tokens: PositiveFloat = 7
    """A token is the square of pixels, often 14 or 16 wide, that the encoder describes by one vector."""
    patch_tokens: Annotated[int, Field(ge=4)] = 16
    """The side of the square that it sees in training, in tokens."""
    tuned_blocks: NonNegativeInt = 4
    """How many of the encoder's last blocks learn. The others stay as they are."""
    width: PositiveInt = 32
    """Filters in the decoder."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3
    """The share of the encoder's features that each step hides."""
    batch_size: PositiveInt = 16
    """Patches per step."""
    epochs: PositiveInt = 10
    """The number of training rounds. The model after the last is kept."""
    steps_per_epoch: PositiveInt = 250
    """Training steps in one epoch."""
    learning_rate: PositiveFloat = 1e-3
    """The decoder's highest rate, which falls to zero along a cosine. The encoder's is a tenth of it."""

    @property
    def input_px(self) -> int:
        return self.patch_tokens * self.frozen_encoder.token_px

    @property
    def scored_px(self) -> int:
        """All of a window but a rim of one token counts, since it learns to outline up to a patch's edge."""
        return self.window_px - 2 * self.frozen_encoder.token_px

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {"train": OutlinedPatches(patch_px=round(STORED_SHARE * self.input_px))}

    def described(self, stains: str, cite: Cite) -> str:
        blocks = counted(min(self.tuned_blocks, self.frozen_encoder.blocks), "block")
        return (
            f"tuned the last {blocks} of the vision transformer {self.cited_encoder(cite)}, together with a "
            f"convolutional decoder ({self.width} filters) that gives each pixel's class and whether it lies "
            f"in an object's core. For {stains} we trained {counted(self.seeds, 'model')} on "
            f"{self.windows:,} windows, half of them on objects, from which patches of {self.input_px} px "
            "were turned, scaled and recoloured at random. The loss was cross-entropy plus Dice, with more "
            f"weight on small objects, for {self.epochs * self.steps_per_epoch:,} steps of "
            f"{self.batch_size} patches with Adam, at a rate that fell from {self.learning_rate:g} along a "
            "cosine and was a tenth of that in the encoder"
        )
