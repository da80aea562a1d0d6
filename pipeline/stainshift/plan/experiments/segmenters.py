"""Planning the segmenters that a study names and trains, and their scores on every labelled stain."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import geometric_mean, median

from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import Split
from stainshift.config.patches import EncodedPatches, ObjectPatches
from stainshift.config.segmenter import POOLED, EncoderSettings, NamedSegmenterSettings
from stainshift.plan.experiments.mds1 import add_scores
from stainshift.plan.graph import JobGraph, shards
from stainshift.plan.jobs import CutWindowsJob, EncodeJob, WindowsJob
from stainshift.plan.object_sizes import mean_object_um2
from stainshift.plan.shares import class_shares, levelled, shares
from stainshift.plan.trainings import Trainings, untranslated


def _typical_um2(learnt: Sequence[Sample]) -> float:
    return geometric_mean(filter(None, mean_object_um2(learnt)))


def _resolution(settings: EncoderSettings, learnt: Sequence[Sample]) -> float:
    """Return the µm per pixel at which it sees: to two digits, and not much finer than the images."""
    diameter_um = 2 * math.sqrt(_typical_um2(learnt) / math.pi)
    wanted = diameter_um / (settings.object_tokens * settings.frozen_encoder.token_px)
    finest = median(sample.mpp for sample in learnt)
    if settings.most_enlargement > 1:
        finest = float(f"{finest / settings.most_enlargement:.2g}")
    return settings.mpp or max(float(f"{wanted:.2g}"), finest)


def _windows(graph: JobGraph, settings: EncoderSettings, learnt: list[Sample]) -> tuple[str, ...]:
    request, half = settings.patch_requests()["train"], settings.windows // 2
    job_of: Callable[..., WindowsJob]
    if isinstance(request, EncodedPatches):
        job_of = partial(EncodeJob, encoder=settings.frozen_encoder)
    else:
        job_of = partial(CutWindowsJob, mean_object_um2=round(_typical_um2(learnt), 3))
    names = [sample.sample for sample in learnt]
    each, favour_small = half // (settings.outputs - 1), not isinstance(request, EncodedPatches)
    on_objects = dict(zip(names, class_shares(each, learnt, favour_small=favour_small), strict=True))
    tissue = levelled([sample.labelled_um2 for sample in learnt], learnt)
    on_tissue = dict(zip(names, shares(half, tissue), strict=True))
    jobs = []
    for shard in shards(
        [sample for sample in learnt if any(on_objects[sample.sample]) or on_tissue[sample.sample]]
    ):
        job = job_of(
            request=request,
            mpp=settings.mpp,
            on_objects=tuple(on_objects[sample.sample] for sample in shard),
            on_tissue=tuple(on_tissue[sample.sample] for sample in shard),
        )
        jobs.append(graph.add(job, (shard[0].stain, "train"), shard, labelled=True))
    return tuple(jobs)


def _on_windows(
    trainings: Trainings, name: str, settings: EncoderSettings, stains: tuple[str, ...]
) -> tuple[str, ...]:
    """Plan the seeds of a kind that has windows of its own resolution."""
    by_stain = [trainings.graph.select(stain, "train", labelled=True) for stain in stains]
    learnt = [sample for samples in by_stain for sample in samples]
    settings = settings.model_copy(update={"mpp": _resolution(settings, learnt)})
    windows = _windows(trainings.graph, settings, learnt)
    contents = [_contents(samples) for samples in by_stain]
    read = contents if settings.pooled else contents[0]
    return tuple(
        trainings.add(name, settings, stains, seed, read=read, train=(windows,), val=(), mpp=settings.mpp)
        for seed in range(1, settings.seeds + 1)
    )


def _on_patches(
    trainings: Trainings, name: str, settings: NamedSegmenterSettings, stains: tuple[str, ...]
) -> tuple[str, ...]:
    """Plan the seeds of any other kind. If it is pooled, it gets its stains' patches as one set."""
    graph, requests, seeds = trainings.graph, settings.patch_requests(), range(1, settings.seeds + 1)
    if not settings.pooled:
        return tuple(filter(None, (trainings.of_stains(name, settings, stains, seed) for seed in seeds)))
    train: tuple[str, ...] = ()
    val: tuple[str, ...] = ()
    for stain in stains:
        train += graph.patches(stain, ("train",), requests["train"]) * _repeats(
            graph, settings, stains, stain
        )
        val += graph.patches(stain, ("val",), requests["val"]) if "val" in requests else ()
    splits: tuple[Split, ...] = ("train", "val") if val else ("train",)
    read = [_contents(graph.select(stain, split, labelled=True)) for stain in stains for split in splits]
    return tuple(
        trainings.add(name, settings, stains, seed, read=read, train=(train,), val=val) for seed in seeds
    )


def _repeats(graph: JobGraph, settings: NamedSegmenterSettings, stains: tuple[str, ...], stain: str) -> int:
    """Return how often a stain's patches are listed, so that it weighs as `levelled` says."""
    if not isinstance(settings.patch_requests()["train"], ObjectPatches):  # Each stain has as many.
        return 1
    return round(math.sqrt(_objects(graph, stains[0]) / max(1, _objects(graph, stain))))


def _contents(samples: Sequence[Sample]) -> list[tuple[str, float, str]]:
    return [sample.content(labelled=True) for sample in samples]


def _objects(graph: JobGraph, stain: str) -> int:
    return sum(sample.objects or 0 for sample in graph.select(stain, "train", labelled=True))


def _pooled_stains(graph: JobGraph, settings: NamedSegmenterSettings) -> tuple[str, ...]:
    """Return the stains with training labels: that with most objects first, and never by their names."""
    study = graph.study
    of_sheet = (sample.stain for sample in graph.samples.values())
    studied = {study.source, *(of_sheet if study.targets is None else study.targets)}
    asked = studied if settings.stains is None else studied & {*settings.stains}
    contents = {stain: _contents(graph.select(stain, "train", labelled=True)) for stain in sorted(asked)}
    labelled = [stain for stain in contents if contents[stain]]
    return tuple(sorted(labelled, key=lambda stain: (-_objects(graph, stain), contents[stain])))


def seeds_of(
    trainings: Trainings, name: str, settings: NamedSegmenterSettings, stain: str
) -> tuple[str, ...]:
    """Return a segmenter's trainings on this stain's labels. There are none without annotated objects.

    A pooled segmenter has the same trainings for every stain.
    """
    if settings.pooled:
        stains = _pooled_stains(trainings.graph, settings)
    else:
        stains = (stain,) if settings.stains is None or stain in settings.stains else ()
    if not stains or not _objects(trainings.graph, stains[0]):
        return ()
    if isinstance(settings, EncoderSettings):
        return _on_windows(trainings, name, settings, stains)
    return _on_patches(trainings, name, settings, stains)


def plan_segmenters(trainings: Trainings, targets: tuple[str, ...]) -> None:
    graph, stains = trainings.graph, (trainings.study.source, *targets)
    for segmenter in trainings.study.named_segmenters:
        name, settings = segmenter.name, segmenter.settings
        if settings.pooled and POOLED in stains:
            trainings.problems.append(
                f"The results give '{POOLED}' as the stain of the pooled segmenter {name}, and the sheet has "
                "a stain of that name. Rename that stain, which retrains nothing."
            )
        model_stains = (POOLED,) if settings.pooled else stains
        trained = {s: seeds for s in model_stains if (seeds := seeds_of(trainings, name, settings, s))}
        learnt = _pooled_stains(graph, settings) if settings.pooled and trained else tuple(trained)
        for stain in settings.stains or ():
            if stain not in learnt:
                trainings.problems.append(
                    f"The study has no annotated objects of '{stain}' in its train split. Remove it from the "
                    f"`stains` of the segmenter {name}."
                )
        if not trained:
            trainings.notes.append(f"No stain has annotated training objects for the segmenter {name}.")
        for model_stain, seeds in trained.items():
            typical = graph.select(learnt[0] if settings.pooled else model_stain, "train", labelled=True)
            for image_stain in stains:
                add_scores(graph, untranslated(image_stain, model_stain), seeds, name, typical)
