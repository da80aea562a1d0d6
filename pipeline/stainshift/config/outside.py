"""The settings of what is made elsewhere: translated images, and networks in the ONNX format."""

from typing import Annotated, ClassVar, Literal

from pydantic import AliasChoices, Field, PositiveFloat, PositiveInt

from stainshift.config.method import MethodSettings
from stainshift.config.models import ModelSettings, SegmenterSettings
from stainshift.core.records import Frozen, Name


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
    """What a network's files, and a trial on one patch, say about it."""

    sha256: str
    """Of all of its files."""
    output_px: int


class OnnxSettings(ModelSettings):
    """What an exported translator and an exported segmenter share."""

    not_in_key: ClassVar[set[str]] = {"seeds", "file", "weights_files"}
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
    weights_files: tuple[str, ...] = ()
    """Its external weights, relative to its folder. Checking a study fills them in."""
    facts: OnnxFacts | None = None


class OnnxTranslatorSettings(OnnxSettings, OutsideMethod):
    version = 1
    title = "Exported translator"
    loader = "stainshift.translation.onnx:load"
    kind: Literal["onnx-translator"] = "onnx-translator"
    image_stain: Name | None = Field(None, validation_alias=AliasChoices("from", "image_stain"))
    """The stain that it takes. Default: any."""
    destination: Name = Field(validation_alias=AliasChoices("to", "destination"))
    """The stain that it gives."""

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
    object_channels: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] | None = None
    """Which channels of its output are the objects, if it has more than two. Channel 0 is the background.
    With several classes, one for each in their order. Default: 1, 2 and so on."""


FILLED_IN = "folders", "weights_files", "facts", "encoder_facts", "class_names"
"""The settings that a study file cannot state."""
