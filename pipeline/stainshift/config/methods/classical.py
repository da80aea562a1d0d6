"""The classical normalisers, which are fitted and not trained."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from stainshift.config.citation import Citation
from stainshift.config.method import MethodSettings
from stainshift.config.patches import PatchRequest, PlacedPatches
from stainshift.config.registry import register

DEFAULT_NORMALISER = "reinhard"
"""That of `normalise`. docs/translating.md has the evidence."""
LUMENS_VERSION = 1
"""Of how lumens are kept empty. It keys the models that learn from normalised images with empty space. It
is no part of a normaliser's own key, since the stored reference does not depend on it."""


class ClassicalSettings(MethodSettings):
    """A normaliser that maps each image's colour statistics to those of a reference."""

    fitted_per_slide = True
    rule_name = "fit_reference"
    loader = "stainshift.translation.classical:load"
    normaliser: ClassVar[str]
    """The method's `ColourStatistics`, as `module:name`."""
    not_in_key: ClassVar[set[str]] = {"seeds", "reference"}
    seeds: Annotated[int, Field(ge=1, le=1)] = 1
    """Nothing is random, so there is one seed."""
    reference: str | None = None
    """The `sample` to normalise to, of split `train` or `adapt`. Default, and for other stains than its
    own: the tissue of those splits, pooled."""

    def code_modules(self) -> list[str]:
        return [self.normaliser.partition(":")[0]]

    def described(self) -> str:
        named = f"the image {self.reference} or, for other stains, " if self.reference else ""
        return (
            f"fitted each image's tissue once, against {named}the pooled training tissue, and faded the "
            "change out towards the colour of the image's glass, so that lumens stayed empty"
        )

    def patch_requests(self) -> dict[str, PatchRequest]:
        return {"train": PlacedPatches(patch_px=32, count=512, on="tissue")}


@register
class ReinhardSettings(ClassicalSettings):
    version = 1
    title = "Reinhard"
    summary = "Matches the mean and spread of an image's colours to those of the other stain."
    citation = Citation(
        "reinhard",
        "Reinhard, E. and Ashikhmin, M. and Gooch, B. and Shirley, P.",
        2001,
        "Color transfer between images",
        "IEEE Computer Graphics and Applications",
        is_journal=True,
        volume="21",
        pages="34--41",
    )
    normaliser = "stainshift.translation.methods.reinhard:REINHARD"
    kind: Literal["reinhard"] = "reinhard"


@register
class MacenkoSettings(ClassicalSettings):
    version = 1
    title = "Macenko"
    summary = "Estimates an image's two dyes from its extreme colours, and swaps in the other stain's."
    citation = Citation(
        "macenko",
        "Macenko, M. and Niethammer, M. and Marron, J. S. and others",
        2009,
        "A method for normalizing histology slides for quantitative analysis",
        "IEEE International Symposium on Biomedical Imaging",
        pages="1107--1110",
    )
    normaliser = "stainshift.translation.methods.macenko:MACENKO"
    kind: Literal["macenko"] = "macenko"


@register
class VahadaneSettings(ClassicalSettings):
    version = 1
    title = "Vahadane"
    summary = "Estimates an image's two dyes as sparse components, and swaps in the other stain's."
    citation = Citation(
        "vahadane",
        "Vahadane, A. and Peng, T. and Sethi, A. and others",
        2016,
        "Structure-preserving color normalization and sparse stain separation for histological images",
        "IEEE Transactions on Medical Imaging",
        is_journal=True,
        volume="35",
        pages="1962--1971",
    )
    normaliser = "stainshift.translation.methods.vahadane:VAHADANE"
    kind: Literal["vahadane"] = "vahadane"
