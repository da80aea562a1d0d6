"""The residual CycleGAN. A default must never change, because keys hold only what differs from it."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat

from stainshift.config.citation import Citation
from stainshift.config.method import Presets
from stainshift.config.methods.cyclegan import CycleSettings
from stainshift.config.models import Norm, Probability
from stainshift.config.patches import PatchRequest, UniformPatches
from stainshift.config.registry import register
from stainshift.core.wording import counted, linear_decay


@register
class ResidualSettings(CycleSettings):
    """A CycleGAN whose generators start as the identity, and learn a correction (de Bel et al. 2021)."""

    version = 1
    title = "Residual CycleGAN"
    variant_titles: ClassVar[dict[str, str]] = {"cyclegan-residual-half": "Residual CycleGAN (half strength)"}
    summary = "A CycleGAN that starts from the image as it is, and learns a correction to it."
    citation = Citation(
        "cyclegan-residual",
        "de Bel, T. and Bokhorst, J.-M. and van der Laak, J. and Litjens, G.",
        2021,
        "Residual CycleGAN for robust domain transformation of histopathological tissue slides",
        "Medical Image Analysis",
        is_journal=True,
        volume="70",
        pages="102004",
    )
    same_in_any_window = True
    recipe = "stainshift.translation.methods.residual:ResidualTraining"
    loader = "stainshift.translation.methods.residual:load"
    presets: ClassVar[Presets] = CycleSettings.presets
    not_in_key: ClassVar[set[str]] = {*CycleSettings.not_in_key, "strength"}
    at_test_time: ClassVar[set[str]] = {"strength"}
    kind: Literal["cyclegan-residual"] = "cyclegan-residual"
    norm: Literal["none"] = "none"
    """The generators have no norm, so a pixel's translation does not depend on the window."""
    discriminator_norm: Norm = "none"
    """The discriminators' normalisation layer."""
    detail_weight: NonNegativeFloat = 1
    """Weight of the loss that keeps the input's fine structure."""
    glass_share: Probability = 0.05
    """The share of the training patches that are centred on glass."""
    strength: Annotated[float, Field(gt=0, le=1)] = 1
    """The share of the learnt correction that is applied. Changing this retrains nothing."""

    @classmethod
    def named_variants(cls) -> dict[str, dict[str, Any]]:
        return {"cyclegan-residual": {}, "cyclegan-residual-half": {"strength": 0.5}}

    def described(self) -> str:
        applied = f", and applied {self.strength:.0%} of its correction" if self.strength < 1 else ""
        trained = self._trained(
            "a residual CycleGAN between the source and each target (a colour map and a generator of "
            f"{self.width} filters and {counted(self.blocks, 'residual block')}, both added to the input; "
            f"detail weight {self.detail_weight:g}; cycle and identity weights {self.cycle_weight:g} and "
            f"{self.identity_weight:g}, halved when the rate began to fall; each patch cropped, turned and "
            "flipped anew at each step)",
            linear_decay(self.decay_from),
        )
        return trained + applied

    def patch_requests(self) -> dict[str, PatchRequest]:
        stored_px = self.patch_px + self.patch_px // 4
        return {"train": UniformPatches(patch_px=stored_px, count=self.patches, glass_share=self.glass_share)}
