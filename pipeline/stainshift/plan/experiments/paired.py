"""Planning the comparison of translations with the same tissue from the source's scanner."""

from stainshift.plan.experiments.mds1 import SCORED
from stainshift.plan.graph import shards
from stainshift.plan.jobs import CompareJob, RegisterJob, Translation
from stainshift.plan.trainings import Trainings


def plan_pairs(trainings: Trainings, targets: tuple[str, ...]) -> list[Translation]:
    graph, source = trainings.graph, trainings.study.source
    truths = {sample.pair: sample for sample in graph.select(source, *SCORED) if sample.pair}
    used = []
    for target in targets:
        marked = [sample for sample in graph.select(target, *SCORED) if sample.pair]
        paired = [sample for sample in marked if sample.pair in truths]
        if alone := [sample.pair for sample in marked if sample.pair not in truths]:
            trainings.notes.append(
                f"{len(alone)} held-out pairs of {target}, such as '{alone[0]}', have no {source} image and "
                "are left out."
            )
        translations = trainings.translations(target, source) if paired else []
        only_val = all(sample.split == "val" for sample in paired)
        for shard in shards(paired):
            # The job's images alternate: a target's, and then the source's of the same tissue.
            both = [image for sample in shard for image in (sample, truths[sample.pair or ""])]
            registered = graph.add(RegisterJob(settings=trainings.study.paired), (target, "on", source), both)
            shown = tuple(2 * n for n, sample in enumerate(shard) if sample.split != "val" or only_val)
            for translation in translations:
                job = CompareJob(translation=translation, registered=registered, shown=shown)
                graph.add_translating(job, [translation], patches=[registered])
        used += translations
    if not used:
        trainings.problems.append(
            f"The task `paired` needs val, test or adapt images of {source} and of a target that show the "
            "same tissue. Give their rows the same value in a pair column."
        )
    return used
