"""Planning the experiment of Vasiljević et al.: MDS1 and likelihoods, in both directions."""

from collections.abc import Iterator, Sequence

from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import Split
from stainshift.config.model_recipes import PLAIN
from stainshift.config.models import PixelCNNSettings, UNetSettings
from stainshift.plan.experiments.quality_checks import add_gallery, held_out, shared_sample
from stainshift.plan.graph import JobGraph, shards
from stainshift.plan.jobs import (
    GalleryJob,
    GenerateJob,
    LikelihoodJob,
    PatchSet,
    ScoreJob,
    TranslateJob,
    Translation,
)
from stainshift.plan.object_sizes import least_object_um2
from stainshift.plan.trainings import Trainings, untranslated

SCORED: tuple[Split, ...] = ("val", "test", "adapt")


def unets_of(trainings: Trainings, stain: str) -> tuple[str, ...]:
    return _models_of(trainings, trainings.study.unet, stain, trainings.study.unet.seeds)


def main_segmenters_of(trainings: Trainings, stain: str) -> tuple[str, ...]:
    """Return what shows and ranks translations into a stain: its U-Nets, or else the first from outside."""
    return unets_of(trainings, stain) or tuple(trainings.outside_segmenters_of(stain).values())[:1]


def pixelcnns_of(trainings: Trainings, stain: str) -> tuple[str, ...]:
    return _models_of(trainings, trainings.study.pixelcnn, stain, 1) if trainings.graph.is_first_fold else ()


def plan_mds1(trainings: Trainings, targets: tuple[str, ...]) -> list[Translation]:
    graph, study, source = trainings.graph, trainings.study, trainings.study.source
    stains = source, *targets
    unets = {stain: unets_of(trainings, stain) for stain in stains}
    pixelcnns = {stain: pixelcnns_of(trainings, stain) for stain in stains}
    outside = {stain: trainings.outside_segmenters_of(stain) for stain in stains}
    for segmenter in study.outside_segmenters:
        if segmenter.stain not in stains:
            trainings.problems.append(
                f"{segmenter.name} is of {segmenter.stain}. Add that stain to `targets`."
            )
    both_ways = [
        t for t in targets if (unets[t] or pixelcnns[t] or outside[t]) and not study.is_intra_stain(t)
    ]
    directions = [*((target, source) for target in targets), *((source, target) for target in both_ways)]
    every = [untranslated(stain, stain) for stain in stains]
    for direction in directions:
        translations = list(_with_snapshots(graph, trainings.translations(*direction)))
        every += translations
        shown = tuple(t for t in translations if t.epoch is None or t.method_seed == 1)
        segmenters = (next(iter(main_segmenters_of(trainings, direction[1])), None),) * len(shown)
        add_gallery(
            graph,
            GalleryJob(task="mds1", translations=shown, segmenters=segmenters, tile_px=study.unet.scored_px),
        )
    for t in every:
        is_ranked = t.model_stain == source or bool(study.pretrained_segmenters)
        recipes = {PLAIN: unets[t.model_stain]} | {n: (job,) for n, job in outside[t.model_stain].items()}
        for recipe, seeds in recipes.items():
            if seeds and (t.epoch is None or is_ranked):
                add_scores(graph, t, seeds, recipe)
    for stain in stains:
        for pixelcnn in pixelcnns[stain]:
            _likelihoods(graph, pixelcnn, [t for t in every if t.model_stain == stain and t.epoch is None])
            graph.add(GenerateJob(pixelcnn=pixelcnn), [stain], needs=[pixelcnn])
        annotated = any(sample.annotation for sample in graph.samples.values() if sample.stain == stain)
        if not (annotated if graph.fold else graph.select(stain, "test", "adapt", labelled=True)):
            trainings.notes.append(f"{stain} has no test annotations, so it gets no test F1.")
    return every


def _models_of(
    trainings: Trainings, settings: UNetSettings | PixelCNNSettings, stain: str, seeds: int
) -> tuple[str, ...]:
    if trainings.study.is_intra_stain(stain) if settings.stains is None else stain not in settings.stains:
        return ()
    jobs = [trainings.of_stains(settings.kind, settings, (stain,), seed) for seed in range(1, seeds + 1)]
    if not all(jobs):
        lacking = "annotated objects" if isinstance(settings, UNetSettings) else "tissue"
        cause = f"{stain} has no {lacking} in its train split"
        if settings.stains is None:
            trainings.notes.append(f"{cause}, so it gets no {settings.title}.")
        else:
            trainings.problems.append(f"{cause}. Remove it from the {settings.title}'s `stains`.")
    return tuple(job for job in jobs if job)


def _with_snapshots(graph: JobGraph, translations: list[Translation]) -> Iterator[Translation]:
    asked, methods = graph.study.stability, {method.name: method for method in graph.study.all_methods}
    for t in translations:
        followed = {t.image_stain, t.model_stain} & {*asked.targets} - {graph.study.source}
        if followed and t.model and (asked.methods is None or t.method in asked.methods):
            epochs = () if methods[t.method].borrowed else methods[t.method].settings.snapshots()
            yield from (t.model_copy(update={"epoch": epoch}) for epoch in epochs)
        yield t


def add_scores(
    graph: JobGraph, t: Translation, seeds: tuple[str, ...], recipe: str, learnt: Sequence[Sample] = ()
) -> None:
    """Score a segmenter's seeds on a translation, under this `model_recipe`.

    The objects of `learnt` decide what a speck is. By default, they are those of the segmenter's stain.
    """
    least = least_object_um2(learnt or graph.with_typical_objects(t.model_stain))
    job = ScoreJob(translation=t, segmenters=seeds, least_object_um2=least, recipe=recipe)
    for shard in shards(graph.select(t.image_stain, *SCORED, labelled=True)):
        graph.add_translating(job, [t], shard, needs=seeds)


def translated(graph: JobGraph, translation: Translation, real: tuple[str, ...]) -> PatchSet:
    shown = real
    if translation.model:
        job = TranslateJob(translation=translation, patches=real)
        shown = (graph.add_translating(job, [translation], patches=real),)
    return PatchSet(translation=translation, real=real, shown=shown)


def _patch_sets(graph: JobGraph, t: Translation) -> list[PatchSet]:
    every: tuple[Split, ...] = ("train", *SCORED)
    splits = every if t.image_stain == t.model_stain else (held_out(graph, t.image_stain),)
    return [
        translated(graph, t, real) for split in splits if (real := shared_sample(graph, t.image_stain, split))
    ]


def _likelihoods(graph: JobGraph, pixelcnn: str, translations: list[Translation]) -> None:
    for method in dict.fromkeys(t.method for t in translations):
        sets = tuple(s for t in translations if t.method == method for s in _patch_sets(graph, t))
        job = LikelihoodJob(pixelcnn=pixelcnn, sets=sets, tiles=graph.study.evaluation.tiles)
        needs = [pixelcnn, *(name for s in sets for name in (*s.real, *s.shown, s.translation.model))]
        if sets:
            graph.add(job, [translations[0].model_stain, method], needs=needs)
