"""How tissue is found, and the kinds of patches that a model can ask for."""

from typing import Any, Literal

from stainshift.core.records import Frozen

Placement = Literal["objects", "background", "tissue", "glass"]
# Raising this retrains every model. A fix to reading, or to the masks of some slides, belongs in
# `Facts.image_reading` instead. A mask that differs on most slides is a new rule.
EXTRACTION_VERSION = 1
COARSER_NOTED, COARSER_REFUSED = 1.25, 2.1
"""How many times an image may be enlarged without a note, and at all."""


class TissueSettings(Frozen):
    """How tissue is told from glass."""

    rule: Literal["stained", "texture", "mean"] = "stained"
    """`stained`: all that differs from the glass in grain, in tint or by a step in brightness, except ink,
    black borders and coverslip edges. `texture`: all but smooth, bright and colourless glass, as in version
    0.1. `mean`: a threshold at the image's mean, as Vasiljević et al. use. It discards about half of a field
    that has no glass."""

    def keyed(self) -> dict[str, Any]:
        """Keys name every rule but `texture`, although that is not the default."""
        return {} if self.rule == "texture" else {"rule": self.rule}


class UniformPatches(Frozen):
    """`count` patches spread uniformly over the tissue of a set of images."""

    patch_px: int
    count: int
    glass_share: float = 0
    """So many of each image's patches are centred on glass instead, if it has any."""


class ObjectPatches(Frozen):
    """One labelled patch per object, and a multiple of that many centred on other tissue."""

    patch_px: int
    tissue_per_object: int


class PlacedPatches(Frozen):
    """Up to `count` patches centred on objects, other tissue, any tissue or glass.

    Those of the last two kinds carry the mask of what they are centred on.
    """

    patch_px: int
    count: int
    on: Placement


class AnnotatedPatches(Frozen):
    """So many labelled patches spread uniformly over what is annotated, glass included."""

    patch_px: int
    annotated: int


class ClassPatches(Frozen):
    """The centre of each image, with the number of its class in a fourth channel."""

    patch_px: int
    classes: tuple[str, ...]


class EncoderFacts(Frozen):
    """What the files of a pretrained encoder say about it."""

    sha256: str
    """The hash of all of its files."""
    token_px: int
    width: int
    blocks: int

    @property
    def read_blocks(self) -> tuple[int, int]:
        """The two blocks whose outputs are the features: three quarters of the way, and the last."""
        return self.blocks - self.blocks // 4, self.blocks

    @property
    def features(self) -> int:
        return len(self.read_blocks) * self.width

    def operations(self, tokens: int) -> int:
        """Return the floating-point operations of a pass over so many tokens."""
        return self.blocks * (24 * self.width**2 * tokens + 4 * self.width * tokens**2)


class EncodedPatches(Frozen):
    """Labelled windows after a pretrained encoder. Each "pixel" is a token's features and then its labels."""

    patch_px: int
    features: int
    token_px: int


class OutlinedPatches(Frozen):
    """Labelled windows with two more channels: the objects' cores, and each pixel's weight in the loss."""

    patch_px: int


PatchRequest = (
    UniformPatches
    | ObjectPatches
    | PlacedPatches
    | AnnotatedPatches
    | ClassPatches
    | EncodedPatches
    | OutlinedPatches
)


def channels(request: PatchRequest) -> int:
    """Return the channels of a stored patch: RGB and, for most kinds, a label or a mask."""
    if isinstance(request, EncodedPatches):
        return request.features + request.token_px**2
    if isinstance(request, OutlinedPatches):
        return 6
    if isinstance(request, PlacedPatches):
        return 3 + (request.on in ("tissue", "glass"))
    return 3 if isinstance(request, UniformPatches) else 4
