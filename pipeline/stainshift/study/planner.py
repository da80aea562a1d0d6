"""From a study and its samples to the plan. Nothing here reads a slide, a date or the store."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice

from stainshift.study.base import Problem, digest, slug
from stainshift.study.config import UNTRANSLATED, Study
from stainshift.study.fingerprints import code_fingerprint
from stainshift.study.job_graph import JobGraph, shards
from stainshift.study.jobs import (
    GalleryJob,
    GenerateJob,
    LikelihoodJob,
    PatchSet,
    Result,
    ScoreJob,
    TrainJob,
    TranslateJob,
    Translation,
)
from stainshift.study.model_spec import ModelSpec
from stainshift.study.plan import Plan
from stainshift.study.samples import Sample
from stainshift.study.settings import (
    EXTRACTION_VERSION,
    AnyModel,
    MethodSettings,
    ObjectPatches,
    UniformPatches,
)
from stainshift.study.sheet import UNKNOWN_PATIENT, Split

SCORED: tuple[Split, ...] = ("val", "test", "adapt")
GALLERY_EXAMPLES = 3
# The steps whose outputs each result gathers.
GATHERED = {
    "collect_scores": ("score",),
    "collect_likelihoods": ("likelihood",),
    "collect_pictures": ("gallery", "generate", "tissue", "outlines"),
    "collect_models": ("train",),
}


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
        self.method_code: dict[str, str] = {}

    def plan(self) -> Plan:
        source = self.study.source
        stains = source, *self.targets
        unets = {stain: self._unets(stain) for stain in stains}
        pixelcnns = {stain: self._pixelcnn(stain) for stain in stains}
        directions = [(target, source) for target in self.targets]
        directions += [(source, target) for target in self.targets if unets[target] or pixelcnns[target]]
        translations = [self._translations(*direction) for direction in directions]
        baselines = [Translation(image_stain=s, model_stain=s, method=UNTRANSLATED) for s in stains]
        every = [*baselines, *(translation for group in translations for translation in group)]
        for translation in every:
            self._score(translation, unets[translation.model_stain])
        for stain, pixelcnn in pixelcnns.items():
            if pixelcnn:
                self._likelihoods(pixelcnn, [t for t in every if t.model_stain == stain])
                self.graph.add(GenerateJob(pixelcnn=pixelcnn), [stain], needs=[pixelcnn])
        for group in translations:
            self._gallery(group, unets[group[0].model_stain])
        if self.problems:
            raise Problem(*dict.fromkeys(self.problems))
        self._note_limits(stains)
        notes = tuple(dict.fromkeys(self.notes))
        return Plan(
            study=self.study,
            samples=self.samples,
            targets=self.targets,
            jobs=self.graph.jobs,
            results=self._results(notes),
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

    def _unets(self, stain: str) -> tuple[str, ...]:
        settings = self.study.unet
        if settings.stains is not None and stain not in settings.stains:
            return ()
        jobs = [self._train("unet", settings, (stain,), seed) for seed in range(1, settings.seeds + 1)]
        if not all(jobs):
            self._cannot_train(stain, "annotated objects in its train split", "U-Net", settings.stains)
        return tuple(job for job in jobs if job)

    def _pixelcnn(self, stain: str) -> str | None:
        settings = self.study.pixelcnn
        if settings.stains is not None and stain not in settings.stains:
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

    def _translations(self, image_stain: str, model_stain: str) -> list[Translation]:
        source = self.study.source
        target = model_stain if image_stain == source else image_stain
        plain = Translation(image_stain=image_stain, model_stain=model_stain, method=UNTRANSLATED)
        found = [plain]
        for method in self.study.methods_for(target):
            stains = method.settings.stains_for(source, target, model_stain)
            for seed in range(1, method.settings.seeds + 1):
                job = self._train(method.name, method.settings, stains, seed)
                if job is None:
                    self.notes.append(
                        f"{method.name} needs tissue of {' and '.join(stains)} in the train or adapt split, "
                        f"so it is left out for {image_stain} → {model_stain}."
                    )
                    continue
                self.method_code[job] = f"translation.{method.settings.kind}"
                made = {"method": method.name, "method_seed": seed, "model": job}
                found.append(plain.model_copy(update=made | {"destination": stains.index(model_stain)}))
        return found

    def _code(self, *translations: Translation) -> list[str]:
        return [self.method_code[t.model] for t in translations if t.model]

    @staticmethod
    def _words(t: Translation) -> list[str]:
        return [t.image_stain, "to", t.model_stain, t.method, *([f"seed{t.method_seed}"] if t.model else [])]

    def _score(self, translation: Translation, unets: tuple[str, ...]) -> None:
        if not unets:
            return
        for shard in shards(self.graph.select(translation.image_stain, *SCORED, labelled=True)):
            self.graph.add(
                ScoreJob(translation=translation, unets=unets),
                self._words(translation),
                shard,
                labelled=True,
                needs=[*unets, translation.model],
                code=self._code(translation),
            )

    def _held_out(self, stain: str) -> Split:
        """The split on which a stain is shown and gets its label-free scores."""
        splits: tuple[Split, ...] = ("test", "adapt", "val")
        return next((split for split in splits if self.graph.select(stain, split)), "train")

    def _patch_sets(self, translation: Translation) -> list[PatchSet]:
        evaluation, stain = self.study.evaluation, translation.image_stain
        request = UniformPatches(patch_px=evaluation.patch_px, count=evaluation.patches)
        own: tuple[Split, ...] = ("train", *SCORED)
        sets = []
        for split in own if stain == translation.model_stain else (self._held_out(stain),):
            shown = real = self.graph.patches(stain, (split,), request)
            if real and translation.model:
                job = TranslateJob(translation=translation, patches=real)
                needs, code = [translation.model, *real], self._code(translation)
                shown = (self.graph.add(job, self._words(translation), needs=needs, code=code),)
            if real:
                sets.append(PatchSet(translation=translation, real=real, shown=shown))
        return sets

    def _likelihoods(self, pixelcnn: str, translations: list[Translation]) -> None:
        for method in dict.fromkeys(t.method for t in translations):
            sets = tuple(s for t in translations if t.method == method for s in self._patch_sets(t))
            job = LikelihoodJob(pixelcnn=pixelcnn, sets=sets, tiles=self.study.evaluation.tiles)
            needs = [pixelcnn, *(name for s in sets for name in (*s.real, *s.shown, s.translation.model))]
            if sets:
                self.graph.add(job, [translations[0].model_stain, method], needs=needs)

    def _examples(self, stain: str) -> list[Sample]:
        samples = self.graph.select(stain, self._held_out(stain))
        worth_showing = [s for s in samples if s.objects] or [s for s in samples if s.tissue_fraction]
        return worth_showing[:GALLERY_EXAMPLES]

    def _gallery(self, translations: list[Translation], unets: tuple[str, ...]) -> None:
        shown = tuple(t for t in translations if t.method_seed in (None, 1))
        image_stain, model_stain = shown[0].image_stain, shown[0].model_stain
        pairs = zip(*(cycle(self._examples(stain)) for stain in (image_stain, model_stain)), strict=False)
        samples = [sample for pair in islice(pairs, GALLERY_EXAMPLES) for sample in pair]
        job = GalleryJob(translations=shown, unet=next(iter(unets), None), tile_px=self.study.unet.scored_px)
        needs = [job.unet, *(t.model for t in shown)]
        if samples:
            words = image_stain, "to", model_stain
            self.graph.add(job, words, samples, labelled=True, needs=needs, code=self._code(*shown))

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

    def _results(self, notes: tuple[str, ...]) -> dict[str, Result]:
        described = [
            s.model_dump(mode="json", exclude={"image", "annotation"}) for s in self.samples.values()
        ]
        contents = [sample.content(labelled=True) for sample in self.samples.values()]
        context = digest(self.study.model_dump(mode="json"), described, contents, notes)
        results = {}
        for step, gathered in GATHERED.items():
            inputs = tuple(name for name, job in self.graph.jobs.items() if job.step in gathered)
            results[step] = Result(
                key=digest(context, inputs, code_fingerprint(f"steps.{step}")), inputs=inputs
            )
        collected = [result.key for result in results.values()]
        for step in ("tables", "figures"):
            results[step] = Result(key=digest(collected, code_fingerprint(f"steps.{step}")))
        drawn = results["tables"].key, results["figures"].key
        results["page"] = Result(key=digest(drawn, code_fingerprint("steps.page")))
        return results
