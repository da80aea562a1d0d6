"""From a study and its samples to the plan. Nothing here reads a slide, a date or the store."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from stainshift.cohort.folds import in_fold, validation_patients
from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import UNKNOWN_PATIENT
from stainshift.config.outside import ImagesSettings
from stainshift.config.study import Study
from stainshift.config.tasks import Task
from stainshift.core.errors import Problem
from stainshift.core.wording import listed
from stainshift.plan.experiments.adaptation import plan_adaptation
from stainshift.plan.experiments.downstream import plan_classification, plan_segmentation
from stainshift.plan.experiments.label_free import plan_label_free_scores
from stainshift.plan.experiments.mds1 import plan_mds1
from stainshift.plan.experiments.paired import plan_pairs
from stainshift.plan.experiments.quality_checks import add_dye_variations, add_quality_checks
from stainshift.plan.experiments.segmenters import plan_segmenters
from stainshift.plan.experiments.whole_slides import plan_slides
from stainshift.plan.graph import JobGraph
from stainshift.plan.jobs import Job, ScoreJob, Translation
from stainshift.plan.object_sizes import mean_object_um2
from stainshift.plan.plan import Plan
from stainshift.plan.result_keys import result_keys
from stainshift.plan.trainings import Trainings

IN_FOLDS = (
    "With `folds`, the sheet's splits are not used. Pictures, likelihoods, rankings without labels and the "
    "models in the commands are those of fold 1."
)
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
    samples = sorted(samples, key=lambda sample: sample.sample)
    others = sorted({sample.stain for sample in samples} - {study.source})
    targets = tuple(others if study.targets is None else study.targets)
    validation = {fold: validation_patients(samples, fold) for fold in range(1, (study.folds or 0) + 1)}
    graphs = [
        JobGraph(study, [in_fold(sample, fold, patients) for sample in samples], fold)
        for fold, patients in validation.items()
    ] or [JobGraph(study, samples)]
    jobs: dict[str, Job] = {}
    names: dict[str, str] = {}
    methods: dict[Task, list[str]] = defaultdict(list)
    notes = []
    for graph in graphs:
        trainings = Trainings(graph, stored_names, linked, names)
        for task, translations in _plan_experiments(trainings, targets).items():
            methods[task] += [translation.method for translation in translations]
        notes += trainings.notes
        jobs |= {name: job for name, job in graph.jobs.items() if name not in jobs}
    _require_like_folds(jobs.values())
    given_files = _given_files(graphs, notes)
    all_notes = tuple(dict.fromkeys([*notes, *_limits(study, samples)]))
    return Plan(
        study=study,
        samples={sample.sample: sample for sample in samples},
        targets=targets,
        task_methods={task: tuple(dict.fromkeys(used)) for task, used in methods.items()},
        jobs=jobs,
        results=result_keys(study, samples, jobs, all_notes),
        notes=all_notes,
        given_files=given_files,
        validation=validation,
    )


def _plan_experiments(trainings: Trainings, targets: tuple[str, ...]) -> dict[Task, list[Translation]]:
    """Add all jobs of the study or of one fold, and return the translations that each task uses."""
    graph, study = trainings.graph, trainings.study
    used = {task: TASKS[task](trainings, targets) for task in dict.fromkeys(study.tasks)}
    if "mds1" in used:
        used["mds1"] += plan_adaptation(trainings, targets)
        if graph.is_first_fold:
            plan_label_free_scores(trainings, targets)
    elif study.outside_segmenters:
        trainings.problems.append(f"{study.outside_segmenters[0].name} needs `mds1` among the tasks.")
    plan_segmenters(trainings, targets)
    exported = plan_slides(trainings, targets) if graph.is_first_fold else []
    _note_unlearnt_classes(trainings)
    if trainings.problems:
        where = f"In fold {graph.fold}: " if graph.fold else ""
        raise Problem(*(where + problem for problem in dict.fromkeys(trainings.problems)))
    add_quality_checks(graph, [t for translations in (*used.values(), exported) for t in translations])
    add_dye_variations(
        graph, [t for task in used if task != "mds1" and graph.is_first_fold for t in used[task]]
    )
    return used


def _note_unlearnt_classes(trainings: Trainings) -> None:
    graph = trainings.graph
    for stain in sorted({sample.stain for sample in graph.samples.values()}):
        learnt = graph.select(stain, "train", labelled=True)
        for name, mean in zip(graph.study.unet.class_names, mean_object_um2(learnt), strict=False):
            if not mean:
                trainings.notes.append(
                    f"The training images of {stain} have no {name}, so its segmenters find none."
                )


def _require_like_folds(jobs: Iterable[Job]) -> None:
    """Pooled scores compare only if every fold that has images of a stain scores them in every way."""
    folds: dict[str, dict[tuple[str, str, str], set[int | None]]] = defaultdict(lambda: defaultdict(set))
    for job in jobs:
        if isinstance(job, ScoreJob):
            t = job.translation
            folds[t.image_stain][t.model_stain, t.method, job.recipe].add(job.fold)
    for image_stain, ways in folds.items():
        every = set[int | None]().union(*ways.values())
        for (model_stain, method, _), scored in ways.items():
            if scored != every:
                raise Problem(
                    f"Fold {min(filter(None, every - scored))} has no training images with which to score "
                    f"{image_stain} → "
                    f"{model_stain} by {method}. Each stain needs patients in at least two folds."
                )


def _given_files(graphs: list[JobGraph], notes: list[str]) -> tuple[str, ...]:
    """Return the paths of the translated images that the jobs read. A missing one is a problem."""
    graph = graphs[0]
    folders = {
        m.name: m.settings.images for m in graph.study.all_methods if isinstance(m.settings, ImagesSettings)
    }
    paths, missing = [], defaultdict(list)
    for method, stain, sample in sorted({needed for fold in graphs for needed in fold.given}):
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
    predicted = [s.sample for s in samples if s.annotation and s.predicted_on and s.split != "train"]
    unlearnt = "" if study.folds else " No model learns them, since they are not in the train split."
    limits = {
        f"The annotations of {listed(predicted)} began as a segmenter's outlines, so scores against them "
        f"flatter it and models like it.{unlearnt}": bool(predicted),
        "Annotations are taken as complete: unmarked tissue counts as background.": (
            any(sample.annotation and sample.checked_px is None for sample in samples)
            and not study.region_classes
        ),
        "Some patients are unknown, so leakage between the splits is unchecked.": (
            any(sample.patient == UNKNOWN_PATIENT for sample in samples)
        ),
        "`NA` is taken as one patient's name. If it means that patients are missing, write `unknown`.": (
            any(sample.patient == "NA" for sample in samples)
        ),
        "Patients may be in several splits, so test scores may be too high.": study.allow_patient_overlap,
        IN_FOLDS: bool(study.folds),
    }
    return [limit for limit, applies in limits.items() if applies]
