"""What the segmenters and translators that build on a pretrained encoder share."""

from collections.abc import Callable
from typing import Self

from stainshift.config.citation import Citation
from stainshift.config.models import ModelSettings
from stainshift.config.patches import EncoderFacts
from stainshift.core.records import Name

DEFAULT_ENCODER = "facebook/dinov2-small"
DINOV2 = Citation(
    "dinov2",
    "Oquab, M. and Darcet, T. and Moutakanni, T. and others",
    2024,
    "DINOv2: learning robust visual features without supervision",
    "Transactions on Machine Learning Research",
    is_journal=True,
)
Cite = Callable[[Citation | None], str]
"""It adds a publication to the report's references, and returns it in brackets after a space."""


class OnEncoder(ModelSettings):
    """A model that builds on a pretrained encoder. Its key holds the encoder's content, and not its name."""

    encoder: Name = DEFAULT_ENCODER
    """A vision transformer: its name on Hugging Face, or its folder relative to the study file."""
    encoder_facts: EncoderFacts | None = None

    @property
    def frozen_encoder(self) -> EncoderFacts:
        assert self.encoder_facts is not None, "Checking a study fills them in."
        return self.encoder_facts

    def for_trial(self) -> Self:
        dinov2_small = EncoderFacts(sha256="", token_px=14, width=384, blocks=12)
        return self.model_copy(update={"encoder_facts": dinov2_small})

    def cited_encoder(self, cite: Cite) -> str:
        return self.encoder + cite(DINOV2 if self.encoder.startswith("facebook/dinov2") else None)
