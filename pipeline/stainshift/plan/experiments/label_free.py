"""Planning the label-free scores by which a translator is chosen. No job here reads a target's annotation."""

from itertools import groupby

from stainshift.config.patches import UniformPatches
from stainshift.plan.experiments.mds1 import pixelcnns_of, unets_of
from stainshift.plan.experiments.quality_checks import glass_sample, held_out
from stainshift.plan.jobs import LabelFreeJob
from stainshift.plan.trainings import Trainings


def plan_label_free_scores(trainings: Trainings, targets: tuple[str, ...]) -> None:
    graph, study, source = trainings.graph, trainings.study, trainings.study.source
    unets, pixelcnn = unets_of(trainings, source), next(iter(pixelcnns_of(trainings, source)), None)
    shared_px = study.evaluation.patch_px  # The shared sample serves, unless it is too small for the U-Net.
    request = UniformPatches(
        patch_px=-(-study.unet.patch_px // shared_px) * shared_px, count=study.evaluation.patches
    )
    for target in targets if unets else ():
        real, tissue = (
            graph.patches(stain, (held_out(graph, stain),), request) for stain in (source, target)
        )
        glass, every = glass_sample(graph, target), trainings.translations(target, source)
        for _, seeds in groupby(every, lambda t: t.method) if real and tissue and len(every) > 1 else ():
            job = LabelFreeJob(
                translations=tuple(seeds),
                real=real,
                tissue=tissue,
                glass=glass,
                segmenters=unets,
                pixelcnn=pixelcnn,
                tiles=study.evaluation.tiles,
            )
            graph.add_translating(
                job, job.translations, patches=(*tissue, *glass), needs=[*real, *unets, pixelcnn]
            )
