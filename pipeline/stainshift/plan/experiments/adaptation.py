"""Planning the U-Nets that learn the targets from the source's labels alone."""

from collections.abc import Iterator

from stainshift.config.models import CONTROL, DEFAULT_RECIPE, AdaptedSettings, UNetRecipe
from stainshift.config.study import Method
from stainshift.plan.experiments.mds1 import add_scores, least_object_um2, unets_of
from stainshift.plan.jobs import ScoreJob, TrainJob, Translation
from stainshift.plan.trainings import Trainings, untranslated


def _recipes(trainings: Trainings, targets: tuple[str, ...]) -> Iterator[tuple[UNetRecipe, Method | None]]:
    study = trainings.study
    recipes, names = study.adaptation.recipes, study.adaptation.methods
    if recipes is None:
        labelled = all(trainings.graph.select(target, "train", labelled=True) for target in targets)
        recipes = () if labelled else (DEFAULT_RECIPE,)
    every = study.all_methods
    methods = every[:1] if names is None else [method for method in every if method.name in names]
    for recipe in dict.fromkeys(recipes):
        if recipe == "mixed":
            yield recipe, None
        elif methods:
            yield from ((recipe, method) for method in methods)
        else:
            trainings.notes.append(
                f"The recipe `{recipe}` needs a method. Without one, `mixed` takes its place."
            )
            yield "mixed", None


def _translations(
    trainings: Trainings, method: Method, targets: tuple[str, ...], seed: int
) -> list[Translation]:
    """Their order does not depend on the stains' names."""
    study, own_seed = trainings.study, method.settings.seed_for(seed)
    served = (target for target in targets if method in study.methods_for(target))
    found = (trainings.translation(method, study.source, target, own_seed) for target in served)
    return sorted(filter(None, found), key=lambda t: str(trainings.decided_by(t)))


def _train(
    trainings: Trainings, label: str, settings: AdaptedSettings, plain: TrainJob, ways: list[Translation]
) -> str:
    (real,) = plain.train
    translated = [trainings.translated_patches(t, real) for t in ways]
    read = plain.model.key, [trainings.decided_by(t) for t in ways]
    model = plain.model
    return trainings.add(
        label,
        settings,
        model.stains,
        model.seed,
        read=read,
        train=(real, *translated),
        val=plain.val,
        start=plain.name,
        named_by_kind=label != CONTROL,  # So that `models/adapted-*` finds only U-Nets that are adapted.
    )


def _score(trainings: Trainings, recipe: str, models: list[str], targets: tuple[str, ...]) -> None:
    graph, source = trainings.graph, trainings.study.source
    least = least_object_um2(graph.select(source, "train", labelled=True))
    for stain in (source, *targets):
        shown = untranslated(stain, source)
        add_scores(
            graph,
            ScoreJob(translation=shown, segmenters=tuple(models), least_object_um2=least, recipe=recipe),
        )


def plan_adaptation(trainings: Trainings, targets: tuple[str, ...]) -> list[Translation]:
    """Any recipe brings the control with it. Returns the translations that the recipes learn from."""
    graph, study, used = trainings.graph, trainings.study, []
    unets = [graph.training(name) for name in unets_of(trainings, study.source)]
    unmixed = AdaptedSettings(**study.unet.model_dump(exclude={"kind"}))
    mixed = unmixed.model_copy(update=study.adaptation.model_dump(include={"mixing", "mixing_probability"}))
    adapted: dict[str, list[str]] = {}
    for recipe, method in _recipes(trainings, targets) if unets and targets else ():
        label = f"{recipe}:{method.name}" if method else recipe
        settings, models = unmixed if recipe == "translated" else mixed, []
        for plain in unets:
            ways = _translations(trainings, method, targets, plain.model.seed) if method else []
            if method and not ways:
                trainings.notes.append(f"{method.name} translates into no target, so `{recipe}` is left out.")
                break
            used += ways
            models.append(_train(trainings, label, settings, plain, ways))
        if models:
            adapted[label] = models
    if adapted:
        adapted[CONTROL] = [_train(trainings, CONTROL, unmixed, plain, []) for plain in unets]
    for label, models in adapted.items():
        _score(trainings, label, models, targets)
    return used
