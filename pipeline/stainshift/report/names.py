"""What the report calls things other than methods, which carry their own titles."""

from stainshift.config.adaptation import CONTROL_RECIPE, AdaptationRecipe

NO_TRANSLATION = "No translation"
OWN_LABELS = "With own labels"


def recipe_title(recipe: AdaptationRecipe) -> str:
    if recipe == CONTROL_RECIPE:
        return "U-Net trained longer (control)"
    means = [recipe.method.settings.title_for(recipe.method.name)] if recipe.method else []
    if recipe.mixes_densities:
        means.append("random colours")
    return f"U-Net adapted with {' and '.join(means)}"
