"""The re-stainer. A default must never change, because keys hold only what differs from it."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from stainshift.config.encoder import OnEncoder
from stainshift.config.method import MethodSettings, Presets
from stainshift.config.patches import PatchRequest, UniformPatches
from stainshift.config.registry import register
from stainshift.core.wording import COSINE, counted, schedule


@register
class RestainerSettings(MethodSettings, OnEncoder):
    """A decoder colours a grey image, and a pretrained encoder tells it which structure is which."""

    version = 1
    title = "Re-stainer"
    summary = (
        "A pretrained network finds, for each spot, tissue of the same kind in the destination stain. A "
        "small network then colours the grey image as that tissue is coloured."
    )
    recipe = "stainshift.translation.methods.restainer_training:RestainerTraining"
    loader = "stainshift.translation.methods.restainer:load"
    most_timed_operations = 100e9  # So narrow a network runs far below the rate of a wide one.
    seamless_surplus = 12
    not_in_key: ClassVar[set[str]] = {"seeds", "encoder", "emphasis"}
    at_test_time: ClassVar[set[str]] = {"emphasis"}
    presets: ClassVar[Presets] = {
        "cpu": {
            "seeds": 1,
            "patch_px": 128,
            "patch_tokens": 12,
            "patches": 400,
            "exemplars": 4096,
            "width": 16,
            "batch_size": 4,
            "epochs": 7,
        },
        "smoke": {
            "seeds": 1,
            "patch_px": 32,
            "patch_tokens": 4,
            "patches": 4,
            "exemplars": 32,
            "width": 4,
            "batch_size": 2,
            "epochs": 2,
        },
    }
    kind: Literal["restainer"] = "restainer"
    patch_px: Literal[32, 64, 128, 256, 512] = 256
    """Side of a training patch, and of the windows that the encoder sees. It should hold a whole object."""
    patch_tokens: Annotated[int, Field(ge=2, le=64)] = 16
    """The encoder describes a window by so many tokens across, each of which is a vector."""
    patches: PositiveInt = 2000
    """Training patches. An epoch is one pass over them."""
    exemplars: Annotated[int, Field(ge=4)] = 16384
    """How many tokens of the destination stain the model keeps, to compare other tissue with."""
    width: PositiveInt = 24
    """Filters in the decoder's first layer."""
    batch_size: PositiveInt = 8
    """Patches per step."""
    epochs: PositiveInt = 10
    """The length of the training, in passes over the training patches."""
    learning_rate: PositiveFloat = 3e-3
    """Adam's highest rate, which falls to zero along a cosine."""
    emphasis: Annotated[float, Field(ge=0, le=5)] = 2
    """Multiplies what the encoder adds to the colouring. At 1 the kinds of tissue look more alike than they
    do in the real stain, and at 0 the encoder plays no part. Changing this retrains nothing."""

    @property
    def window_px(self) -> int:
        return self.patch_px

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {"train": UniformPatches(patch_px=self.patch_px, count=self.patches)}

    def described(self) -> str:
        return (
            f"trained one decoder per imitated stain ({self.width} filters) to restore the colours of "
            f"{self.patches:,} patches of {self.patch_px} px from their locally standardised grey image. It "
            "was conditioned on the features of a frozen vision transformer, with each "
            f"token replaced by the mean of its four nearest among {self.exemplars:,} tokens of that stain. "
            "The loss was L1 on colours and on local contrast, for "
            f"{schedule(dict(self), COSINE)}, with {counted(self.seeds, 'seed')}. In translating, the "
            "grey image was mixed from the channels that were dark where those tokens were, and the "
            f"features' effect on the output was multiplied by {self.emphasis:g}"
        )
