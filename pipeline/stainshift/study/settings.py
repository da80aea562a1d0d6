"""The settings of each kind of model.

The defaults are the papers' values, and presets are laid over them. A model's key holds only the
settings that differ from their default. So a default must never change, and a new setting must default
to the behaviour from before it existed: then an upgrade retrains nothing.
"""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from stainshift.study.base import Frozen

Norm = Literal["instance", "batch", "layer", "group8", "group16", "group32", "none", "layer-per-pixel"]
Placement = Literal["objects", "background", "glass"]
Probability = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(gt=0, le=1)]

# Raise this when a change to reading, tissue masks or sampling alters the patches. All models retrain.
EXTRACTION_VERSION = 1


class TissueSettings(Frozen):
    """How tissue is told from glass."""

    rule: Literal["texture", "mean"] = "texture"
    """`texture`: glass is smooth, bright and colourless. `mean`: the first paper's threshold at the
    image's mean, which discards about half of a field that has no glass."""


class UniformPatches(Frozen):
    """`count` patches spread uniformly over the tissue of a set of images."""

    patch_px: int
    count: int


class ObjectPatches(Frozen):
    """One labelled patch per object, and a multiple of that many centred on other tissue."""

    patch_px: int
    tissue_per_object: int


class PlacedPatches(Frozen):
    """Up to `count` patches centred on objects, other tissue or glass. Those on glass carry its mask."""

    patch_px: int
    count: int
    on: Placement


PatchRequest = UniformPatches | ObjectPatches | PlacedPatches


class ModelSettings(Frozen):
    """What the planner needs to know about a kind of model."""

    version: ClassVar[int]
    """Raise this when a change to the recipe or network alters the weights."""
    not_in_key: ClassVar[set[str]] = {"seeds", "stains"}
    kind: str

    def keyed(self) -> dict[str, Any]:
        """The settings that decide the weights."""
        changed = self.model_dump(mode="json", exclude_defaults=True, exclude=self.not_in_key)
        return {**changed, "kind": self.kind, "version": self.version}

    def patch_requests(self) -> dict[str, PatchRequest]:
        """The patches to cut from each of the model's stains, for `train` and, if it validates, `val`."""
        raise NotImplementedError


class MethodSettings(ModelSettings):
    """A translation method. Its code is the module `stainshift.translation.<kind>`."""

    at_test_time: ClassVar[set[str]] = set()
    """The settings that change how a trained model is applied. They belong in `not_in_key` too."""
    seeds: PositiveInt = 3
    """Repetitions of each training."""

    def snapshots(self) -> range:
        """The epochs before the last whose weights are stored."""
        return range(0)

    def stains_for(self, source: str, target: str, destination: str) -> tuple[str, ...]:
        """The stains that train the model which translates into `destination`, one of the other two."""
        raise NotImplementedError


class UNetSettings(ModelSettings):
    """The segmentation U-Net (first paper, Appendix A.2)."""

    version = 1
    kind: Literal["unet"] = "unet"
    seeds: PositiveInt = 5
    """Repetitions of each training."""
    stains: tuple[str, ...] | None = None
    """The stains that get a U-Net. Default: all with annotated training images."""
    patch_px: PositiveInt = 508
    """Side of the network's input. The lengths of the augmentations scale with it."""
    levels: Annotated[int, Field(ge=2, le=8)] = 5
    """Resolutions in the network."""
    width: PositiveInt = 64
    """Filters at the first level, doubled at each further one."""
    padded: bool = False
    """Pad the convolutions, which is cheaper for small patches."""
    batch_norm: bool = False
    """Batch norm after each convolution."""
    tissue_per_object: PositiveInt = 7
    """Patches centred outside objects, for each one centred on an object."""
    batch_size: PositiveInt = 8
    """Patches per step."""
    epochs: PositiveInt = 250
    """Epochs. The one with the lowest validation loss is kept."""
    steps_per_epoch: PositiveInt | None = None
    """Steps between validations. Default: one pass over the patches."""
    learning_rate: PositiveFloat = 1e-4
    """Adam's rate."""
    cosine_decay: bool = False
    """Let the rate fall to zero along a cosine, which short trainings need."""
    augment_probability: Probability = 0.5
    """The chance of each augmentation."""

    @property
    def output_px(self) -> int:
        """Side of the network's output, or 0 if pooling would meet an odd size."""
        lost = 0 if self.padded else 4
        size = self.patch_px
        for _ in range(self.levels - 1):
            size -= lost
            if size <= 0 or size % 2:
                return 0
            size //= 2
        size -= lost
        for _ in range(self.levels - 1):
            size = 2 * size - lost
        return max(size, 0)

    @property
    def scored_px(self) -> int:
        """Side of the centre that MDS1 scores. A padded network sees too little context near its rim."""
        return self.patch_px - 2 * (self.patch_px // 6) if self.padded else self.output_px

    @property
    def shift_px(self) -> int:
        """The largest random shift: 205 px at the paper's 508."""
        return round(self.patch_px * 205 / 508)

    @model_validator(mode="after")
    def _fits_the_network(self) -> Self:
        if not self.output_px:
            sizes = range(self.patch_px, self.patch_px + 2 ** (self.levels + 4))
            usable = next(px for px in sizes if self.model_copy(update={"patch_px": px}).output_px)
            raise ValueError(f"patch_px {self.patch_px} does not fit {self.levels} levels; {usable} does")
        return self

    def patch_requests(self) -> dict[str, PatchRequest]:
        stored_px = {"train": self.patch_px + 2 * self.shift_px, "val": self.patch_px}
        return {
            split: ObjectPatches(patch_px=px, tissue_per_object=self.tissue_per_object)
            for split, px in stored_px.items()
        }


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


class CycleGANSettings(AdversarialSettings):
    """CycleGAN (first paper, Appendix A.1). One model translates both ways between two stains."""

    version = 1
    not_in_key: ClassVar[set[str]] = {"seeds", "snapshot_epochs", "batch_statistics"}
    at_test_time: ClassVar[set[str]] = {"batch_statistics"}
    kind: Literal["cyclegan"] = "cyclegan"
    norm: Norm = "instance"
    """The normalisation layer of generators and discriminators. A method's name sets it."""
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


class RestainNetSettings(AdversarialSettings):
    """RestainNet (second paper, section III). One model translates any stain into its own."""

    version = 1
    kind: Literal["restainnet"] = "restainnet"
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
    adversarial_weight: NonNegativeFloat = 0.1
    """Weight of the adversarial loss."""
    lab_weight: NonNegativeFloat = 1
    """Weight of the L1 loss in Lab."""
    staining_weight: NonNegativeFloat = 1
    """Weight of the L1 loss on the H and E dyes."""

    @model_validator(mode="after")
    def _fits_the_network(self) -> Self:
        if self.patch_px % (step := 2 ** (self.levels - 1)):
            raise ValueError(f"patch_px must be a multiple of {step} for {self.levels} levels")
        return self

    def stains_for(self, source: str, target: str, destination: str) -> tuple[str, ...]:
        return (destination,)

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {
            "train": UniformPatches(patch_px=self.patch_px, count=self.patches),
            "val": UniformPatches(patch_px=self.patch_px, count=self.validation_patches),
        }


class PixelCNNSettings(ModelSettings):
    """PixelCNN++ (first paper, Appendix A.3)."""

    version = 1
    kind: Literal["pixelcnn"] = "pixelcnn"
    stains: tuple[str, ...] | None = None
    """The stains that get a model. Default: all with training images."""
    tile_px: Annotated[int, Field(gt=0, multiple_of=4)] = 32
    """Side of the tiles that the model sees."""
    patch_px: PositiveInt = 512
    """Side of the patches that are split into tiles."""
    patches: PositiveInt = 5000
    """Training patches. The default makes the paper's 1,280,000 tiles."""
    validation_patches: PositiveInt = 500
    """Patches that choose the epoch to keep."""
    width: PositiveInt = 160
    """Filters."""
    blocks: PositiveInt = 5
    """Gated residual blocks at each of the three scales."""
    mixtures: PositiveInt = 10
    """Logistic components per pixel."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """Dropout inside the blocks."""
    batch_size: PositiveInt = 64
    """Tiles per step, over all GPUs together."""
    epochs: PositiveInt = 60
    """Passes over the tiles. The one with the lowest validation bits per dimension is kept."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's first rate."""
    decay: Decay = 0.999995
    """The rate is multiplied by this once per `decay_per`."""
    decay_per: Literal["step", "epoch"] = "step"
    """The paper's decay of 0.999 makes sense per `epoch` only."""
    average_decay: Probability = 0.9995
    """Decay of the running average of the weights, which is what gets stored."""

    @model_validator(mode="after")
    def _splits_into_tiles(self) -> Self:
        if self.patch_px % self.tile_px:
            raise ValueError(f"patch_px must be a multiple of tile_px ({self.tile_px})")
        return self

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {
            "train": UniformPatches(patch_px=self.patch_px, count=self.patches),
            "val": UniformPatches(patch_px=self.patch_px, count=self.validation_patches),
        }


AnyMethod = Annotated[CycleGANSettings | RestainNetSettings, Field(discriminator="kind")]
AnyModel = Annotated[UNetSettings | PixelCNNSettings | AnyMethod, Field(discriminator="kind")]
