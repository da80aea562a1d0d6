"""The settings of each translation method. As in `settings.py`, a default must never change."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from stainshift.study.settings import (
    Decay,
    ModelSettings,
    Norm,
    PatchRequest,
    PlacedPatches,
    Probability,
    UniformPatches,
)


class MethodSettings(ModelSettings):
    """A translation method. Its code is the module `stainshift.translation.<kind>`."""

    at_test_time: ClassVar[set[str]] = set()
    """The settings that change how a trained model is applied. They belong in `not_in_key` too."""
    fitted_per_slide: ClassVar[bool] = False
    """Whether it needs statistics of each image that it translates."""
    seeds: PositiveInt = 3
    """Repetitions of each training."""

    def snapshots(self) -> range:
        """The epochs before the last whose weights are stored."""
        return range(0)

    def stains_for(self, source: str, target: str, destination: str) -> tuple[str, ...]:
        """The stains that train the model which translates into `destination`, one of the other two."""
        return (destination,)


class AdversarialSettings(MethodSettings):
    """What the methods with a PatchGAN discriminator share."""

    patch_px: PositiveInt
    discriminator_width: PositiveInt = 64
    """Filters in the discriminator's first layer."""
    discriminator_layers: Annotated[int, Field(ge=1, le=6)] = 3
    """The discriminator's halvings of the image."""
    patches: PositiveInt = 10_000
    """Training patches per stain. An epoch is one pass over them."""
    epochs: PositiveInt = 50
    """Epochs."""
    learning_rate: PositiveFloat = 2e-4
    """Adam's first rate."""

    @model_validator(mode="after")
    def _fits_the_discriminator(self) -> Self:
        if self.patch_px < (least := 3 * 2**self.discriminator_layers):
            raise ValueError(f"patch_px must be at least {least} for this many discriminator_layers")
        return self


class CycleSettings(AdversarialSettings):
    """One model translates both ways between two stains."""

    not_in_key: ClassVar[set[str]] = {"seeds", "snapshot_epochs", "batch_statistics"}
    at_test_time: ClassVar[set[str]] = {"batch_statistics"}
    norm: Norm = "instance"
    """The normalisation layer of generators and discriminators. A CycleGAN's name sets it."""
    batch_statistics: Literal["running", "image"] = "running"
    """What batch norm uses at test time: its running averages, or each window's own statistics."""
    patch_px: Annotated[int, Field(gt=0, multiple_of=4)] = 512
    """Side of a training patch, and of every window that the model translates."""
    width: PositiveInt = 32
    """Filters in the generator's first layer, doubled twice."""
    blocks: PositiveInt = 9
    """Residual blocks."""
    batch_size: PositiveInt = 1
    """Patches per stain and step."""
    decay_from: Probability = 0.5
    """The share of training after which the rate falls linearly to zero and the two weights halve."""
    cycle_weight: NonNegativeFloat = 10
    """Weight of the cycle-consistency loss."""
    identity_weight: NonNegativeFloat = 5
    """Weight of the identity loss."""
    pool_size: NonNegativeInt = 50
    """Earlier translations kept for the discriminators."""
    snapshot_epochs: PositiveInt = 10
    """The generators are stored every so many epochs. Changing this retrains nothing."""

    @model_validator(mode="after")
    def _groups_divide_the_filters(self) -> Self:
        groups = int(self.norm.removeprefix("group")) if self.norm.startswith("group") else 1
        if self.width % groups or 2 * self.discriminator_width % groups:
            raise ValueError(
                f"norm {self.norm} needs width and twice discriminator_width to be multiples of {groups}"
            )
        return self

    def stains_for(self, source: str, target: str, destination: str) -> tuple[str, ...]:
        return source, target

    def snapshots(self) -> range:
        return range(self.snapshot_epochs, self.epochs, self.snapshot_epochs)

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {"train": UniformPatches(patch_px=self.patch_px, count=self.patches)}


class CycleGANSettings(CycleSettings):
    """CycleGAN (first paper, Appendix A.1)."""

    version = 1
    kind: Literal["cyclegan"] = "cyclegan"


class StainGANSettings(CycleSettings):
    """StainGAN (Shaban et al. 2019): a wider CycleGAN whose discriminators classify."""

    version = 1
    kind: Literal["staingan"] = "staingan"
    patch_px: Annotated[int, Field(gt=0, multiple_of=4)] = 256
    """Side of a training patch, and of every window that the model translates."""
    width: PositiveInt = 64
    """Filters in the generator's first layer, doubled twice."""


class ColouringSettings(AdversarialSettings):
    """A U-Net learns to colour one stain, and then translates any other into it."""

    patch_px: PositiveInt = 256
    """Side of a training patch, and of every window that the model translates."""
    levels: Annotated[int, Field(ge=2, le=8)] = 4
    """Resolutions in the U-Net."""
    width: PositiveInt = 64
    """Filters at its first level."""
    validation_patches: PositiveInt = 600
    """Patches that choose the epoch to keep."""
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

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {
            "train": UniformPatches(patch_px=self.patch_px, count=self.patches),
            "val": UniformPatches(patch_px=self.patch_px, count=self.validation_patches),
        }


class RestainNetSettings(ColouringSettings):
    """RestainNet (second paper, section III)."""

    version = 1
    not_in_key: ClassVar[set[str]] = {"seeds", "dye_factor"}
    at_test_time: ClassVar[set[str]] = {"dye_factor"}
    kind: Literal["restainnet"] = "restainnet"
    adversarial_weight: NonNegativeFloat = 0.1
    """Weight of the adversarial loss."""
    lab_weight: NonNegativeFloat = 1
    """Weight of the L1 loss in Lab."""
    staining_weight: NonNegativeFloat = 1
    """Weight of the L1 loss on the H and E dyes."""
    dye_factor: NonNegativeFloat = 1
    """Multiplies the H and E inputs at test time."""


class STSTSettings(ColouringSettings):
    """Stain-to-stain translation (Salehi and Chalechale 2020): pix2pix from grey to colour."""

    version = 1
    kind: Literal["stst"] = "stst"
    colour_weight: NonNegativeFloat = 100
    """Weight of the L1 loss in RGB, against 1 for the adversarial loss."""


class ClassicalSettings(MethodSettings):
    """A normaliser that maps each image's colour statistics to those of a reference."""

    fitted_per_slide = True
    not_in_key: ClassVar[set[str]] = {"seeds", "reference"}
    seeds: Annotated[int, Field(ge=1, le=1)] = 1
    """Nothing is random, so there is one."""
    reference: str | None = None
    """The `sample` to normalise to, of split `train` or `adapt`. Default, and for other stains than its
    own: the tissue of those splits, pooled."""

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {"train": PlacedPatches(patch_px=32, count=512, on="tissue")}


class ReinhardSettings(ClassicalSettings):
    version = 1
    kind: Literal["reinhard"] = "reinhard"


class MacenkoSettings(ClassicalSettings):
    version = 1
    kind: Literal["macenko"] = "macenko"


class VahadaneSettings(ClassicalSettings):
    version = 1
    kind: Literal["vahadane"] = "vahadane"


AnyMethod = Annotated[
    CycleGANSettings
    | StainGANSettings
    | RestainNetSettings
    | STSTSettings
    | ReinhardSettings
    | MacenkoSettings
    | VahadaneSettings,
    Field(discriminator="kind"),
]
