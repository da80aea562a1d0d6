"""What the report calls the methods, and a line on what each does. A user's own name stays as it is."""

from stainshift.config.adaptation import CONTROL_RECIPE, AdaptationRecipe
from stainshift.config.method import MethodSettings

NO_TRANSLATION = "No translation"
OWN_LABELS = "With own labels"
VARIANTS = {
    "cyclegan-none": "CycleGAN (no norm)",
    "cyclegan-layer-per-pixel": "CycleGAN (layer norm per pixel)",
    "cyclegan-batch-per-image": "CycleGAN (batch norm per image)",
    **{f"cyclegan-{norm}": f"CycleGAN ({norm} norm)" for norm in ("instance", "batch", "layer")},
    **{f"cyclegan-group{groups}": f"CycleGAN (norm in {groups} groups)" for groups in (8, 16, 32)},
    "cyclegan-residual-half": "Residual CycleGAN (half strength)",
    "restainnet-no-staining-loss": "RestainNet (no staining loss)",
}
SUMMARIES = {
    "cyclegan": "A network that redraws an image in the other stain. It learns from unrelated images of the "
    "two stains. The norm is the way in which it rescales its inner signals.",
    "cyclegan-residual": "A CycleGAN that starts from the image as it is, and learns a correction to it.",
    "staingan": "A wider CycleGAN, made for the differences between scanners.",
    "cut": "A network that redraws an image in the other stain, while each small area stays recognisable.",
    "stainnet": "A small network that copies another method's colours, pixel by pixel.",
    "restainnet": "A network that splits an image into brightness, haematoxylin and eosin, and colours it "
    "again. It was designed for H&E, and uses the same two dyes on every stain. Those inputs determine the "
    "colour, so a perfectly trained one changes nothing.",
    "stst": "A network that turns an image grey, and colours it in the other stain.",
    "reinhard": "Matches the mean and spread of an image's colours to those of the other stain.",
    "macenko": "Estimates an image's two dyes from its extreme colours, and swaps in the other stain's.",
    "vahadane": "Estimates an image's two dyes as sparse components, and swaps in the other stain's.",
    "greyscale": "Only takes the colour away. A translator should beat this control.",
}
"""By kind."""
SCORE_MEANINGS = {
    "domain_shift": "How far the U-Net's inner signals on translated patches are from those on real ones.",
    "agreement": "How well U-Nets of different seeds agree with each other on the translated patches.",
    "encoder_kid": "How far translated tissue is from real tissue, in the eyes of the pretrained network.",
    "encoder_frechet": "Another measure of the same distance.",
    "likelihood_distance": "How differently a model of the real stain rates translated and real tiles.",
    "cycle_ssim": "How like the original a patch is after translation there and back.",
}
"""Of the scores that need no labels, by their columns."""


def method_title(name: str, settings: MethodSettings) -> str:
    if name not in settings.named_variants():
        return name
    return settings.title if name == settings.kind else VARIANTS.get(name, name)


def recipe_title(recipe: AdaptationRecipe) -> str:
    if recipe == CONTROL_RECIPE:
        return "U-Net trained longer (control)"
    means = [method_title(recipe.method.name, recipe.method.settings)] if recipe.method else []
    if recipe.mixes_densities:
        means.append("random colours")
    return f"U-Net adapted with {' and '.join(means)}"
