"""Planning the outlines that the report shows of a stain without held-out annotations.

Which model is recommended is known only at the end, so each that may be outlines some of the images.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from stainshift.cohort.samples import Sample
from stainshift.config.model_recipes import CONTROL_RECIPE, PLAIN
from stainshift.config.outside import ImagesSettings
from stainshift.config.segmenter import POOLED
from stainshift.plan.experiments.mds1 import SCORED, main_segmenters_of
from stainshift.plan.experiments.segmenters import seeds_of
from stainshift.plan.graph import JobGraph, shards
from stainshift.plan.jobs import ScoreJob, TrainJob, Translation
from stainshift.plan.trainings import Trainings, untranslated

OUTLINED_PX = 40_000_000
"""The tissue of one stain that is outlined, summed over the models."""
LEAST_IMAGES, MOST_IMAGES = 2, 60


class Way(NamedTuple):
    """One way to segment a stain's images."""

    translation: Translation
    segmenter: str
    recipe: str


def _has_scores(graph: JobGraph, stain: str) -> bool:
    if graph.fold:
        return any(sample.annotation for sample in graph.samples.values() if sample.stain == stain)
    return bool(graph.select(stain, *SCORED, labelled=True))


def _without_translation(trainings: Trainings, stain: str) -> Iterator[Way]:
    source = trainings.study.source
    for entry in trainings.study.named_segmenters:
        for labels in (POOLED,) if entry.settings.pooled else dict.fromkeys((source, stain)):
            for first in seeds_of(trainings, entry.name, entry.settings, labels)[:1]:
                yield Way(untranslated(stain, labels), first, entry.name)
    for job in list(trainings.graph.jobs.values()):
        if not isinstance(job, TrainJob) or stain == source:
            continue
        if job.start and job.model.seed == 1 and job.method != CONTROL_RECIPE.label:
            yield Way(untranslated(stain, source), job.name, job.method)


def _with_unet(trainings: Trainings, stain: str) -> Iterator[Way]:
    graph, source = trainings.graph, trainings.study.source
    translations = [untranslated(stain, stain)] if stain == source else trainings.translations(stain, source)
    for unet in main_segmenters_of(trainings, source)[:1]:
        recipe = graph.training(unet).method if graph.training(unet).borrowed_from else PLAIN
        for translation in translations:
            settings = translation.model and graph.training(translation.model).model.settings
            if not isinstance(settings, ImagesSettings):
                yield Way(translation, unet, recipe)


def _images(graph: JobGraph, stain: str, most_px: float) -> list[Sample]:
    """Return the first images without annotations, the held-out ones first, up to about so much tissue."""
    every = graph.select(stain, "test", "adapt", "val") + graph.select(stain, "train")
    images = [image for image in every if image.tissue_fraction and not (image.annotation or image.is_patch)]
    totals_px = accumulate(image.tissue_um2 / graph.study.mpp**2 for image in images[:MOST_IMAGES])
    return images[: max(LEAST_IMAGES, sum(total <= most_px for total in totals_px))]


def plan_unlabelled(trainings: Trainings, targets: tuple[str, ...]) -> None:
    graph, source = trainings.graph, trainings.study.source
    # A translator is recommended for such a stain if it has won on another, or if there is nothing else.
    may_translate = any(_has_scores(graph, target) for target in targets)
    for stain in (source, *targets):
        if _has_scores(graph, stain):
            continue
        ways = list(_without_translation(trainings, stain))
        if may_translate or all(way.translation.model_stain != source for way in ways):
            ways += _with_unet(trainings, stain)
        for translation, segmenter, recipe in ways:
            least = graph.training(segmenter).model.least_object_um2
            job = ScoreJob(
                translation=translation, segmenters=(segmenter,), least_object_um2=least, recipe=recipe
            )
            for shard in shards(_images(graph, stain, OUTLINED_PX / len(ways))):
                graph.add_translating(job, [translation], shard, needs=[segmenter])
