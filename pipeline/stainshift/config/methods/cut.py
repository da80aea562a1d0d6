"""CUT. A default must never change, because keys hold only what differs from it."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from stainshift.config.citation import Citation
from stainshift.config.method import AdversarialSettings, Presets
from stainshift.config.methods.cyclegan import CycleSettings
from stainshift.config.models import Probability
from stainshift.config.patches import PatchRequest, UniformPatches
from stainshift.config.registry import register
from stainshift.core.wording import counted, linear_decay

SMALL = {"cpu": {"positions": 64, "projection_width": 64}, "smoke": {"positions": 8, "projection_width": 8}}


@register
class CUTSettings(AdversarialSettings):
    """Contrastive unpaired translation (Park et al. 2020). Each direction has a model of its own."""

    version = 1
    title = "CUT"
    summary = "A network that redraws an image in the other stain, while each small area stays recognisable."
    citation = Citation(
        "cut",
        "Park, T. and Efros, A. A. and Zhang, R. and Zhu, J.-Y.",
        2020,
        "Contrastive learning for unpaired image-to-image translation",
        "European Conference on Computer Vision",
        pages="319--345",
    )
    recipe = "stainshift.translation.methods.cut:CUTTraining"
    loader = "stainshift.translation.methods.cut:load"
    not_in_key: ClassVar[set[str]] = {"seeds", "snapshot_epochs"}
    presets: ClassVar[Presets] = {
        preset: {key: value for key, value in sizes.items() if key != "pool_size"} | SMALL.get(preset, {})
        for preset, sizes in CycleSettings.presets.items()
    }
    kind: Literal["cut"] = "cut"
    patch_px: Annotated[int, Field(gt=0, multiple_of=4)] = 256
    """Side of a training patch, and of every window that the model translates."""
    width: PositiveInt = 64
    """Filters in the generator's first layer, doubled twice."""
    blocks: PositiveInt = 9
    """The depth of the generator, the network that translates, in residual blocks."""
    batch_size: PositiveInt = 1
    """Patches per stain and step."""
    decay_from: Probability = 0.5
    """The share of training after which the rate falls linearly to zero."""
    positions: Annotated[int, Field(ge=2)] = 256
    """The places in a patch that the contrastive loss compares, at each layer."""
    projection_width: PositiveInt = 256
    """Width of the small networks through which their features are compared."""
    temperature: PositiveFloat = 0.07
    """How sharply the contrastive loss tells an area from the others. Lower is sharper."""
    contrastive_weight: PositiveFloat = 1
    """Weight of that loss, on translations and on images of the destination stain."""
    snapshot_epochs: PositiveInt = 10
    """The generator is stored every so many epochs. Changing this retrains nothing."""

    def described(self) -> str:
        return self._trained(
            f"a CUT model per direction ({self.width} filters, {counted(self.blocks, 'residual block')}; "
            f"{self.positions} positions per layer, temperature {self.temperature:g}, contrastive weight "
            f"{self.contrastive_weight:g})",
            linear_decay(self.decay_from),
        )

    def stains_for(self, source: str, target: str, destination: str) -> tuple[str, ...]:
        return destination, target if destination == source else source

    def destinations(self, stains: tuple[str, ...]) -> tuple[str, ...]:
        return stains[:1]

    def snapshots(self) -> range:
        return range(self.snapshot_epochs, self.epochs, self.snapshot_epochs)

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {"train": UniformPatches(patch_px=self.patch_px, count=self.patches)}
