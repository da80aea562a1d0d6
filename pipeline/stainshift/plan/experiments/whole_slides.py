"""Planning the whole translated slides that a study asks for."""

from stainshift.plan.jobs import SlideJob, Translation
from stainshift.plan.trainings import Trainings


def plan_slides(trainings: Trainings, targets: tuple[str, ...]) -> list[Translation]:
    """A target's slide is translated to the source, and the source's to each target."""
    graph, study, used = trainings.graph, trainings.study, []
    asked = study.whole_slides
    for name in asked.samples:
        sample = graph.samples.get(name)
        if sample is None or sample.stain not in (study.source, *targets):
            trainings.problems.append(
                f"whole_slides.samples names '{name}', which is no sample of the study."
            )
            continue
        for other in targets if sample.stain == study.source else [study.source]:
            for t in trainings.translations(sample.stain, other, only=asked.methods, seeds=1):
                if t.model:
                    graph.add(
                        SlideJob(translation=t), (name, "to", other, t.method), [sample], needs=[t.model]
                    )
                    used.append(t)
    return used
