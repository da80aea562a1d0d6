"""Planning the whole slides that a study asks to have translated or segmented."""

from stainshift.cohort.samples import Sample
from stainshift.config.outside import ImagesSettings
from stainshift.config.study import UNTRANSLATED
from stainshift.plan.experiments.mds1 import unets_of
from stainshift.plan.experiments.segmenters import seeds_of
from stainshift.plan.experiments.unlabelled import plan_unlabelled
from stainshift.plan.jobs import SegmentSlideJob, SlideJob, TrainJob, Translation
from stainshift.plan.trainings import Trainings, untranslated


def _samples(trainings: Trainings, stains: tuple[str, ...]) -> list[Sample]:
    graph, asked = trainings.graph, trainings.study.whole_slides
    for stain in asked.stains or ():
        if stain not in stains:
            trainings.problems.append(f"whole_slides.stains names '{stain}', which is no stain of the study.")
    if asked.samples == "all" or (asked.stains and not asked.samples):
        return [sample for sample in graph.samples.values() if sample.stain in (asked.stains or stains)]
    samples = []
    for name in asked.samples:
        if name in graph.samples and graph.samples[name].stain in stains:
            samples.append(graph.samples[name])
        else:
            hint = " For all of them, write `samples: all`." * (name == "all")
            trainings.problems.append(
                f"whole_slides.samples names '{name}', which is no sample of the study.{hint}"
            )
    return [sample for sample in samples if sample.stain in (asked.stains or stains)]


def _can_translate_any_slide(trainings: Trainings, translation: Translation) -> bool:
    model = translation.model and trainings.graph.training(translation.model).model
    return bool(model and not isinstance(model.settings, ImagesSettings))


def _segmenters(trainings: Trainings) -> dict[str, str]:
    """Return the first seed of each segmenter of the source, by its name in `whole_slides.segment`."""
    source, jobs = trainings.study.source, trainings.graph.jobs.values()
    adapted = [job for job in jobs if isinstance(job, TrainJob) and job.start and job.model.seed == 1]
    seeds = {"unet": unets_of(trainings, source)} | {job.method: (job.name,) for job in adapted}
    for segmenter in trainings.study.named_segmenters:
        seeds[segmenter.name] = seeds_of(trainings, segmenter.name, segmenter.settings, source)
    return {name: jobs[0] for name, jobs in seeds.items() if jobs} | trainings.outside_segmenters_of(source)


def _segment(trainings: Trainings, samples: list[Sample], name: str) -> list[Translation]:
    study, segmenters, used = trainings.study, _segmenters(trainings), []
    through = study.whole_slides.through or UNTRANSLATED
    if name not in segmenters:
        trainings.problems.append(
            f"whole_slides.segment names '{name}'. The segmenters of {study.source} are: "
            f"{', '.join(segmenters) or 'none'}."
        )
        return []
    if through != UNTRANSLATED and name in study.pretrained_segmenters:
        trainings.problems.append(f"{name} takes any stain as it is. Leave out whole_slides.through.")
    model = trainings.graph.training(segmenters[name]).model
    for sample in samples:
        translation = untranslated(sample.stain, study.source)
        if through != UNTRANSLATED and sample.stain != study.source:
            translation = trainings.translations(sample.stain, study.source, only=(through,), seeds=1)[-1]
            if not _can_translate_any_slide(trainings, translation):
                trainings.problems.append(
                    f"whole_slides.through: {through} cannot translate {sample.stain} slides."
                )
        job = SegmentSlideJob(
            translation=translation,
            segmenter=segmenters[name],
            label=next(iter(study.class_names), model.class_name),
            least_object_um2=model.least_object_um2,
        )
        trainings.graph.add(job, (sample.sample, name), [sample], needs=[job.segmenter, translation.model])
        used.append(translation)
    return used


def plan_slides(trainings: Trainings, targets: tuple[str, ...]) -> list[Translation]:
    """A target's slide is translated to the source, and the source's to each target."""
    study, asked = trainings.study, trainings.study.whole_slides
    if "mds1" in study.tasks:
        plan_unlabelled(trainings, targets)
    samples = _samples(trainings, (study.source, *targets))
    if asked.segment and not samples:
        trainings.problems.append("whole_slides.segment has no slide. Add `samples: all`, or `stains`.")
    used = _segment(trainings, samples, asked.segment) if asked.segment else []
    methods = () if asked.segment and asked.methods is None else asked.methods
    for sample in samples:
        for other in targets if sample.stain == study.source else [study.source]:
            for translation in trainings.translations(sample.stain, other, only=methods, seeds=1):
                if _can_translate_any_slide(trainings, translation):
                    words = sample.sample, "to", other, translation.method
                    trainings.graph.add(
                        SlideJob(translation=translation), words, [sample], needs=[translation.model]
                    )
                    used.append(translation)
    return used
