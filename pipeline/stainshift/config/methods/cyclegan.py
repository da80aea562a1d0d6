"""CycleGAN and StainGAN. A default must never change, because keys hold only what differs from it."""

from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from stainshift.config.citation import Citation
from stainshift.config.method import AdversarialSettings, Presets
from stainshift.config.models import Norm, Probability
from stainshift.config.patches import PatchRequest, UniformPatches
from stainshift.config.registry import register
from stainshift.core.wording import counted, linear_decay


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
    """The depth of the generator, the network that translates, in residual blocks."""
    batch_size: PositiveInt = 1
    """Patches per stain and step."""
    decay_from: Probability = 0.5
    """The share of training after which the rate falls linearly to zero and the two weights halve."""
    cycle_weight: NonNegativeFloat = 10
    """How much it counts that translating there and back gives the original image."""
    identity_weight: NonNegativeFloat = 5
    """How much it counts that an image which already has the wanted stain stays as it is."""
    pool_size: NonNegativeInt = 50
    """How many earlier translations are kept to train the discriminators, which tell real from translated."""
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
            f"a {self.title} between the source and each target ({self.width} filters, "
            f"{counted(self.blocks, 'residual block')}; cycle and identity weights {self.cycle_weight:g} and "
            f"{self.identity_weight:g}, halved when the rate began to fall)",
            linear_decay(self.decay_from),
        )

    def stains_for(self, source: str, target: str, destination: str) -> tuple[str, ...]:
        return source, target

    def snapshots(self) -> range:
        return range(self.snapshot_epochs, self.epochs, self.snapshot_epochs)

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {"train": UniformPatches(patch_px=self.patch_px, count=self.patches)}


@register
class CycleGANSettings(CycleSettings):
    """CycleGAN (Vasiljević et al. 2022, Appendix A.1)."""

    version = 1
    title = "CycleGAN"
    variant_titles: ClassVar[dict[str, str]] = {
        "cyclegan-none": "CycleGAN (no norm)",
        "cyclegan-layer-per-pixel": "CycleGAN (layer norm per pixel)",
        "cyclegan-batch-per-image": "CycleGAN (batch norm per image)",
        **{f"cyclegan-{norm}": f"CycleGAN ({norm} norm)" for norm in ("instance", "batch", "layer")},
        **{f"cyclegan-group{groups}": f"CycleGAN (norm in {groups} groups)" for groups in (8, 16, 32)},
    }
    summary = (
        "A network that redraws an image in the other stain. It learns from unrelated images of the two "
        "stains. The norm is the way in which it rescales its inner signals."
    )
    citation = Citation(
        "cyclegan",
        "Zhu, J.-Y. and Park, T. and Isola, P. and Efros, A. A.",
        2017,
        "Unpaired image-to-image translation using cycle-consistent adversarial networks",
        "IEEE International Conference on Computer Vision",
    )
    recipe = "stainshift.translation.methods.cyclegan:CycleGANTraining"
    loader = "stainshift.translation.methods.cyclegan:load"
    kind: Literal["cyclegan"] = "cyclegan"

    @classmethod
    def named_variants(cls) -> dict[str, dict[str, Any]]:
        per_image = {"cyclegan-batch-per-image": {"norm": "batch", "batch_statistics": "image"}}
        return {f"cyclegan-{norm}": {"norm": norm} for norm in get_args(Norm)} | per_image


@register
class StainGANSettings(CycleSettings):
    """StainGAN (Shaban et al. 2019): a wider CycleGAN whose discriminators classify."""

    version = 1
    title = "StainGAN"
    summary = "A wider CycleGAN, made for the differences between scanners."
    citation = Citation(
        "staingan",
        "Shaban, M. T. and Baur, C. and Navab, N. and Albarqouni, S.",
        2019,
        "StainGAN: stain style transfer for digital histological images",
        "IEEE International Symposium on Biomedical Imaging",
        pages="953--956",
    )
    recipe = "stainshift.translation.methods.cyclegan:StainGANTraining"
    loader = "stainshift.translation.methods.cyclegan:load"
    kind: Literal["staingan"] = "staingan"
    patch_px: Annotated[int, Field(gt=0, multiple_of=4)] = 256
    """Side of a training patch, and of every window that the model translates."""
    width: PositiveInt = 64
    """Filters in the generator's first layer, doubled twice."""
