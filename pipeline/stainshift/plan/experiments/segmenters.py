"""Planning the segmenters that a study names and trains, and their scores on every labelled stain."""

import math
from collections.abc import Sequence
from statistics import geometric_mean, median

from stainshift.cohort.samples import Sample
from stainshift.config.patches import EncodedPatches
from stainshift.config.segmenter import EncoderSettings, NamedSegmenterSettings
from stainshift.plan.experiments.mds1 import add_scores
from stainshift.plan.graph import JobGraph, class_shares, shards, shares
from stainshift.plan.jobs import EncodeJob
from stainshift.plan.object_sizes import mean_object_um2
from stainshift.plan.trainings import Trainings, untranslated


def _resolution(settings: EncoderSettings, learnt: Sequence[Sample]) -> float:
    """Return the µm per pixel at which it sees: to two digits, and no finer than the images."""
    diameter_um = 2 * math.sqrt(geometric_mean(filter(None, mean_object_um2(learnt))) / math.pi)
    wanted = diameter_um / (settings.object_tokens * settings.frozen_encoder.token_px)
    return settings.mpp or max(float(f"{wanted:.2g}"), median(sample.mpp for sample in learnt))


def _encode(graph: JobGraph, settings: EncoderSettings, learnt: list[Sample]) -> tuple[str, ...]:
    request, half = settings.patch_requests()["train"], settings.windows // 2
    assert isinstance(request, EncodedPatches) and settings.mpp
    names = [sample.sample for sample in learnt]
    on_objects = dict(zip(names, class_shares(half // (settings.outputs - 1), learnt), strict=True))
    on_tissue = dict(zip(names, shares(half, [sample.tissue_um2 for sample in learnt]), strict=True))
    jobs = []
    for shard in shards(
        [sample for sample in learnt if any(on_objects[sample.sample]) or on_tissue[sample.sample]]
    ):
        job = EncodeJob(
            encoder=settings.frozen_encoder,
            request=request,
            mpp=settings.mpp,
            on_objects=tuple(on_objects[sample.sample] for sample in shard),
            on_tissue=tuple(on_tissue[sample.sample] for sample in shard),
        )
        jobs.append(graph.add(job, (shard[0].stain, "train"), shard, labelled=True))
    return tuple(jobs)


def seeds_of(
    trainings: Trainings, name: str, settings: NamedSegmenterSettings, stain: str
) -> tuple[str, ...]:
    """Return a segmenter's trainings on this stain's labels. There are none without annotated objects."""
    graph, seeds = trainings.graph, range(1, settings.seeds + 1)
    if settings.stains is not None and stain not in settings.stains:
        return ()
    learnt = graph.select(stain, "train", labelled=True)
    if not any(sample.objects for sample in learnt):
        return ()
    if not isinstance(settings, EncoderSettings):
        return tuple(filter(None, (trainings.of_stains(name, settings, (stain,), seed) for seed in seeds)))
    settings = settings.model_copy(update={"mpp": _resolution(settings, learnt)})
    windows, read = _encode(graph, settings, learnt), [sample.content(labelled=True) for sample in learnt]
    return tuple(
        trainings.add(name, settings, (stain,), seed, read=read, train=(windows,), val=(), mpp=settings.mpp)
        for seed in seeds
    )


def plan_segmenters(trainings: Trainings, targets: tuple[str, ...]) -> None:
    stains = trainings.study.source, *targets
    for segmenter in trainings.study.named_segmenters:
        name, settings = segmenter.name, segmenter.settings
        trained = {stain: seeds for stain in stains if (seeds := seeds_of(trainings, name, settings, stain))}
        for stain in settings.stains or ():
            if stain not in trained:
                trainings.problems.append(
                    f"The study has no annotated objects of '{stain}' in its train split. Remove it from the "
                    f"`stains` of the segmenter {name}."
                )
        if not trained:
            trainings.notes.append(f"No stain has annotated training objects for the segmenter {name}.")
        for model_stain, seeds in trained.items():
            for image_stain in stains:
                add_scores(trainings.graph, untranslated(image_stain, model_stain), seeds, name)
