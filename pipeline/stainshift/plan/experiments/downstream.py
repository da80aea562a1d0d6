"""Planning the tasks whose models learn from normalised images (second paper, Tables II and III).

The labelled images of all stains are translated to the source and pooled, so each may be another centre.
"""

from collections.abc import Iterator
from statistics import median

from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import Split
from stainshift.config.patches import AnnotatedPatches
from stainshift.config.study import Method
from stainshift.config.tasks import ClassifierSettings, SegmentationSettings
from stainshift.core.hashing import digest
from stainshift.plan.experiments.mds1 import SCORED, add_scores, least_object_um2, translated
from stainshift.plan.experiments.quality_checks import add_gallery
from stainshift.plan.graph import shares
from stainshift.plan.jobs import ClassifyJob, GalleryJob, ScoreJob, Translation
from stainshift.plan.trainings import Trainings, untranslated

MAX_CLASSES = 255
MAX_CLASSIFIED_PX = 1024
GALLERY_TILE_PX = 64
Normalisation = dict[str, Translation]
"""What one seed of one method does to each stain."""


class _Task:
    def __init__(
        self,
        trainings: Trainings,
        settings: SegmentationSettings | ClassifierSettings,
        stains: tuple[str, ...],
    ) -> None:
        self.trainings, self.graph, self.settings = trainings, trainings.graph, settings
        self.source = trainings.study.source
        self.requests = settings.patch_requests()
        splits: tuple[Split, ...] = ("train", *SCORED)
        self.stains = [stain for stain in stains if self.graph.givers(stain, splits, self.requests["train"])]
        self.images = {split: self._images(split) for split in splits[:2]}

    def _content(self, sample: Sample) -> object:
        if isinstance(self.settings, ClassifierSettings):
            return sample.content(labelled=False), sample.label
        return sample.content(labelled=True)

    def _images(self, split: Split) -> list[tuple[str, str, tuple[str, ...]]]:
        """For each stain that has any: a hash of its images, its name, and the jobs that cut them."""
        request = self.requests[split]
        images = {stain: self.graph.givers(stain, (split,), request) for stain in self.stains}
        found = sorted((digest([*map(self._content, own)]), stain) for stain, own in images.items() if own)
        requests = [request] * len(found)
        if isinstance(request, AnnotatedPatches):
            areas = [sum(sample.area_um2 for sample in images[stain]) for _, stain in found]
            requests = [request.model_copy(update={"annotated": n}) for n in shares(request.annotated, areas)]
        return [
            (content, stain, self.graph.patches(stain, (split,), own))
            for (content, stain), own in zip(found, requests, strict=True)
        ]

    def _normalising(self, method: Method, stain: str, seed: int) -> Translation | None:
        """A method that translates between two stains leaves the source's own images as they are."""
        first = method.teacher or method
        knows = first.borrowed.model.stains if first.borrowed else first.settings.stains_for(stain, "", stain)
        if stain == self.source and len(knows) > 1 and stain in knows:
            return Translation(image_stain=stain, model_stain=stain, method=method.name, method_seed=seed)
        if stain != self.source and method not in self.trainings.study.methods_for(stain):
            return None
        return self.trainings.translation(method, stain, self.source, seed, any_colours=True)

    def _normalisations(self) -> Iterator[tuple[Normalisation, range]]:
        """Each with the seeds of the models that learn from it."""
        seeds = range(1, self.settings.seeds + 1)
        yield {stain: untranslated(stain, self.source) for stain in self.stains}, seeds
        for method in self.trainings.study.all_methods:
            for seed in seeds[: method.settings.seeds]:
                found = {stain: t for stain in self.stains if (t := self._normalising(method, stain, seed))}
                if len(found) == len(self.stains) and any(t.model for t in found.values()):
                    yield found, seeds[seed - 1 :: method.settings.seeds]
                else:
                    self.trainings.notes.append(
                        f"{method.name} does not translate all labelled images, so it is left out of the "
                        f"{self.settings.kind} task."
                    )

    def train(self) -> Iterator[tuple[Normalisation, tuple[str, ...]]]:
        """Each normalisation with the models that learn from it."""
        for ways, seeds in self._normalisations():
            train, val = (
                tuple(
                    translated(self.graph, ways[stain], (job,)).shown[0]
                    for _, stain, jobs in cut
                    for job in jobs
                )
                for cut in self.images.values()
            )
            read = [
                [(own, self.trainings.decided_by(ways[stain])) for own, stain, _ in cut]
                for cut in self.images.values()
            ]
            method = ways[self.stains[0]].method
            models = (
                self.trainings.add(
                    method, self.settings, (self.source,), seed, read=read, train=(train,), val=val
                )
                for seed in seeds
            )
            yield ways, tuple(models)

    def show(self, trained: list[tuple[Normalisation, tuple[str, ...]]]) -> list[Translation]:
        """Add a gallery of the first seeds for each stain, and return all translations."""
        first = [
            (ways, models[0]) for ways, models in trained if ways[self.stains[0]].method_seed in (None, 1)
        ]
        segments = self.settings if isinstance(self.settings, SegmentationSettings) else None
        for stain in self.stains:
            job = GalleryJob(
                task=self.settings.kind,
                translations=tuple(ways[stain] for ways, _ in first),
                segmenters=tuple(model if segments else None for _, model in first),
                tile_px=segments.scored_px if segments else GALLERY_TILE_PX,
            )
            add_gallery(self.graph, job)
        return [t for ways, _ in trained for t in ways.values()]


def plan_segmentation(trainings: Trainings, targets: tuple[str, ...]) -> list[Translation]:
    graph, stains = trainings.graph, (trainings.study.source, *targets)
    learnt = [sample for stain in stains for sample in graph.select(stain, "train", labelled=True)]
    if not any(sample.objects for sample in learnt):
        trainings.problems.append("The task `segmentation` needs annotated objects in the train split.")
        return []
    task = _Task(trainings, trainings.study.segmentation, stains)
    trained, least = list(task.train()), least_object_um2(learnt)
    for ways, unets in trained:
        for t in ways.values():
            add_scores(
                graph,
                ScoreJob(translation=t, segmenters=unets, least_object_um2=least, recipe="segmentation"),
            )
    return task.show(trained)


def _classifier(trainings: Trainings, labelled: list[Sample]) -> ClassifierSettings | None:
    """The settings with their classes and size, or None after noting what is wrong."""
    settings, learnt = trainings.study.classification, [s for s in labelled if s.split == "train"]
    found = {sample.label for sample in learnt if sample.label}
    labels = sorted(set(settings.labels or found))
    problems = trainings.problems
    if not 2 <= len(labels) <= MAX_CLASSES:
        problems.append(
            f"The task `classification` needs 2 to {MAX_CLASSES} classes in the label column of the train "
            f"split, and there are {len(labels)}."
        )
    elif absent := set(settings.labels or (sample.label for sample in labelled)) - found:
        problems.append(
            f"No training image has the label '{min(map(str, absent))}'. Correct it, or list the classes to "
            "use under classification.labels."
        )
    else:
        side_px = round(median(min(s.width, s.height) * s.mpp / trainings.study.mpp for s in learnt))
        if settings.patch_px or 16 <= side_px <= MAX_CLASSIFIED_PX:
            return settings.model_copy(
                update={"labels": tuple(labels), "patch_px": settings.patch_px or side_px}
            )
        problems.append(
            f"The labelled images have sides of {side_px} px at this mpp, and the classifier takes "
            f"16 to {MAX_CLASSIFIED_PX}. Change mpp, or set classification.patch_px."
        )
    return None


def plan_classification(trainings: Trainings, targets: tuple[str, ...]) -> list[Translation]:
    graph, stains = trainings.graph, (trainings.study.source, *targets)
    settings = _classifier(trainings, [s for s in graph.samples.values() if s.label and s.stain in stains])
    if settings is None:
        return []
    task = _Task(trainings, settings, stains)
    trained = list(task.train())
    for ways, classifiers in trained:
        for stain, t in ways.items():
            for cut in (
                job for split in SCORED for job in graph.patches(stain, (split,), task.requests["val"])
            ):
                patches = translated(graph, t, (cut,))
                job = ClassifyJob(patches=patches, classifiers=classifiers)
                graph.add(job, (stain, t.method), needs=[*classifiers, *patches.shown])
    return task.show(trained)
