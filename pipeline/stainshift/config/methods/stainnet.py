"""StainNet. A default must never change, because keys hold only what differs from it."""

from typing import ClassVar, Literal

from pydantic import PositiveFloat, PositiveInt

from stainshift.config.citation import Citation
from stainshift.config.method import MethodSettings, Presets
from stainshift.config.patches import PatchRequest, UniformPatches
from stainshift.config.registry import register
from stainshift.core.wording import COSINE, counted, schedule


@register
class StainNetSettings(MethodSettings):
    """StainNet (Kang et al. 2021): a map of single pixels, distilled from another method."""

    version = 1
    title = "StainNet"
    summary = "A small network that copies another method's colours, pixel by pixel."
    citation = Citation(
        "stainnet",
        "Kang, H. and Luo, D. and Feng, W. and others",
        2021,
        "StainNet: a fast and robust stain normalization network",
        "Frontiers in Medicine",
        is_journal=True,
        volume="8",
        pages="746307",
    )
    recipe = "stainshift.translation.methods.stainnet:StainNetTraining"
    loader = "stainshift.translation.methods.stainnet:load"
    not_in_key: ClassVar[set[str]] = {"seeds", "teacher"}
    presets: ClassVar[Presets] = {
        "cpu": {"seeds": 1, "patch_px": 48, "patches": 400, "epochs": 20, "learning_rate": 1e-2},
        "smoke": {"seeds": 1, "patch_px": 32, "patches": 4, "batch_size": 2, "epochs": 2},
    }
    kind: Literal["stainnet"] = "stainnet"
    teacher: str = "cyclegan-instance"
    """The method whose colours it copies: a built-in one, or a variant that is listed earlier."""
    width: PositiveInt = 32
    """Channels of the two hidden layers."""
    patch_px: PositiveInt = 256
    """Side of a training patch."""
    patches: PositiveInt = 2000
    """Training patches. An epoch is one pass over them."""
    batch_size: PositiveInt = 10
    """Patches per step."""
    epochs: PositiveInt = 50
    """The length of the training, in passes over the training patches."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's first rate, which falls to zero along a cosine."""

    def taught_by(self) -> str:
        return self.teacher

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {"train": UniformPatches(patch_px=self.patch_px, count=self.patches)}

    def described(self) -> str:
        return (
            f"distilled a teacher into a StainNet per direction ({self.width} channels) with an L1 loss on "
            f"{self.patches:,} patches of {self.patch_px} px, for {schedule(dict(self), COSINE)}, with "
            f"{counted(self.seeds, 'seed')}"
        )
