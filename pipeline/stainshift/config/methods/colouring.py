"""RestainNet and STST. A default must never change, because keys hold only what differs from it."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from stainshift.config.citation import Citation
from stainshift.config.method import AdversarialSettings, Presets
from stainshift.config.models import Decay
from stainshift.config.patches import PatchRequest, UniformPatches
from stainshift.config.registry import register
from stainshift.core.wording import counted


class ColouringSettings(AdversarialSettings):
    """A U-Net learns to colour one stain, and then translates any other into it."""

    presets: ClassVar[Presets] = {
        "gpu": {"patches": 4000, "validation_patches": 200, "epochs": 10, "decay_epochs": 2},
        "cpu": {
            "seeds": 1,
            "patch_px": 48,
            "levels": 3,
            "width": 8,
            "discriminator_width": 8,
            "discriminator_layers": 2,
            "patches": 800,
            "validation_patches": 64,
            "epochs": 8,
            "decay_epochs": 2,
            "learning_rate": 2e-3,
        },
        "smoke": {
            "seeds": 1,
            "patch_px": 32,
            "levels": 2,
            "width": 4,
            "discriminator_width": 4,
            "discriminator_layers": 2,
            "patches": 4,
            "validation_patches": 2,
            "batch_size": 2,
            "epochs": 2,
        },
    }
    patch_px: PositiveInt = 256
    """Side of a training patch, and of every window that the model translates."""
    levels: Annotated[int, Field(ge=2, le=8)] = 4
    """The depth of the network: the number of scales at which it sees a patch."""
    width: PositiveInt = 64
    """Filters at the U-Net's first level."""
    validation_patches: PositiveInt = 600
    """Validation patches, which decide the epoch to keep."""
    batch_size: PositiveInt = 8
    """Patches per step."""
    decay: Decay = 0.6
    """The rate is multiplied by this every `decay_epochs`."""
    decay_epochs: PositiveInt = 10
    """Epochs between the falls of the rate."""

    @model_validator(mode="after")
    def _fits_the_network(self) -> Self:
        if self.patch_px % (step := 2 ** (self.levels - 1)):
            raise ValueError(f"patch_px must be a multiple of {step} for {self.levels} levels")
        return self

    def described(self) -> str:
        weights = (f"{key.replace('_', ' ')} {value:g}" for key, value in self if key.endswith("_weight"))
        return self._trained(
            f"one {self.title} per imitated stain ({self.levels} levels from {self.width} filters; "
            f"{', '.join(weights)})",
            f"multiplied by {self.decay:g} every {counted(self.decay_epochs, 'epoch')}",
        )

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {
            "train": UniformPatches(patch_px=self.patch_px, count=self.patches),
            "val": UniformPatches(patch_px=self.patch_px, count=self.validation_patches),
        }


@register
class RestainNetSettings(ColouringSettings):
    """RestainNet (Zhao et al., section III)."""

    version = 1
    not_in_key: ClassVar[set[str]] = {"seeds", "dye_factor"}
    at_test_time: ClassVar[set[str]] = {"dye_factor"}
    title = "RestainNet"
    variant_titles: ClassVar[dict[str, str]] = {
        "restainnet-no-staining-loss": "RestainNet (no staining loss)"
    }
    summary = (
        "A network that splits an image into brightness, haematoxylin and eosin, and colours it again. It "
        "was designed for H&E, and uses the same two dyes on every stain. Those inputs determine the "
        "colour, so a perfectly trained one changes nothing."
    )
    citation = Citation(
        "restainnet",
        "Zhao, B. and Han, C. and Pan, X. and others",
        2022,
        "RestainNet: a self-supervised digital re-stainer for stain normalization",
        "Computers and Electrical Engineering",
        is_journal=True,
        volume="103",
        pages="108304",
    )
    recipe = "stainshift.translation.methods.restainnet:RestainNetTraining"
    loader = "stainshift.translation.methods.restainnet:load"
    kind: Literal["restainnet"] = "restainnet"
    adversarial_weight: NonNegativeFloat = 0.1
    """How much it counts that the output looks real to the discriminator."""
    lab_weight: NonNegativeFloat = 1
    """How much it counts that the output has the original's colours, in Lab colour space."""
    staining_weight: NonNegativeFloat = 1
    """How much it counts that the output has the original's amounts of haematoxylin and eosin."""
    dye_factor: NonNegativeFloat = 1
    """Multiplies the H and E inputs at test time."""

    @classmethod
    def named_variants(cls) -> dict[str, dict[str, Any]]:
        return {"restainnet": {}, "restainnet-no-staining-loss": {"staining_weight": 0}}

    def described(self) -> str:
        scaled = f", and applied it with its dye inputs multiplied by {self.dye_factor:g}"
        return super().described() + (scaled if self.dye_factor != 1 else "")


@register
class STSTSettings(ColouringSettings):
    """Stain-to-stain translation (Salehi and Chalechale 2020): pix2pix from grey to colour."""

    version = 1
    title = "STST"
    summary = "A network that turns an image grey, and colours it in the other stain."
    citation = Citation(
        "stst",
        "Salehi, P. and Chalechale, A.",
        2020,
        "Pix2Pix-based stain-to-stain translation: a solution for robust stain normalization in "
        "histopathology images analysis",
        "International Conference on Machine Vision and Image Processing",
    )
    recipe = "stainshift.translation.methods.stst:STSTTraining"
    loader = "stainshift.translation.methods.stst:load"
    kind: Literal["stst"] = "stst"
    colour_weight: NonNegativeFloat = 100
    """Weight of the L1 loss in RGB, against 1 for the adversarial loss."""
