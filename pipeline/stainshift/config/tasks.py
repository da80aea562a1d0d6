"""The settings of Zhao et al.'s tasks. A default must never change: keys hold only what differs from it."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from stainshift.config.models import BaseUNetSettings, ModelSettings
from stainshift.config.patches import AnnotatedPatches, ClassPatches, PatchRequest
from stainshift.core.records import Frozen

Task = Literal["mds1", "paired", "segmentation", "classification"]


class PairedSettings(Frozen):
    """The same tissue from two scanners (Zhao et al., Table I)."""

    patch_px: Annotated[int, Field(ge=32)] = 256
    """Side of the patches that are compared. MS-SSIM needs 176."""
    patches: PositiveInt = 100
    """At most this many per pair, chosen at random from a grid over its tissue."""


class SegmentationSettings(BaseUNetSettings):
    """The U-Net that learns from normalised images (Zhao et al., Table II)."""

    version = 1
    stretches_input = False
    scored_on_glass = True
    title = "Segmentation U-Net"
    listed_as = "segmentation after {name}"
    recipe = "stainshift.segmentation.unet_training:NormalisedTraining"
    kind: Literal["segmentation"] = "segmentation"
    seeds: PositiveInt = 3
    """U-Nets per method. They take the method's seeds in turn."""
    patch_px: PositiveInt = 256
    """Side of the network's input."""
    padded: bool = True
    """Pad each convolution's input, so that the output is as large as the patch."""
    batch_norm: bool = True
    """Rescale the signals after each convolution, which lets short trainings work."""
    patches: PositiveInt = 2000
    """Training patches, at random places."""
    validation_patches: PositiveInt = 200
    """Validation patches, which decide the epoch to keep."""
    epochs: PositiveInt = 50
    """The number of training rounds. The model is kept as it was after the one with the least validation
    error."""

    def patch_requests(self) -> dict[str, PatchRequest]:
        counts = {"train": self.patches, "val": self.validation_patches}
        return {split: AnnotatedPatches(patch_px=self.patch_px, annotated=n) for split, n in counts.items()}


class ClassifierSettings(ModelSettings):
    """The ResNet34 that learns from normalised images (Zhao et al., Table III)."""

    version = 1
    title = "ResNet34"
    listed_as = "classification after {name}"
    rule_name = "train_classifier"
    recipe = "stainshift.training.classification:ClassifierTraining"
    kind: Literal["classification"] = "classification"
    seeds: PositiveInt = 3
    """Classifiers per method. They take the method's seeds in turn."""
    patch_px: Annotated[int, Field(ge=16)] | None = None
    """Side of the centre that is cut from each image. Default: the training images' median shorter side."""
    labels: tuple[str, ...] | None = None
    """The classes. Default: those of the training images. Images of other classes are left out."""
    width: PositiveInt = 64
    """Filters in the first stage."""
    batch_size: Annotated[int, Field(ge=2)] = 64
    """Patches per step."""
    epochs: PositiveInt = 30
    """The number of training rounds. The model is kept as it was after the one with the highest validation
    F1."""
    steps_per_epoch: PositiveInt | None = None
    """Steps between validations. Default: one pass over the patches."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's first rate. It falls to zero along a cosine."""

    def patch_requests(self) -> dict[str, PatchRequest]:
        assert self.patch_px and self.labels, "The planner fills these in."
        return dict.fromkeys(("train", "val"), ClassPatches(patch_px=self.patch_px, classes=self.labels))
