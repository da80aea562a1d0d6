"""Planning the tasks whose models learn from normalised images (Zhao et al., Tables II and III).

The labelled images of all stains are translated to the source and pooled, so each may be another centre.
"""

from collections.abc import Iterator
from statistics import median

from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import Split
from stainshift.config.model_recipes import OF_TASK
from stainshift.config.patches import AnnotatedPatches
from stainshift.config.study import Method
from stainshift.config.tasks import ClassifierSettings, SegmentationSettings
from stainshift.core.hashing import digest
from stainshift.plan.experiments.mds1 import SCORED, add_scores, translated
from stainshift.plan.experiments.quality_checks import add_gallery
from stainshift.plan.jobs import ClassifyJob, GalleryJob, Translation
from stainshift.plan.shares import shares
from stainshift.plan.trainings import Trainings, untranslated

MAX_CLASSES = 255
MAX_CLASSIFIED_PX = 1024
GALLERY_TILE_PX = 64
Normalisation = dict[str, Translation]
"""What one seed of one method does to each stain."""


class _Task:
    """The trainings and galleries of one task, for every method and seed."""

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
        """Return, for each stain in the split, its images' hash, its name and the jobs that cut them."""
        request = self.requests[split]
        images = {stain: self.graph.givers(stain, (split,), request) for stain in self.stains}
        found = sorted((digest([*map(self._content, some)]), stain) for stain, some in images.items() if some)
        requests = [request] * len(found)
        if isinstance(request, AnnotatedPatches):
            areas = [sum(sample.area_um2 for sample in images[stain]) for _, stain in found]
            requests = [request.model_copy(update={"annotated": n}) for n in shares(request.annotated, areas)]
        return [
            (content, stain, self.graph.patches(stain, (split,), share))
            for (content, stain), share in zip(found, requests, strict=True)
        ]

    def _normalising(self, method: Method, stain: str, seed: int) -> Translation | None:
        """Return how the method takes this stain to the source, or None if it does not.

        A method that translates between two stains leaves the source's own images as they are.
        """
        original = method.teacher or method
        if original.borrowed:
            model_stains = original.borrowed.model.stains
        else:
            model_stains = original.settings.stains_for(stain, "", stain)
        if stain == self.source and len(model_stains) > 1 and stain in model_stains:
            return Translation(image_stain=stain, model_stain=stain, method=method.name, method_seed=seed)
        if stain != self.source and method not in self.trainings.study.methods_for(stain):
            return None
        return self.trainings.translation(method, stain, self.source, seed, any_colours=True)

    def _normalisations(self) -> Iterator[tuple[Normalisation, range]]:
        """Yield each normalisation, with the seeds of the models that learn from it."""
        seeds = range(1, self.settings.seeds + 1)
        yield {stain: untranslated(stain, self.source) for stain in self.stains}, seeds
        for method in self.trainings.study.all_methods:
            for seed in seeds[: method.settings.seeds]:
                found: Normalisation = {}
                for stain in self.stains:
                    if translation := self._normalising(method, stain, seed):
                        found[stain] = translation
                uses_a_model = any(translation.model for translation in found.values())
                if len(found) == len(self.stains) and uses_a_model:
                    yield found, seeds[seed - 1 :: method.settings.seeds]
                else:
                    self.trainings.notes.append(
                        f"{method.name} does not translate all labelled images, so it is left out of the "
                        f"{self.settings.kind} task."
                    )

    def _normalised_patches(self, normalisation: Normalisation, split: Split) -> tuple[str, ...]:
        """Return the jobs that give the split's patches of all stains, normalised."""
        names = []
        for _, stain, cutting_jobs in self.images[split]:
            for job in cutting_jobs:
                names.append(translated(self.graph, normalisation[stain], (job,)).shown[0])
        return tuple(names)

    def train(self) -> Iterator[tuple[Normalisation, tuple[str, ...]]]:
        """Add the trainings. Yield each normalisation with the models that learn from it."""
        for normalisation, seeds in self._normalisations():
            train = self._normalised_patches(normalisation, "train")
            val = self._normalised_patches(normalisation, "val")
            read = [
                [
                    (content, self.trainings.decided_by(normalisation[stain], (split,)))
                    for content, stain, _ in images
                ]
                for split, images in self.images.items()
            ]
            method = normalisation[self.stains[0]].method
            models = (
                self.trainings.add(
                    method, self.settings, (self.source,), seed, read=read, train=(train,), val=val
                )
                for seed in seeds
            )
            yield normalisation, tuple(models)

    def show(self, trained: list[tuple[Normalisation, tuple[str, ...]]]) -> list[Translation]:
        """Add a gallery of the first seeds for each stain, and return all translations."""
        first = [
            (normalisation, models[0])
            for normalisation, models in trained
            if normalisation[self.stains[0]].method_seed in (None, 1)
        ]
        segments = self.settings if isinstance(self.settings, SegmentationSettings) else None
        for stain in self.stains:
            job = GalleryJob(
                task=self.settings.kind,
                translations=tuple(normalisation[stain] for normalisation, _ in first),
                segmenters=tuple(model if segments else None for _, model in first),
                tile_px=segments.scored_px if segments else GALLERY_TILE_PX,
            )
            add_gallery(self.graph, job)
        return [translation for normalisation, _ in trained for translation in normalisation.values()]


def plan_segmentation(trainings: Trainings, targets: tuple[str, ...]) -> list[Translation]:
    graph, stains = trainings.graph, (trainings.study.source, *targets)
    learnt = [sample for stain in stains for sample in graph.select(stain, "train", labelled=True)]
    if not any(sample.objects for sample in learnt):
        trainings.problems.append("The task `segmentation` needs annotated objects in the train split.")
        return []
    task = _Task(trainings, trainings.study.segmentation, stains)
    trained = list(task.train())
    for normalisation, unets in trained:
        for translation in normalisation.values():
            add_scores(graph, translation, unets, OF_TASK, learnt)
    return task.show(trained)


def _classifier(trainings: Trainings, labelled: list[Sample]) -> ClassifierSettings | None:
    """Return the settings with their classes and size, or None after noting what is wrong."""
    settings = trainings.study.classification
    learnt = [sample for sample in labelled if sample.split == "train"]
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
        side_px = round(
            median(min(sample.width, sample.height) * sample.mpp / trainings.study.mpp for sample in learnt)
        )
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
    settings = _classifier(
        trainings, [sample for sample in graph.samples.values() if sample.label and sample.stain in stains]
    )
    if settings is None:
        return []
    task = _Task(trainings, settings, stains)
    trained = list(task.train())
    for normalisation, classifiers in trained:
        for stain, translation in normalisation.items():
            for split in SCORED:
                for cutting_job in graph.patches(stain, (split,), task.requests["val"]):
                    patches = translated(graph, translation, (cutting_job,))
                    job = ClassifyJob(patches=patches, classifiers=classifiers)
                    graph.add(job, (stain, translation.method), needs=[*classifiers, *patches.shown])
    return task.show(trained)
