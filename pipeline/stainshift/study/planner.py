"""From a study and its samples to the plan. Nothing here reads a slide, a date or the store."""

from collections.abc import Collection, Mapping, Sequence

from stainshift.study.adaptation import plan_adaptation
from stainshift.study.base import Problem
from stainshift.study.choosing import plan_appraisals
from stainshift.study.config import Study
from stainshift.study.downstream import plan_classification, plan_segmentation
from stainshift.study.evaluation import plan_mds1
from stainshift.study.exporting import plan_slides
from stainshift.study.job_graph import JobGraph
from stainshift.study.pairing import plan_pairs
from stainshift.study.plan import Plan
from stainshift.study.probing import add_dye_variations, add_probes
from stainshift.study.result_keys import result_keys
from stainshift.study.samples import Sample
from stainshift.study.sheet import UNKNOWN_PATIENT
from stainshift.study.task_settings import Task
from stainshift.study.trainings import Trainings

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
        plan_appraisals(trainings, targets)
    exported = plan_slides(trainings, targets)
    if trainings.problems:
        raise Problem(*dict.fromkeys(trainings.problems))
    add_probes(graph, [t for translations in (*used.values(), exported) for t in translations])
    add_dye_variations(graph, [t for task in used if task != "mds1" for t in used[task]])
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
    )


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
