"""Planning the U-Nets that learn the targets from the source's labels alone."""

from collections.abc import Iterator

from stainshift.study.config import Method
from stainshift.study.evaluation import add_scores, least_object_um2, unets_of
from stainshift.study.jobs import ScoreJob, TrainJob, Translation
from stainshift.study.settings import DEFAULT_RECIPE, AdaptedSettings, UNetRecipe
from stainshift.study.trainings import Trainings, untranslated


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
    )


def plan_adaptation(trainings: Trainings, targets: tuple[str, ...]) -> list[Translation]:
    """Returns the translations that the new ones learn from."""
    graph, study, used = trainings.graph, trainings.study, []
    unets = unets_of(trainings, study.source)
    least = least_object_um2(graph.select(study.source, "train", labelled=True))
    for recipe, method in _recipes(trainings, targets) if unets and targets else ():
        label = f"{recipe}:{method.name}" if method else recipe
        mixing = study.adaptation.model_dump(include={"mixing", "mixing_probability"})
        settings = AdaptedSettings(
            **study.unet.model_dump(exclude={"kind"}), **{} if recipe == "translated" else mixing
        )
        models = []
        for plain in map(graph.training, unets):
            ways = _translations(trainings, method, targets, plain.model.seed) if method else []
            if method and not ways:
                trainings.notes.append(f"{method.name} translates into no target, so `{recipe}` is left out.")
                break
            used += ways
            models.append(_train(trainings, label, settings, plain, ways))
        for stain in (study.source, *targets) if models else ():
            shown = untranslated(stain, study.source)
            add_scores(
                graph, ScoreJob(translation=shown, unets=tuple(models), least_object_um2=least, recipe=label)
            )
    return used
