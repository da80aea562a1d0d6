"""Planning the label-free scores by which translators are ranked.

Only `ScoreFieldsJob` reads an annotation of the translated stain, and no score depends on it.
"""

import math
from itertools import groupby

from stainshift.cohort.samples import Sample
from stainshift.config.models import SegmenterSettings
from stainshift.config.patches import UniformPatches
from stainshift.plan.experiments.mds1 import main_segmenters_of, pixelcnns_of
from stainshift.plan.experiments.quality_checks import glass_sample, held_out
from stainshift.plan.experiments.segmenters import seeds_of
from stainshift.plan.graph import JobGraph
from stainshift.plan.jobs import FieldsJob, LabelFreeJob, ScoreFieldsJob, TranslateFieldsJob, Translation
from stainshift.plan.object_sizes import least_object_um2
from stainshift.plan.shares import shares
from stainshift.plan.trainings import Trainings

LEAST_CHANGED_SHARE = 0.25
"""Of the mean training object. A smaller region that comes or goes is not counted as erased or invented."""
Methods = list[tuple[Translation, ...]]
"""The seeds of each method in one direction."""


def _window_px(graph: JobGraph, segmenter: str) -> float:
    """Return the side of a planned segmenter's window, at the study's resolution."""
    model = graph.training(segmenter).model
    assert isinstance(model.settings, SegmenterSettings)
    return model.settings.window_px * model.mpp / graph.study.mpp


def _on_patches(trainings: Trainings, methods: Methods, unets: tuple[str, ...]) -> None:
    """Plan the scores that need only the U-Nets and the PixelCNN++."""
    graph, study = trainings.graph, trainings.study
    image_stain, model_stain = methods[0][0].image_stain, methods[0][0].model_stain
    shared_px = study.evaluation.patch_px  # The shared sample serves, unless it is too small for the U-Net.
    patch_px = math.ceil(_window_px(graph, unets[0]) / shared_px) * shared_px
    request = UniformPatches(patch_px=patch_px, count=study.evaluation.patches)
    real = graph.patches(model_stain, (held_out(graph, model_stain),), request)
    tissue = graph.patches(image_stain, (held_out(graph, image_stain),), request)
    if not (real and tissue):
        return
    glass, pixelcnn = glass_sample(graph, image_stain), next(iter(pixelcnns_of(trainings, model_stain)), None)
    for seeds in methods:
        job = LabelFreeJob(
            translations=seeds,
            real=real,
            tissue=tissue,
            glass=glass,
            segmenters=unets,
            pixelcnn=pixelcnn,
            tiles=study.evaluation.tiles,
        )
        graph.add_translating(job, seeds, patches=(*tissue, *glass), needs=[*real, *unets, pixelcnn])


def _fields(graph: JobGraph, stain: str, pretrained: tuple[str, ...]) -> tuple[str, list[Sample]] | None:
    """Return the job and its images. They are not of the test split, unless the stain has no others."""
    side_px = max(1, round(_window_px(graph, pretrained[0])))
    images = graph.select(stain, "train", "val", "adapt") or graph.select(stain, "test")
    counts = shares(graph.study.evaluation.fields, [sample.tissue_um2 for sample in images])
    samples = [sample for sample, count in zip(images, counts, strict=True) if count]
    job = FieldsJob(segmenters=pretrained, side_px=side_px, counts=tuple(filter(None, counts)))
    return (graph.add(job, [stain], samples, needs=pretrained), samples) if samples else None


def _on_fields(
    graph: JobGraph, methods: Methods, unets: tuple[str, ...], pretrained: tuple[str, ...]
) -> None:
    """Plan the scores that need a pretrained segmenter too."""
    image_stain, model_stain = methods[0][0].image_stain, methods[0][0].model_stain
    shown, real = _fields(graph, image_stain, pretrained), _fields(graph, model_stain, pretrained)
    if not (shown and real):
        return
    (fields, samples), jobs = shown, []
    least = least_object_um2(graph.select(model_stain, "train", labelled=True), LEAST_CHANGED_SHARE)
    for seeds in methods:
        job = TranslateFieldsJob(
            translations=seeds,
            fields=fields,
            real_fields=real[0],
            segmenters=unets,
            pretrained=pretrained,
            least_object_um2=least,
        )
        needs = [fields, job.real_fields, *unets, *pretrained]
        jobs.append(graph.add_translating(job, seeds, samples, needs=needs, labelled=False))
    if all(sample.annotation and not sample.unannotated for sample in samples):
        words = image_stain, "to", model_stain
        graph.add(ScoreFieldsJob(fields=fields), words, samples, labelled=True, needs=[fields, *jobs])


def _pretrained_of(trainings: Trainings, image_stain: str, model_stain: str) -> tuple[str, ...]:
    """Return the seeds of the first pretrained segmenter that learns `model_stain`, and not `image_stain`."""
    for name, settings in trainings.study.pretrained_segmenters.items():
        seeds = seeds_of(trainings, name, settings, model_stain)
        learnt = trainings.graph.training(seeds[0]).model.stains if seeds else ()
        if model_stain in learnt and image_stain not in learnt:
            return seeds
    return ()


def plan_label_free_scores(trainings: Trainings, targets: tuple[str, ...]) -> None:
    """Rank the translations into the source and, with a pretrained segmenter, into targets with U-Nets."""
    study, source = trainings.study, trainings.study.source
    directions = [(target, source) for target in targets]
    if study.pretrained_segmenters:
        directions += [(source, target) for target in targets if not study.is_intra_stain(target)]
    for image_stain, model_stain in directions:
        unets = main_segmenters_of(trainings, model_stain)
        every = trainings.translations(image_stain, model_stain) if unets else []
        methods = [tuple(seeds) for _, seeds in groupby(every, lambda translation: translation.method)]
        if len(methods) > 1:
            _on_patches(trainings, methods, unets)
            if pretrained := _pretrained_of(trainings, image_stain, model_stain):
                _on_fields(trainings.graph, methods, unets, pretrained)
