"""Planning the U-Nets that learn the targets from the source's labels alone."""

from collections.abc import Iterator

from stainshift.config.model_recipes import CONTROL_RECIPE, AdaptationRecipe
from stainshift.config.models import DEFAULT_RECIPE, AdaptedSettings
from stainshift.config.study import Method, Study
from stainshift.plan.experiments.mds1 import add_scores, unets_of
from stainshift.plan.jobs import TrainJob, Translation
from stainshift.plan.trainings import Trainings, untranslated


def _recipes(trainings: Trainings, targets: tuple[str, ...]) -> Iterator[AdaptationRecipe]:
    """Yield the recipes that the study asks for or, by default, needs for a target without labels."""
    study = trainings.study
    recipes, names = study.adaptation.recipes, study.adaptation.methods
    if recipes is None:
        labelled = all(trainings.graph.select(target, "train", labelled=True) for target in targets)
        recipes = () if labelled else (DEFAULT_RECIPE,)
    every = study.all_methods
    methods = every[:1] if names is None else [method for method in every if method.name in names]
    for recipe in dict.fromkeys(recipes):
        if recipe == "mixed":
            yield AdaptationRecipe(recipe)
        elif methods:
            yield from (AdaptationRecipe(recipe, method) for method in methods)
        else:
            trainings.notes.append(
                f"The recipe `{recipe}` needs a method. Without one, `mixed` takes its place."
            )
            yield AdaptationRecipe("mixed")


def _translations(
    trainings: Trainings, method: Method, targets: tuple[str, ...], seed: int
) -> list[Translation]:
    """Return the source's translations into each target, in an order that ignores the stains' names."""
    study, method_seed = trainings.study, method.settings.seed_for(seed)
    translations = []
    for target in targets:
        if method not in study.methods_for(target):
            continue
        if translation := trainings.translation(method, study.source, target, method_seed):
            translations.append(translation)
    return sorted(translations, key=lambda translation: str(trainings.decided_by(translation)))


def _settings(study: Study, recipe: AdaptationRecipe) -> AdaptedSettings:
    settings = AdaptedSettings(**study.unet.model_dump(exclude={"kind"}))
    if not recipe.mixes_densities:
        return settings
    return settings.model_copy(update=study.adaptation.model_dump(include={"mixing", "mixing_probability"}))


def _train(
    trainings: Trainings, recipe: AdaptationRecipe, plain: TrainJob, translations: list[Translation]
) -> str:
    """Plan the training that goes on from a plain U-Net, and return its name."""
    (real,) = plain.train
    translated = [trainings.translated_patches(translation, real) for translation in translations]
    read = plain.model.key, [trainings.decided_by(translation) for translation in translations]
    return trainings.add(
        recipe.label,
        _settings(trainings.study, recipe),
        plain.model.stains,
        plain.model.seed,
        read=read,
        train=(real, *translated),
        val=plain.val,
        start=plain.name,
        named_by_kind=recipe != CONTROL_RECIPE,  # So that `models/adapted-*` finds only adapted U-Nets.
    )


def plan_adaptation(trainings: Trainings, targets: tuple[str, ...]) -> list[Translation]:
    """Plan each recipe and, if there is any, the control. Return the translations that they learn from."""
    source = trainings.study.source
    unets = [trainings.graph.training(name) for name in unets_of(trainings, source)]
    if not unets or not targets:
        return []
    used: list[Translation] = []
    adapted: dict[str, list[str]] = {}
    for recipe in _recipes(trainings, targets):
        method, models = recipe.method, []
        for plain in unets:
            translations = _translations(trainings, method, targets, plain.model.seed) if method else []
            if method and not translations:
                trainings.notes.append(
                    f"{method.name} translates into no target, so `{recipe.recipe}` is left out."
                )
                break
            used += translations
            models.append(_train(trainings, recipe, plain, translations))
        if models:
            adapted[recipe.label] = models
    if adapted:
        adapted[CONTROL_RECIPE.label] = [_train(trainings, CONTROL_RECIPE, plain, []) for plain in unets]
    for label, models in adapted.items():
        for stain in (source, *targets):
            add_scores(trainings.graph, untranslated(stain, source), tuple(models), label)
    return used
