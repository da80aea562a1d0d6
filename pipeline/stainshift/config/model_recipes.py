"""The column `model_recipe` of the results, which says whose segmenters gave a score."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, get_args

from stainshift.config.models import UNetRecipe
from stainshift.config.study import Method, Study

PLAIN, OF_TASK = "plain", "segmentation"
RESERVED_NAMES = PLAIN, "unet", OF_TASK, "control", *get_args(UNetRecipe)
"""No entry of `segmenters` may have one of these names, or a colon in its name."""


@dataclass(frozen=True)
class AdaptationRecipe:
    """One way to go on training the source's plain U-Nets, so that they learn the targets."""

    recipe: UNetRecipe | Literal["control"]
    method: Method | None = None
    """The method whose translations the U-Nets learn from, for the recipes `translated` and `both`."""

    @property
    def label(self) -> str:
        """Its name in the models' folders, and its `model_recipe` in the results."""
        return f"{self.recipe}:{self.method.name}" if self.method else self.recipe

    @property
    def mixes_densities(self) -> bool:
        """Whether the patches get a random mix of their optical densities."""
        return self.recipe in ("mixed", "both")


CONTROL_RECIPE = AdaptationRecipe("control")
"""It only trains a plain U-Net for as long again, so that a gain is not owed to more steps."""


def possible_recipes(study: Study) -> dict[str, AdaptationRecipe]:
    """Return by label every recipe that a study with these methods can have. Its plan says which it has."""
    recipes = [CONTROL_RECIPE, AdaptationRecipe("mixed")]
    for method in study.all_methods:
        recipes += [AdaptationRecipe("translated", method), AdaptationRecipe("both", method)]
    return {recipe.label: recipe for recipe in recipes}


class Role(Enum):
    """What a value of `model_recipe` stands for."""

    UNET = auto()
    """`PLAIN`: a stain's U-Nets, which judge every translation into it."""
    OUTSIDE = auto()
    """The name of a segmenter that was trained elsewhere, and that judges as they do."""
    ADAPTED = auto()
    """The label of an `AdaptationRecipe`. Its U-Nets are scored on untranslated images."""
    NAMED = auto()
    """The name of a segmenter that the study trains, and scores on untranslated images."""
    TASK = auto()
    """`OF_TASK`: the U-Nets that learn from one method's images, and are scored on them."""


def role_of(study: Study, model_recipe: str) -> Role:
    roles = {PLAIN: Role.UNET, OF_TASK: Role.TASK}
    roles |= {segmenter.name: Role.NAMED for segmenter in study.named_segmenters}
    roles |= {segmenter.name: Role.OUTSIDE for segmenter in study.outside_segmenters}
    return roles.get(model_recipe, Role.ADAPTED)
