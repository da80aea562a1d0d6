"""The settings of what is made elsewhere: translated images, and networks in the ONNX format."""

from typing import Annotated, ClassVar, Literal

from pydantic import AliasChoices, Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from stainshift.config.method import MethodSettings
from stainshift.config.models import ModelSettings, SegmenterSettings
from stainshift.core.records import Frozen, Name

OutputValues = Literal["logits", "probabilities", "labels"]


class OutsideMethod(MethodSettings):
    """It is not trained here, and has neither a section of the study file nor a built-in name."""

    rule_name = "fit_reference"
    seeds: Annotated[int, Field(ge=1, le=1)] = 1
    """Always 1, since an exported network is not trained again."""

    def serves(self, image_stain: str, model_stain: str) -> bool:
        raise NotImplementedError


class ImagesSettings(OutsideMethod):
    """Its stored model is empty. Each file enters the keys of the jobs that read it."""

    version = 1
    title = "Given images"
    loader = "stainshift.translation.given_images:load"
    not_in_key: ClassVar[set[str]] = {"seeds", "images", "folders"}
    kind: Literal["images"] = "images"
    images: Name = "translated"
    """A folder, relative to the study file, that holds `<destination stain>/<sample>.<ending>`."""
    folders: tuple[str, ...] = ()
    """The stains that have a folder there. Checking a study fills them in."""

    def serves(self, image_stain: str, model_stain: str) -> bool:
        return model_stain in self.folders

    def described(self) -> str:
        return "took whole images that had been translated by another tool"


class OnnxFacts(Frozen):
    """How a network is read, which follows from its files, its settings and a trial. Keys hold all of it."""

    sha256: str
    """The hash of all of its files."""
    output_px: int
    output_number: int = 0
    """The place, among its outputs, of the one that is used."""
    enlarged_px: int | None = None
    """The side to which a segmenter's output is enlarged, if it is coarser than the input."""
    values: OutputValues = "logits"
    """What a segmenter's output holds. Channels that compete for a pixel count as logits in any case."""
    background_channel: bool = True
    """Whether the background wins by a channel. If not, it lies where each class is unlikely."""
    output_range: tuple[float, float] | None = None
    """A translator's black and white, if they are not those of its input."""


class OnnxSettings(ModelSettings):
    """What an exported translator and an exported segmenter share."""

    not_in_key: ClassVar[set[str]] = {
        *("seeds", "file", "weights_files"),
        *("output", "output_range", "covered_px", "background_channel"),  # These count by way of `facts`.
    }
    file: Name
    """The `.onnx` file, relative to the study file. External weights lie where it names them."""
    patch_px: Annotated[int, Field(ge=8, le=4096)]
    """Side of the network's input."""
    mpp: Annotated[float, Field(ge=0.05, le=100)] | None = None
    """The resolution that it expects. Default: the study's."""
    mean: float | tuple[float, float, float] = 0
    """Subtracted from RGB in [0, 1]. One number, or one each for red, green and blue."""
    std: PositiveFloat | tuple[PositiveFloat, PositiveFloat, PositiveFloat] = 1
    """After `mean` is subtracted, the values are divided by this."""
    channel_order: Literal["rgb", "bgr"] = "rgb"
    """The order in which it expects the channels."""
    output: Name | None = None
    """The name of the output to use, if it has several."""
    weights_files: tuple[str, ...] = ()
    """Its external weights, relative to its folder. Checking a study fills them in."""
    facts: OnnxFacts | None = None


class OnnxTranslatorSettings(OnnxSettings, OutsideMethod):
    version = 1
    title = "Exported translator"
    loader = "stainshift.translation.onnx:load"
    seamless_surplus = 12
    kind: Literal["onnx-translator"] = "onnx-translator"
    image_stain: Name | None = Field(None, validation_alias=AliasChoices("from", "image_stain"))
    """The stain that it takes. Default: any."""
    destination: Name = Field(validation_alias=AliasChoices("to", "destination"))
    """The stain that it gives."""
    output_range: tuple[float, float] | None = None
    """The values that it gives for black and white, such as `[-1, 1]`. Default: those that it takes."""

    @field_validator("output_range")
    @classmethod
    def _ascends(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("black comes first and is the lower, as in [-1, 1]")
        return ends

    @property
    def window_px(self) -> int:
        return self.patch_px

    def serves(self, image_stain: str, model_stain: str) -> bool:
        return model_stain == self.destination and self.image_stain in (None, image_stain)

    def described(self) -> str:
        assert self.facts is not None
        return (
            f"applied a network that had been trained elsewhere (SHA-256 of its files "
            f"{self.facts.sha256[:12]}…) to windows of {self.patch_px} px"
        )


class OnnxSegmenterSettings(OnnxSettings, SegmenterSettings):
    version = 1
    title = "Exported segmenter"
    rule_name = "train_segmenter"
    loader = "stainshift.segmentation.onnx:load"
    kind: Literal["onnx-segmenter"] = "onnx-segmenter"
    scored_px: PositiveInt | None = None
    """Side of the centre of its output that counts. Default: all of it."""
    covered_px: PositiveInt | None = None
    """Side of the centre of its input that a smaller output covers. Default: found by trying it."""
    object_channels: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] | None = None
    """Which channels of its output, or values of its label map, are the objects. With several classes, one
    for each in their order. Default: 1, 2 and so on, or all if there is no background channel."""
    background_channel: bool | None = None
    """Whether the other channels stand for the background. If not, that lies where the logit of each class
    is below 0. Default: they do if channel 0 is among them."""


FILLED_IN = "folders", "weights_files", "facts", "encoder_facts", "class_names"
"""The settings that a study file cannot state."""
