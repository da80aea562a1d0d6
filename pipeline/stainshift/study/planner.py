"""From a study and its samples to the plan. Nothing here reads a slide, a date or the store."""

from collections.abc import Mapping, Sequence

from stainshift.study.base import Problem, digest, slug
from stainshift.study.config import UNTRANSLATED, Method, Study
from stainshift.study.evaluation import Evaluation
from stainshift.study.job_graph import JobGraph
from stainshift.study.jobs import TrainJob, Translation
from stainshift.study.model_spec import ModelSpec
from stainshift.study.plan import Plan
from stainshift.study.result_keys import result_keys
from stainshift.study.samples import Sample
from stainshift.study.settings import EXTRACTION_VERSION, AnyModel, MethodSettings, ObjectPatches
from stainshift.study.sheet import UNKNOWN_PATIENT, Split


def make_plan(study: Study, samples: Sequence[Sample], stored_names: Mapping[str, str]) -> Plan:
    """`stored_names` gives by key the names of models in the store, so renaming a stain retrains nothing."""
    return _Planner(study, samples, stored_names).plan()


class _Planner:
    def __init__(self, study: Study, samples: Sequence[Sample], stored_names: Mapping[str, str]) -> None:
        self.study = study
        self.samples = {sample.sample: sample for sample in sorted(samples, key=lambda s: s.sample)}
        self.names = dict(stored_names)
        others = sorted({sample.stain for sample in samples} - {study.source})
        self.targets = tuple(others if study.targets is None else study.targets)
        self.graph = JobGraph(study, self.samples.values())
        self.notes: list[str] = []
        self.problems: list[str] = []

    def plan(self) -> Plan:
        study, source = self.study, self.study.source
        stains = source, *self.targets
        unets = {stain: self._unets(stain) for stain in stains}
        pixelcnns = {stain: self._pixelcnn(stain) for stain in stains}
        both_ways = [t for t in self.targets if (unets[t] or pixelcnns[t]) and not study.is_intra_stain(t)]
        directions = [*((target, source) for target in self.targets), *((source, t) for t in both_ways)]
        baselines = [Translation(image_stain=s, model_stain=s, method=UNTRANSLATED) for s in stains]
        translations = [t for direction in directions for t in self._translations(*direction)]
        if self.problems:
            raise Problem(*dict.fromkeys(self.problems))
        Evaluation(self.graph, [*baselines, *translations], unets, pixelcnns).add_jobs()
        self._note_limits(stains)
        notes = tuple(dict.fromkeys(self.notes))
        return Plan(
            study=study,
            samples=self.samples,
            targets=self.targets,
            jobs=self.graph.jobs,
            results=result_keys(study, list(self.samples.values()), self.graph.jobs, notes),
            notes=notes,
        )

    def _train(self, label: str, settings: AnyModel, stains: tuple[str, ...], seed: int) -> str | None:
        """Plan a model, unless one of its stains has nothing to learn from."""
        graph, requests = self.graph, settings.patch_requests()
        training: tuple[Split, ...] = (
            ("train", "adapt") if isinstance(settings, MethodSettings) else ("train",)
        )
        train = tuple(graph.patches(stain, training, requests["train"]) for stain in stains)
        if not all(train):
            return None
        val = graph.patches(stains[0], ("val",), requests["val"]) if "val" in requests else ()
        if "val" in requests and not val:
            self.notes.append(
                f"{label} of {stains[0]} has no validation patches, so it keeps its last epoch."
            )

        labelled = isinstance(requests["train"], ObjectPatches)
        read = [graph.select(stain, *training, labelled=labelled) for stain in stains]
        read.append(graph.select(stains[0], "val", labelled=labelled) if val else [])
        contents = [[sample.content(labelled=labelled) for sample in samples] for samples in read]
        key = digest(settings.keyed(), seed, contents, graph.reading, EXTRACTION_VERSION)
        name = self.names.setdefault(key, slug(label, *stains, f"seed{seed}"))
        model = ModelSpec(name=name, key=key, settings=settings, seed=seed, stains=stains, mpp=self.study.mpp)
        inputs = tuple(job for jobs in (*train, val) for job in jobs)
        job = TrainJob(name=model.folder, inputs=inputs, model=model, method=label, train=train, val=val)
        return graph.jobs.setdefault(job.name, job).name

    def _gets_model(self, stain: str, asked_for: tuple[str, ...] | None) -> bool:
        return not self.study.is_intra_stain(stain) if asked_for is None else stain in asked_for

    def _unets(self, stain: str) -> tuple[str, ...]:
        settings = self.study.unet
        if not self._gets_model(stain, settings.stains):
            return ()
        jobs = [self._train("unet", settings, (stain,), seed) for seed in range(1, settings.seeds + 1)]
        if not all(jobs):
            self._cannot_train(stain, "annotated objects in its train split", "U-Net", settings.stains)
        return tuple(job for job in jobs if job)

    def _pixelcnn(self, stain: str) -> str | None:
        settings = self.study.pixelcnn
        if not self._gets_model(stain, settings.stains):
            return None
        job = self._train("pixelcnn", settings, (stain,), 1)
        if job is None:
            self._cannot_train(stain, "tissue in its train split", "PixelCNN++", settings.stains)
        return job

    def _cannot_train(self, stain: str, lacking: str, model: str, asked_for: tuple[str, ...] | None) -> None:
        if asked_for is None:
            self.notes.append(f"{stain} has no {lacking}, so it gets no {model}.")
        else:
            self.problems.append(f"{stain} has no {lacking}. Remove it from the {model}'s `stains`.")

    def _epochs(self, target: str, method: Method) -> list[int | None]:
        """The snapshots to follow, then None for the finished model."""
        asked = self.study.stability
        followed = target in asked.targets and (asked.methods is None or method.name in asked.methods)
        return [*(method.settings.snapshots() if followed else ()), None]

    def _translations(self, image_stain: str, model_stain: str) -> list[Translation]:
        source = self.study.source
        target = model_stain if image_stain == source else image_stain
        plain = Translation(image_stain=image_stain, model_stain=model_stain, method=UNTRANSLATED)
        found = [plain]
        for method in self.study.methods_for(target):
            settings = method.settings
            stains = settings.stains_for(source, target, model_stain)
            options = settings.model_dump(include=settings.at_test_time)
            shared = {"method": method.name, "destination": stains.index(model_stain), "options": options}
            for seed in range(1, settings.seeds + 1):
                job = self._train(method.name, settings, stains, seed)
                if job is None:
                    self.notes.append(
                        f"{method.name} needs tissue of {' and '.join(stains)} in the train or adapt split, "
                        f"so it is left out for {image_stain} → {model_stain}."
                    )
                    continue
                for epoch in self._epochs(target, method):
                    found.append(
                        plain.model_copy(update=shared | {"method_seed": seed, "model": job, "epoch": epoch})
                    )
        return found

    def _note_limits(self, stains: tuple[str, ...]) -> None:
        for stain in stains:
            if not self.graph.select(stain, "test", "adapt", labelled=True):
                self.notes.append(f"{stain} has no test annotations, so it gets no test F1.")
        samples = self.samples.values()
        if any(sample.annotation for sample in samples) and not self.study.region_classes:
            self.notes.append("Annotations are taken as complete: unmarked tissue counts as background.")
        if any(sample.patient == UNKNOWN_PATIENT for sample in samples):
            self.notes.append("Some patients are unknown, so leakage between the splits is unchecked.")
        if self.study.allow_patient_overlap:
            self.notes.append("Patients may be in several splits, so test scores may be too high.")
