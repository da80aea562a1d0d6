"""Planning the whole translated slides that a study asks for."""

from stainshift.plan.jobs import SlideJob, Translation
from stainshift.plan.trainings import Trainings


def plan_slides(trainings: Trainings, targets: tuple[str, ...]) -> list[Translation]:
    """Add the jobs that translate a target's slide to the source, and the source's to each target."""
    graph, study = trainings.graph, trainings.study
    used = []
    asked = study.whole_slides
    for name in asked.samples:
        sample = graph.samples.get(name)
        if sample is None or sample.stain not in (study.source, *targets):
            trainings.problems.append(
                f"whole_slides.samples names '{name}', which is no sample of the study."
            )
            continue
        for other in targets if sample.stain == study.source else [study.source]:
            for translation in trainings.translations(sample.stain, other, only=asked.methods, seeds=1):
                if translation.model and graph.training(translation.model).model.settings.kind != "images":
                    graph.add(
                        SlideJob(translation=translation),
                        (name, "to", other, translation.method),
                        [sample],
                        needs=[translation.model],
                    )
                    used.append(translation)
    return used
