"""From a study and its samples to the plan. Nothing here reads a slide, a date or the store."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import UNKNOWN_PATIENT
from stainshift.config.outside import ImagesSettings
from stainshift.config.study import Study
from stainshift.config.tasks import Task
from stainshift.core.errors import Problem
from stainshift.plan.experiments.adaptation import plan_adaptation
from stainshift.plan.experiments.downstream import plan_classification, plan_segmentation
from stainshift.plan.experiments.label_free import plan_label_free_scores
from stainshift.plan.experiments.mds1 import plan_mds1
from stainshift.plan.experiments.paired import plan_pairs
from stainshift.plan.experiments.quality_checks import add_dye_variations, add_quality_checks
from stainshift.plan.experiments.segmenters import plan_segmenters
from stainshift.plan.experiments.whole_slides import plan_slides
from stainshift.plan.graph import JobGraph
from stainshift.plan.plan import Plan
from stainshift.plan.result_keys import result_keys
from stainshift.plan.trainings import Trainings

# Each adds the jobs of a task, and returns the translations that those use.
TASKS = {
    "mds1": plan_mds1,
    "paired": plan_pairs,
    "segmentation": plan_segmentation,
    "classification": plan_classification,
}


def make_plan(
    study: Study, samples: Sequence[Sample], stored_names: Mapping[str, str], linked: Collection[str] = ()
) -> Plan:
    """`stored_names` gives by key the names of the models in the store.

    A model keeps its name unless that has other stains than the sheet. The keys in `linked` are of other
    studies' models, which always do.
    """
    graph = JobGraph(study, sorted(samples, key=lambda sample: sample.sample))
    others = sorted({sample.stain for sample in samples} - {study.source})
    targets = tuple(others if study.targets is None else study.targets)
    trainings = Trainings(graph, stored_names, linked)
    used = {task: TASKS[task](trainings, targets) for task in dict.fromkeys(study.tasks)}
    if "mds1" in used:
        used["mds1"] += plan_adaptation(trainings, targets)
        plan_label_free_scores(trainings, targets)
    elif study.outside_segmenters:
        trainings.problems.append(f"{study.outside_segmenters[0].name} needs `mds1` among the tasks.")
    plan_segmenters(trainings, targets)
    exported = plan_slides(trainings, targets)
    if trainings.problems:
        raise Problem(*dict.fromkeys(trainings.problems))
    add_quality_checks(graph, [t for translations in (*used.values(), exported) for t in translations])
    add_dye_variations(graph, [t for task in used if task != "mds1" for t in used[task]])
    given_files = _given_files(graph, trainings.notes)
    task_methods: dict[Task, tuple[str, ...]] = {
        task: tuple(dict.fromkeys(t.method for t in translations)) for task, translations in used.items()
    }
    notes = tuple(dict.fromkeys([*trainings.notes, *_limits(study, samples)]))
    return Plan(
        study=study,
        samples=graph.samples,
        targets=targets,
        task_methods=task_methods,
        jobs=graph.jobs,
        results=result_keys(study, list(graph.samples.values()), graph.jobs, notes),
        notes=notes,
        given_files=given_files,
    )


def _given_files(graph: JobGraph, notes: list[str]) -> tuple[str, ...]:
    """The paths of the translated images that the jobs read. A missing one is a problem."""
    folders = {
        m.name: m.settings.images for m in graph.study.all_methods if isinstance(m.settings, ImagesSettings)
    }
    paths, missing = [], defaultdict(list)
    for method, stain, sample in sorted(graph.given):
        image = graph.samples[sample].given.get(method, {}).get(stain)
        if image is None:
            missing[f"{method} lacks these images in {folders.get(method, 'its folder')}/{stain}"].append(
                sample
            )
            continue
        paths.append(image.file.path)
        if not image.resembles:
            notes.append(
                f"{image.file.path} does not resemble its original. It is scored, and marked as failed."
            )
    if missing:
        raise Problem(
            *(f"{lacks}, each with any ending: {', '.join(names)}." for lacks, names in missing.items())
        )
    return tuple(paths)


def _limits(study: Study, samples: Sequence[Sample]) -> list[str]:
    limits = {
        "Annotations are taken as complete: unmarked tissue counts as background.": (
            any(sample.annotation for sample in samples) and not study.region_classes
        ),
        "Some patients are unknown, so leakage between the splits is unchecked.": (
            any(sample.patient == UNKNOWN_PATIENT for sample in samples)
        ),
        "Patients may be in several splits, so test scores may be too high.": study.allow_patient_overlap,
    }
    return [limit for limit, applies in limits.items() if applies]
