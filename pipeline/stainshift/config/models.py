"""The settings of the U-Net and PixelCNN++, and what those of all models share.

The defaults are the papers' values, and presets are laid over them. A model's key holds only the
settings that differ from their default. So a default must never change, and a new setting must default
to the behaviour from before it existed: then an upgrade retrains nothing.
"""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from stainshift.config.citation import Citation
from stainshift.config.patches import EncoderFacts, ObjectPatches, PatchRequest, UniformPatches
from stainshift.core.records import Frozen

Norm = Literal["instance", "batch", "layer", "group8", "group16", "group32", "none", "layer-per-pixel"]
PAPER_NORMS: tuple[Norm, ...] = "instance", "batch", "layer", "group8", "group16", "group32", "none"
"""The norms that Vasiljević et al. compare."""
UNetRecipe = Literal["mixed", "translated", "both"]
DEFAULT_RECIPE: UNetRecipe = "both"
Probability = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(gt=0, le=1)]
Presets = dict[str, dict[str, Any]]


class ModelSettings(Frozen):
    """What the planner needs to know about a kind of model."""

    version: ClassVar[int]
    """Raise this when a change to the recipe or network alters the weights."""
    not_in_key: ClassVar[set[str]] = {"seeds", "stains"}
    title: ClassVar[str]
    """Its name in the report."""
    summary: ClassVar[str]
    """What a method or segmenter does, in a sentence or two for a reader who is no programmer."""
    citation: ClassVar[Citation | None] = None
    """The publication that the report's methods text cites for it."""
    presets: ClassVar[Presets] = {}
    """What the other presets lay over the defaults of a method or segmenter."""
    listed_as: ClassVar[str] = "{name}"
    """The form of its line in the list that `check` prints. It may also hold `{mpp}`."""
    rule_name: ClassVar[str]
    """The rule that makes such a model."""
    recipe: ClassVar[str | None] = None
    """Its subclass of `Recipe`, as `module:name`. Settings name code, so that planning needs no torch."""
    loader: ClassVar[str | None] = None
    """The function that makes a `Translator` or a `Segmenter` of its stored weights, as `module:name`."""
    most_timed_operations: ClassVar[float] = 30e9
    """The estimate times a training step of up to so many operations, and only counts a larger one."""
    kind: str

    @classmethod
    def stated_kind(cls) -> str:
        return cls.model_fields["kind"].default

    @property
    def family(self) -> str:
        """The first word in the names of its models' folders."""
        return self.kind

    @property
    def input_px(self) -> int:
        """The side of the patches that its trained network takes, or 0 if it has none."""
        return getattr(self, "patch_px", None) or 0

    @property
    def frozen_encoder(self) -> EncoderFacts | None:
        """The pretrained network whose features it learns from, which all of its seeds share."""
        return None

    @property
    def shared_encoder(self) -> EncoderFacts | None:
        """The encoder of which one pass serves all of its seeds, and dwarfs the rest of applying them."""
        return None

    def for_trial(self) -> Self:
        """Return the settings with stand-ins for what checking a study fills in."""
        return self

    def listed(self, stains: tuple[str, ...]) -> str:
        """Return a model's stains as tables show them: `↔` for a translator's, `+` for a segmenter's."""
        return (" + " if isinstance(self, SegmenterSettings) else " ↔ ").join(stains)

    def code_modules(self) -> list[str]:
        """Return the modules whose code decides what a trained model does."""
        return [name.partition(":")[0] for name in (self.loader, self.recipe) if name]

    def keyed(self) -> dict[str, Any]:
        """Return the settings that decide the weights."""
        changed = self.model_dump(mode="json", exclude_defaults=True, exclude=self.not_in_key)
        return {**changed, "kind": self.kind, "version": self.version}

    def patch_requests(self) -> dict[str, PatchRequest]:
        """Return the patches to cut from each of its stains, for `train` and, if it validates, `val`."""
        raise NotImplementedError


class SegmenterSettings(ModelSettings):
    """A model whose `loader` gives a `Segmenter`."""

    scored_on_glass: ClassVar[bool] = False
    """Whether it learns and is scored outside the tissue mask too."""
    class_names: tuple[str, ...] = ()
    """The names of the classes, if there are several. The study fills them in."""

    @property
    def outputs(self) -> int:
        """The number of classes, with the background."""
        return max(2, 1 + len(self.class_names))

    @property
    def window_px(self) -> int:
        """The side of the square of an image that it sees at once, at its model's resolution."""
        return self.input_px

    def window_area_px(self, width_px: float, height_px: float) -> float:
        """Return the pixels of one of its windows on an image of this size, at its model's resolution."""
        return self.window_px**2

    def code_modules(self) -> list[str]:
        assert self.loader is not None
        return [self.loader.partition(":")[0]]


class BaseUNetSettings(SegmenterSettings):
    """What the U-Nets of both papers share."""

    rule_name = "train_unet"
    loader = "stainshift.segmentation.unet:load"

    stretches_input: ClassVar[bool]
    """Whether each patch is stretched to its own range."""
    seeds: PositiveInt
    patch_px: PositiveInt
    levels: Annotated[int, Field(ge=2, le=8)] = 5
    """The depth of the U-Net: the number of scales at which it sees a patch."""
    width: PositiveInt = 64
    """Filters at the first level, doubled at each further one."""
    padded: bool = False
    """Pad the convolutions, which is cheaper for small patches."""
    batch_norm: bool = False
    """Rescale the signals after each convolution, which lets short trainings work."""
    even_start: bool = False
    """Start with the last filters dealt out evenly among the classes. In a narrow U-Net, a random start can
    give them all to the background, and it then never marks anything."""
    batch_size: PositiveInt = 8
    """Patches per step."""
    epochs: PositiveInt = 250
    """The number of training rounds. The model is kept as it was after the one with the least validation
    error."""
    steps_per_epoch: PositiveInt | None = None
    """Steps between validations. Default: one pass over the patches."""
    learning_rate: PositiveFloat = 1e-4
    """The learning rate: how far the optimiser, Adam, moves the weights in a step."""
    cosine_decay: bool = False
    """Let the rate fall to zero along a cosine, which short trainings need."""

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

    @model_validator(mode="after")
    def _fits_the_network(self) -> Self:
        if not self.output_px:
            sizes = range(self.patch_px, self.patch_px + 2 ** (self.levels + 4))
            usable = next(px for px in sizes if self.model_copy(update={"patch_px": px}).output_px)
            raise ValueError(f"patch_px {self.patch_px} does not fit {self.levels} levels; {usable} does")
        return self


class AugmentedSettings(BaseUNetSettings):
    """The patches and augmentations of Vasiljević et al. (Appendix A.2)."""

    stretches_input = True
    seeds: PositiveInt = 5
    """How often each training is repeated, from another random start. More give surer results."""
    stains: tuple[str, ...] | None = None
    """The stains that get a U-Net. Default: all with annotated training images."""
    patch_px: PositiveInt = 508
    """Side of the network's input. The lengths of the augmentations scale with it."""
    tissue_per_object: PositiveInt = 7
    """Patches centred outside objects, for each one centred on an object."""
    augment_probability: Probability = 0.5
    """The chance of each random change to a training patch, such as a blur or a shift in colour."""

    @property
    def shift_px(self) -> int:
        """The largest random shift: 205 px at the paper's 508."""
        return round(self.patch_px * 205 / 508)

    def patch_requests(self) -> dict[str, PatchRequest]:
        stored_px = {"train": self.patch_px + 2 * self.shift_px, "val": self.patch_px}
        return {
            split: ObjectPatches(patch_px=px, tissue_per_object=self.tissue_per_object)
            for split, px in stored_px.items()
        }


class UNetSettings(AugmentedSettings):
    version = 1
    title = "U-Net"
    recipe = "stainshift.segmentation.unet_training:UNetTraining"
    kind: Literal["unet"] = "unet"


class AdaptedSettings(AugmentedSettings):
    """A U-Net that learns other stains from the source's labels. `unet` and `adaptation` set these."""

    version = 1
    title = "Adapted U-Net"
    listed_as = "U-Net {name}"
    recipe = "stainshift.segmentation.adapted_training:AdaptedTraining"
    kind: Literal["adapted"] = "adapted"
    mixing: NonNegativeFloat = 0
    mixing_probability: Probability = 0


class PixelCNNSettings(ModelSettings):
    """PixelCNN++ (Vasiljević et al., Appendix A.3)."""

    version = 1
    title = "PixelCNN++"
    rule_name = "train_pixelcnn"
    recipe = "stainshift.training.pixelcnn:PixelCNNTraining"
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
    """Filters in each layer. More make a larger and slower network."""
    blocks: PositiveInt = 5
    """Gated residual blocks at each of the three scales."""
    mixtures: PositiveInt = 10
    """The number of bell curves that together describe a pixel's likely colours."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """The share of the inner signals that each training step hides, against overfitting."""
    batch_size: PositiveInt = 64
    """Tiles per step, over all GPUs together."""
    epochs: PositiveInt = 60
    """Passes over the tiles. The one with the lowest validation bits per dimension is kept."""
    learning_rate: PositiveFloat = 1e-3
    """The learning rate at the start: how far the optimiser, Adam, moves the weights in a step."""
    decay: Decay = 0.999995
    """The rate is multiplied by this once per `decay_per`."""
    decay_per: Literal["step", "epoch"] = "step"
    """The paper's decay of 0.999 makes sense per `epoch` only."""
    average_decay: Probability = 0.9995
    """Decay of the running average of the weights, which is what gets stored."""

    @property
    def input_px(self) -> int:
        return self.tile_px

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
