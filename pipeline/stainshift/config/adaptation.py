"""The recipes by which a U-Net learns the targets from the source's labels alone."""

from dataclasses import dataclass
from typing import Literal

from stainshift.config.models import UNetRecipe
from stainshift.config.study import Method, Study


@dataclass(frozen=True)
class AdaptationRecipe:
    """One way to go on training the source's plain U-Nets."""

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
"""Only trains a plain U-Net for as long again, so that a gain is not owed to more steps."""


def possible_recipes(study: Study) -> dict[str, AdaptationRecipe]:
    """By label, every recipe that a study with these methods can have. Its plan says which it has."""
    recipes = [CONTROL_RECIPE, AdaptationRecipe("mixed")]
    for method in study.all_methods:
        recipes += [AdaptationRecipe("translated", method), AdaptationRecipe("both", method)]
    return {recipe.label: recipe for recipe in recipes}
