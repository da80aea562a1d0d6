"""Planning the segmenters on a pretrained encoder, and their scores on every labelled stain."""

import math
from collections.abc import Sequence
from statistics import geometric_mean, median

from stainshift.cohort.samples import Sample
from stainshift.config.patches import EncodedPatches
from stainshift.config.segmenters import NamedSegmenter, PretrainedSettings
from stainshift.plan.experiments.mds1 import add_scores
from stainshift.plan.graph import JobGraph, class_shares, shards, shares
from stainshift.plan.jobs import EncodeJob, ScoreJob
from stainshift.plan.object_sizes import least_object_um2, mean_object_um2
from stainshift.plan.trainings import Trainings, untranslated


def _resolution(settings: PretrainedSettings, learnt: Sequence[Sample]) -> float:
    """To two digits, and no finer than the images."""
    diameter_um = 2 * math.sqrt(geometric_mean(filter(None, mean_object_um2(learnt))) / math.pi)
    wanted = diameter_um / (settings.object_tokens * settings.facts.token_px)
    return settings.mpp or max(float(f"{wanted:.2g}"), median(sample.mpp for sample in learnt))


def _encode(graph: JobGraph, settings: PretrainedSettings, learnt: list[Sample]) -> tuple[str, ...]:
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
            encoder=settings.facts,
            request=request,
            mpp=settings.mpp,
            on_objects=tuple(on_objects[sample.sample] for sample in shard),
            on_tissue=tuple(on_tissue[sample.sample] for sample in shard),
        )
        jobs.append(graph.add(job, (shard[0].stain, "train"), shard, labelled=True))
    return tuple(jobs)


def seeds_of(trainings: Trainings, segmenter: NamedSegmenter, stain: str) -> tuple[str, ...]:
    """The trainings of the segmenter on this stain's labels. There are none without annotated objects."""
    graph, settings = trainings.graph, segmenter.settings
    if settings.stains is not None and stain not in settings.stains:
        return ()
    learnt = graph.select(stain, "train", labelled=True)
    if not any(sample.objects for sample in learnt):
        return ()
    settings = settings.model_copy(update={"mpp": _resolution(settings, learnt)})
    windows, read = _encode(graph, settings, learnt), [sample.content(labelled=True) for sample in learnt]
    return tuple(
        trainings.add(
            segmenter.name, settings, (stain,), seed, read=read, train=(windows,), val=(), mpp=settings.mpp
        )
        for seed in range(1, settings.seeds + 1)
    )


def plan_segmenters(trainings: Trainings, targets: tuple[str, ...]) -> None:
    graph, stains = trainings.graph, (trainings.study.source, *targets)
    for segmenter in trainings.study.pretrained_segmenters:
        trained = {stain: seeds for stain in stains if (seeds := seeds_of(trainings, segmenter, stain))}
        for stain in segmenter.settings.stains or ():
            if stain not in trained:
                trainings.problems.append(
                    f"The study has no annotated objects of '{stain}' in its train split. Remove it from the "
                    f"`stains` of the segmenter {segmenter.name}."
                )
        if not trained:
            trainings.notes.append(
                f"No stain has annotated training objects for the segmenter {segmenter.name}."
            )
        for model_stain, seeds in trained.items():
            least = least_object_um2(graph.select(model_stain, "train", labelled=True))
            for image_stain in stains:
                job = ScoreJob(
                    translation=untranslated(image_stain, model_stain),
                    segmenters=seeds,
                    least_object_um2=least,
                    recipe=segmenter.name,
                )
                add_scores(graph, job)
