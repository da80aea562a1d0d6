"""What the report calls things other than methods, which carry their own titles."""

from stainshift.config.adaptation import CONTROL_RECIPE, AdaptationRecipe

NO_TRANSLATION = "No translation"
OWN_LABELS = "With own labels"
SCORE_MEANINGS = {
    "domain_shift": "How far the U-Net's inner signals on translated patches are from those on real ones.",
    "agreement": "How well U-Nets of different seeds agree with each other on the translated patches.",
    "encoder_kid": "How far translated tissue is from real tissue, in the eyes of the pretrained network.",
    "encoder_frechet": "Another measure of the same distance.",
    "likelihood_distance": "How differently a model of the real stain rates translated and real tiles.",
    "cycle_ssim": "How like the original a patch is after translation there and back.",
}
"""Of the scores that need no labels, by their columns."""


def recipe_title(recipe: AdaptationRecipe) -> str:
    if recipe == CONTROL_RECIPE:
        return "U-Net trained longer (control)"
    means = [recipe.method.settings.title_for(recipe.method.name)] if recipe.method else []
    if recipe.mixes_densities:
        means.append("random colours")
    return f"U-Net adapted with {' and '.join(means)}"
