"""The settings of each translation method. As in `settings.py`, a default must never change."""

import operator
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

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
from stainshift.study.wording import counted, schedule

Presets = dict[str, dict[str, Any]]
METHODS: dict[str, type["MethodSettings"]] = {}
"""By kind. A class that states its `kind` gets a section of the study file and a built-in name."""


class MethodSettings(ModelSettings):
    """A translation method. Its code is the module `stainshift.translation.<kind>`."""

    package = "translation"
    at_test_time: ClassVar[set[str]] = set()
    """The settings that change how a trained model is applied. They belong in `not_in_key` too."""
    fitted_per_slide: ClassVar[bool] = False
    """Whether it needs statistics of each image that it translates."""
    presets: ClassVar[Presets] = {}
    """What the other presets lay over its defaults."""
    seeds: PositiveInt = 3
    """Repetitions of each training."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if not cls.model_fields["kind"].is_required():
            METHODS[cls.model_fields["kind"].default] = cls

    def described(self) -> str:
        """What follows "we" in the report's methods paragraph."""
        raise NotImplementedError

    def taught_by(self) -> str | None:
        """The method whose translations it learns from. Its recipe then gets real and translated patches."""
        return None

    def seed_for(self, pupil_seed: int) -> int:
        """Its seeds take turns in teaching other models."""
        return (pupil_seed - 1) % self.seeds + 1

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

    def _trained(self, network: str) -> str:
        return (
            f"trained {network} on {self.patches:,} patches of {self.patch_px} px per stain, "
            f"for {schedule(dict(self))}, with {counted(self.seeds, 'seed')}"
        )

    @model_validator(mode="after")
    def _fits_the_discriminator(self) -> Self:
        if self.patch_px < (least := 3 * 2**self.discriminator_layers):
            raise ValueError(f"patch_px must be at least {least} for this many discriminator_layers")
        return self


class CycleSettings(AdversarialSettings):
    """One model translates both ways between two stains."""

    not_in_key: ClassVar[set[str]] = {"seeds", "snapshot_epochs", "batch_statistics"}
    at_test_time: ClassVar[set[str]] = {"batch_statistics"}
    presets: ClassVar[Presets] = {
        "gpu": {"patches": 4000, "epochs": 10, "snapshot_epochs": 2},
        "cpu": {
            "seeds": 1,
            "patch_px": 48,
            "width": 16,
            "blocks": 3,
            "discriminator_width": 16,
            "discriminator_layers": 2,
            "patches": 600,
            "epochs": 5,
            "snapshot_epochs": 1,
            "learning_rate": 5e-4,
        },
        "smoke": {
            "seeds": 1,
            "patch_px": 32,
            "width": 4,
            "blocks": 1,
            "discriminator_width": 4,
            "discriminator_layers": 2,
            "patches": 4,
            "epochs": 2,
            "snapshot_epochs": 1,
            "pool_size": 2,
        },
    }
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

    def described(self) -> str:
        return self._trained(
            f"a {self.title} per stain pair ({self.width} filters, {counted(self.blocks, 'residual block')}; "
            f"cycle and identity weights {self.cycle_weight:g} and {self.identity_weight:g}, halved when the "
            f"rate began to fall, after {self.decay_from:.0%} of training)"
        )

    def stains_for(self, source: str, target: str, destination: str) -> tuple[str, ...]:
        return source, target

    def snapshots(self) -> range:
        return range(self.snapshot_epochs, self.epochs, self.snapshot_epochs)

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {"train": UniformPatches(patch_px=self.patch_px, count=self.patches)}


class CycleGANSettings(CycleSettings):
    """CycleGAN (first paper, Appendix A.1)."""

    version = 1
    title = "CycleGAN"
    kind: Literal["cyclegan"] = "cyclegan"


class StainGANSettings(CycleSettings):
    """StainGAN (Shaban et al. 2019): a wider CycleGAN whose discriminators classify."""

    version = 1
    title = "StainGAN"
    kind: Literal["staingan"] = "staingan"
    patch_px: Annotated[int, Field(gt=0, multiple_of=4)] = 256
    """Side of a training patch, and of every window that the model translates."""
    width: PositiveInt = 64
    """Filters in the generator's first layer, doubled twice."""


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

    def described(self) -> str:
        weights = (f"{key.replace('_', ' ')} {value:g}" for key, value in self if key.endswith("_weight"))
        return self._trained(
            f"one {self.title} per stain ({self.levels} levels from {self.width} filters; "
            f"{', '.join(weights)})"
        )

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
    title = "RestainNet"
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
    title = "STST"
    kind: Literal["stst"] = "stst"
    colour_weight: NonNegativeFloat = 100
    """Weight of the L1 loss in RGB, against 1 for the adversarial loss."""


class StainNetSettings(MethodSettings):
    """StainNet (Kang et al. 2021): a map of single pixels, distilled from another method."""

    version = 1
    title = "StainNet"
    not_in_key: ClassVar[set[str]] = {"seeds", "teacher"}
    presets: ClassVar[Presets] = {
        "cpu": {"seeds": 1, "patch_px": 48, "patches": 400, "epochs": 20, "learning_rate": 1e-2},
        "smoke": {"seeds": 1, "patch_px": 32, "patches": 4, "batch_size": 2, "epochs": 2},
    }
    kind: Literal["stainnet"] = "stainnet"
    teacher: str = "cyclegan-instance"
    """A built-in method, or a variant that is listed earlier."""
    width: PositiveInt = 32
    """Channels of the two hidden layers."""
    patch_px: PositiveInt = 256
    """Side of a training patch."""
    patches: PositiveInt = 2000
    """Training patches. An epoch is one pass over them."""
    batch_size: PositiveInt = 10
    """Patches per step."""
    epochs: PositiveInt = 50
    """Epochs."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's first rate, which falls to zero along a cosine."""

    def taught_by(self) -> str:
        return self.teacher

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {"train": UniformPatches(patch_px=self.patch_px, count=self.patches)}

    def described(self) -> str:
        return (
            f"distilled {self.teacher} into a StainNet per direction ({self.width} channels) with an L1 loss "
            f"on {self.patches:,} patches of {self.patch_px} px, for {schedule(dict(self))}"
        )


class ClassicalSettings(MethodSettings):
    """A normaliser that maps each image's colour statistics to those of a reference."""

    fitted_per_slide = True
    not_in_key: ClassVar[set[str]] = {"seeds", "reference"}
    seeds: Annotated[int, Field(ge=1, le=1)] = 1
    """Nothing is random, so there is one."""
    reference: str | None = None
    """The `sample` to normalise to, of split `train` or `adapt`. Default, and for other stains than its
    own: the tissue of those splits, pooled."""

    def described(self) -> str:
        named = f"the image {self.reference} or, for other stains, " if self.reference else ""
        return f"fitted each image's tissue once, against {named}the pooled training tissue"

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {"train": PlacedPatches(patch_px=32, count=512, on="tissue")}


class ReinhardSettings(ClassicalSettings):
    version = 1
    title = "Reinhard"
    kind: Literal["reinhard"] = "reinhard"


class MacenkoSettings(ClassicalSettings):
    version = 1
    title = "Macenko"
    kind: Literal["macenko"] = "macenko"


class VahadaneSettings(ClassicalSettings):
    version = 1
    title = "Vahadane"
    kind: Literal["vahadane"] = "vahadane"


if TYPE_CHECKING:
    AnyMethod = MethodSettings
else:
    AnyMethod = Annotated[reduce(operator.or_, METHODS.values()), Field(discriminator="kind")]
