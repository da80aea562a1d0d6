"""Collecting jobs under their keys, and planning those that read slides."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from stainshift.cohort.samples import Sample
from stainshift.cohort.sheet import Split
from stainshift.config.outside import ImagesSettings
from stainshift.config.patches import (
    AnnotatedPatches,
    ClassPatches,
    ObjectPatches,
    PatchRequest,
    PlacedPatches,
)
from stainshift.config.study import Study
from stainshift.core.code_keys import code_key
from stainshift.core.hashing import digest, slug
from stainshift.plan.jobs import FitJob, Job, OutlinesJob, PatchesJob, TissueJob, TrainJob, Translation
from stainshift.plan.shares import class_shares, patch_counts, patches_per_class

SHARD_PX = 250_000_000
"""Small images share a job up to this many pixels: starting a job costs more than scoring a field."""


def shards(samples: Sequence[Sample]) -> list[list[Sample]]:
    groups: list[list[Sample]] = []
    room = 0
    for sample in samples:
        room -= sample.width * sample.height
        if room < 0:
            groups.append([])
            room = SHARD_PX - sample.width * sample.height
        groups[-1].append(sample)
    return groups


def _in_order(samples: Iterable[Sample], *, labelled: bool) -> list[Sample]:
    """All or the `labelled` ones, in an order that depends on their content alone."""
    chosen = [sample for sample in samples if sample.annotation or not labelled]
    return sorted(chosen, key=lambda sample: (sample.content(labelled=labelled), sample.sample))


def needs_outlines(request: PatchRequest) -> bool:
    placed = isinstance(request, PlacedPatches) and request.on in ("objects", "background")
    return placed or isinstance(request, ObjectPatches | AnnotatedPatches)


class JobGraph:
    def __init__(self, study: Study, samples: Iterable[Sample], fold: int | None = None) -> None:
        """With a `fold`, the samples have the splits of that fold."""
        self.study, self.fold = study, fold
        self.jobs: dict[str, Job] = {}
        self.reading: dict[str, Any] = {"mpp": study.mpp, **study.tissue.keyed()}
        self._groups: dict[tuple[str, Split], list[Sample]] = defaultdict(list)
        self._selected: dict[object, list[Sample]] = {}
        self._tissue_jobs: dict[str, str] = {}
        self._outlines_jobs: dict[str, str] = {}
        self._patch_jobs: dict[object, tuple[str, ...]] = {}
        self._fit_jobs: dict[str, str] = {}
        self.given: set[tuple[str, str, str]] = set()
        """The method, destination stain and sample of each translated image that a job has to be given."""
        self.samples = {sample.sample: sample for sample in samples}
        for sample in self.samples.values():
            self._groups[sample.stain, sample.split].append(sample)
        in_any_fold = defaultdict(list)
        for sample in self.samples.values():
            in_any_fold[sample.stain, sample.group].append(sample)
        for words, group in sorted(in_any_fold.items()):
            for shard in shards(_in_order(group, labelled=False)):
                name = self.add(TissueJob(), words, shard)
                self._tissue_jobs |= dict.fromkeys((sample.sample for sample in shard), name)
            for shard in shards(_in_order(group, labelled=True)):
                name = self.add(OutlinesJob(), words, shard, labelled=True)
                self._outlines_jobs |= dict.fromkeys((sample.sample for sample in shard), name)

    @property
    def is_first_fold(self) -> bool:
        """Pictures, likelihoods, rankings and whole slides are made once."""
        return self.fold in (None, 1)

    def training(self, name: str) -> TrainJob:
        job = self.jobs[name]
        assert isinstance(job, TrainJob)
        return job

    def has(self, stain: str, split: Split) -> bool:
        return (stain, split) in self._groups

    def select(self, stain: str, *splits: Split, labelled: bool = False) -> list[Sample]:
        if (key := (stain, splits, labelled)) not in self._selected:
            found = (sample for split in splits for sample in self._groups.get((stain, split), ()))
            self._selected[key] = _in_order(found, labelled=labelled)
        return list(self._selected[key])

    def with_typical_objects(self, stain: str) -> list[Sample]:
        """The stain's training images, else those of all stains. A model from outside may have neither."""
        learnt = self.select(stain, "train", labelled=True)
        if any(sample.objects for sample in learnt):
            return learnt
        annotated = [sample for sample in self.samples.values() if sample.annotation]
        return [sample for sample in annotated if sample.split == "train" and sample.objects] or annotated

    def _model_code(self, inputs: list[str]) -> list[str]:
        trainings = (job for name in inputs if isinstance(job := self.jobs[name], TrainJob))
        return [module for job in trainings for module in job.model.settings.code_modules()]

    def add(
        self,
        job: Job,
        words: Sequence[str],
        samples: Sequence[Sample] = (),
        *,
        labelled: bool = False,
        needs: Iterable[str | None] = (),
        code: Iterable[str] = (),
        files: Sequence[object] = (),
    ) -> str:
        """Name a job by all that decides its output, and return that name.

        `needs` are the jobs whose outputs it reads; those for the samples' tissue masks and outlines are
        added here. `code` names the modules that its step imports only at run time, besides its models'.
        `files` is the content of any others that it reads.
        """
        inputs = [name for name in needs if name]
        if not isinstance(job, TissueJob | OutlinesJob | FitJob):  # All folds share those.
            job = job.model_copy(update={"fold": self.fold})
        prepared = []
        if not isinstance(job, TissueJob | OutlinesJob):
            prepared += [self._tissue_jobs[sample.sample] for sample in samples]
            prepared += [self._outlines_jobs[s.sample] for s in samples if labelled and s.annotation]
        # Those jobs also hold other samples, so the key takes their code and not their names.
        preparing = {self.jobs[name].step_module for name in set(prepared)}
        key = digest(
            job.model_dump(mode="json"),
            inputs,
            [sample.content(labelled=labelled) for sample in samples],
            self.reading,
            files,
            code_key(job.step_module, *sorted({*code, *preparing, *self._model_code(inputs)})),
        )
        name = f"{slug(*words)}-{key}"
        names = tuple(sample.sample for sample in samples)
        filled = job.model_copy(
            update={"name": name, "inputs": tuple(dict.fromkeys(inputs + prepared)), "samples": names}
        )
        self.jobs.setdefault(name, filled)
        return name

    def add_translating(
        self,
        job: Job,
        translations: Sequence[Translation],
        samples: Sequence[Sample] = (),
        *,
        patches: Iterable[str] = (),
        needs: Iterable[str | None] = (),
        labelled: bool = True,
    ) -> str:
        """Add a job that applies translations to its samples, or to the output of `patches` jobs."""
        patches = list(patches)
        methods = [self.training(t.model).model.settings for t in translations if t.model]
        needs = [*needs, *patches, *(t.model for t in translations)]
        names = [*(s.sample for s in samples), *(n for cut in patches for n in self.jobs[cut].samples)]
        if any(getattr(settings, "fitted_per_slide", False) for settings in methods):
            needs += map(self._fit_job, dict.fromkeys(self._tissue_jobs[name] for name in names))
        last = translations[-1]
        words = [last.image_stain, "to", last.model_stain]
        if len({t.method for t in translations}) == 1:
            run = ("seed", last.method_seed), ("epoch", last.epoch)
            words += [last.method, *(f"{name}{value}" for name, value in run if value)]
        files = [content for t in translations for content in self.given_files(t, names)]
        return self.add(job, words, samples, labelled=labelled, needs=dict.fromkeys(needs), files=files)

    def given_files(self, t: Translation, names: Iterable[str]) -> list[object]:
        """The content of the files that a translation reads for these samples, if it is of given images."""
        if t.model is None or not isinstance(self.training(t.model).model.settings, ImagesSettings):
            return []
        samples = [self.samples[name] for name in names if self.samples[name].stain == t.image_stain]
        self.given |= {(t.method, t.model_stain, sample.sample) for sample in samples}
        return [sample.given_content(t.method, t.model_stain) for sample in samples]

    def _fit_job(self, tissue_job: str) -> str:
        if tissue_job not in self._fit_jobs:
            fitted = [
                method.settings for method in self.study.all_methods if method.settings.fitted_per_slide
            ]
            kinds = tuple(sorted({settings.kind for settings in fitted}))
            code = [module for settings in fitted for module in settings.code_modules()]
            shard = [self.samples[name] for name in self.jobs[tissue_job].samples]
            words = shard[0].stain, shard[0].group
            self._fit_jobs[tissue_job] = self.add(FitJob(kinds=kinds), words, shard, code=code)
        return self._fit_jobs[tissue_job]

    def givers(self, stain: str, splits: tuple[Split, ...], request: PatchRequest) -> list[Sample]:
        """The images from which such patches can be cut."""
        samples = self.select(stain, *splits, labelled=needs_outlines(request))
        return (
            [s for s in samples if s.label in request.classes]
            if isinstance(request, ClassPatches)
            else samples
        )

    def patches(
        self, stain: str, splits: tuple[Split, ...], request: PatchRequest, only: str | None = None
    ) -> tuple[str, ...]:
        """The jobs that cut these patches, or those of `only` one sample; none if there are none to cut."""
        key = stain, splits, request, only
        if key not in self._patch_jobs:
            samples = [s for s in self.givers(stain, splits, request) if only in (None, s.sample)]
            self._patch_jobs[key] = tuple(self._cut(samples, request, (stain, splits[0])))
        return self._patch_jobs[key]

    def _cut(self, samples: list[Sample], request: PatchRequest, words: tuple[str, ...]) -> Iterable[str]:
        kind, counts = patch_counts(samples, request)
        count_of = {sample.sample: count for sample, count in zip(samples, counts, strict=True)}
        all_objects = isinstance(request, ObjectPatches)
        giving = [sample for sample in samples if count_of[sample.sample] or (all_objects and sample.objects)]
        fairly = (
            class_shares(patches_per_class(samples), samples)
            if all_objects and self.study.unet.class_names
            else []
        )
        on_classes = dict(zip((sample.sample for sample in samples), fairly, strict=False))
        for shard in shards(giving):
            job = PatchesJob(
                request=request,
                counts=tuple(count_of[sample.sample] for sample in shard),
                labels=tuple(sample.label or "" for sample in shard if isinstance(request, ClassPatches)),
                on_classes=tuple(on_classes[sample.sample] for sample in shard if on_classes),
            )
            yield self.add(
                job, (*words, kind, str(request.patch_px)), shard, labelled=needs_outlines(request)
            )
