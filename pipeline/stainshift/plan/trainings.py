"""Planning the models that a study trains or borrows, and the translations that they give."""

import math
import re
from collections.abc import Collection, Mapping

from stainshift.cohort.sheet import Split
from stainshift.config.method import MethodSettings
from stainshift.config.methods.classical import LUMENS_VERSION, ClassicalSettings
from stainshift.config.model_spec import ModelSpec
from stainshift.config.models import ModelSettings, SegmenterSettings
from stainshift.config.outside import ImagesSettings, OnnxSettings, OutsideMethod
from stainshift.config.patches import COARSER_NOTED, COARSER_REFUSED, EXTRACTION_VERSION
from stainshift.config.plugins import is_plugin, source_key
from stainshift.config.segmenter import POOLED, NamedSegmenterSettings
from stainshift.config.study import UNTRANSLATED, Borrowed, Method
from stainshift.core.hashing import digest, slug
from stainshift.plan.class_name import class_name
from stainshift.plan.graph import JobGraph, needs_outlines
from stainshift.plan.jobs import TrainJob, TranslateJob, Translation
from stainshift.plan.object_sizes import least_object_um2


def untranslated(image_stain: str, model_stain: str) -> Translation:
    return Translation(image_stain=image_stain, model_stain=model_stain, method=UNTRANSLATED)


class Trainings:
    def __init__(
        self, graph: JobGraph, stored_names: Mapping[str, str], linked: Collection[str], names: dict[str, str]
    ) -> None:
        """`names` gathers the name of each key, for all folds."""
        self.graph, self.study = graph, graph.study
        self.stored_names, self.linked = stored_names, linked
        self.names = names
        self._class_name = class_name(graph)
        self.notes: list[str] = []
        self.problems: list[str] = []

    def add(
        self,
        label: str,
        settings: ModelSettings,
        stains: tuple[str, ...],
        seed: int,
        *,
        read: object,
        train: tuple[tuple[str, ...], ...],
        val: tuple[str, ...],
        words: tuple[str, ...] = (),
        start: str | None = None,
        named_by_kind: bool = True,
        mpp: float | None = None,
    ) -> str:
        """`read` is the content of all that `train` and `val` hand to the model. `words` join its name."""
        if "val" in settings.patch_requests() and not val:
            self.notes.append(
                f"{label} of {stains[0]} has no validation patches, so it keeps its last epoch."
            )
        if is_plugin(settings):
            read = read, source_key(settings)
        key = digest(settings.keyed(), seed, read, self.graph.reading, EXTRACTION_VERSION)
        fold = [f"fold{self.graph.fold}"] if self.graph.fold else []
        with_kind = named_by_kind and not isinstance(settings, MethodSettings)
        kind = dict.fromkeys([settings.family, label] if with_kind else [label])
        learnt = (POOLED,) if isinstance(settings, NamedSegmenterSettings) and settings.pooled else stains
        name = self._name(key, slug(*kind), slug(*learnt, *words, *fold, f"seed{seed}"))
        model = self._spec(name, key, settings, seed, stains, mpp or self.study.mpp)
        inputs = tuple(job for jobs in (*train, val) for job in jobs) + ((start,) if start else ())
        job = TrainJob(
            name=model.folder,
            inputs=tuple(dict.fromkeys(inputs)),
            model=model,
            method=label,
            train=train,
            val=val,
            start=start,
            fold=self.graph.fold,
        )
        return self.graph.jobs.setdefault(job.name, job).name

    def _spec(
        self, name: str, key: str, settings: ModelSettings, seed: int, stains: tuple[str, ...], mpp: float
    ) -> ModelSpec:
        segments = isinstance(settings, SegmenterSettings)
        specks = least_object_um2(self.graph.with_typical_objects(stains[0])) if segments else ()
        return ModelSpec(
            name=name,
            key=key,
            settings=settings,
            seed=seed,
            stains=stains,
            mpp=mpp,
            least_object_um2=specks,
            class_name=self._class_name if segments and not self.study.unet.class_names else None,
        )

    def _name(self, key: str, start: str, end: str) -> str:
        """Return the stored name, unless it is of our form and its `end` has other stains."""
        stored = self.stored_names.get(key, "")
        mislabelled = re.search(r"-seed\d+$", stored) and not stored.endswith(f"-{end}")
        keeps = stored and (key in self.linked or not mislabelled)
        return self.names.setdefault(key, stored if keeps else f"{start}-{end}")

    def decided_by(self, t: Translation, splits: tuple[Split, ...] = ("train",)) -> object:
        """Return what the key of a model holds of a translation of these splits that it learns from."""
        if t.model is None:
            return None
        parent = self.graph.training(t.model)
        if isinstance(parent.model.settings, ImagesSettings):
            return [
                s.given_content(t.method, t.model_stain) for s in self.graph.select(t.image_stain, *splits)
            ]
        fields = type(parent.model.settings).model_fields
        options = {k: v for k, v in t.options.items() if v != fields[k].default}
        if isinstance(parent.model.settings, ClassicalSettings) and any(
            sample.has_empty_space for sample in self.graph.select(t.image_stain, *splits)
        ):
            options["lumens"] = LUMENS_VERSION
        return parent.model.key, t.destination, options

    def of_stains(
        self, label: str, settings: ModelSettings, stains: tuple[str, ...], seed: int
    ) -> str | None:
        """Plan a model of real images, unless one of its stains has nothing to learn from."""
        graph, requests = self.graph, settings.patch_requests()
        splits: tuple[Split, ...] = ("train", "adapt") if isinstance(settings, MethodSettings) else ("train",)
        only = self._reference(settings, stains[0])
        train = tuple(graph.patches(stain, splits, requests["train"], only) for stain in stains)
        if not all(train):
            return None
        val = graph.patches(stains[0], ("val",), requests["val"]) if "val" in requests else ()
        labelled = needs_outlines(requests["train"])
        read = [graph.select(stain, *splits, labelled=labelled) for stain in stains]
        read.append(graph.select(stains[0], "val", labelled=labelled) if val else [])
        contents = [
            [s.content(labelled=labelled) for s in group if only in (None, s.sample)] for group in read
        ]
        return self.add(label, settings, stains, seed, read=contents, train=train, val=val)

    def translated_patches(self, t: Translation, real: tuple[str, ...]) -> tuple[str, ...]:
        """Return the jobs that translate those patches without seams for a model to learn from, in order."""
        jobs = (TranslateJob(translation=t, patches=(cut,), seamless=True) for cut in real)
        return tuple(self.graph.add_translating(job, [t], patches=job.patches) for job in jobs)

    def _taught(
        self, method: Method, teacher: Method, image_stain: str, model_stain: str, seed: int
    ) -> str | None:
        taught = self.translation(teacher, image_stain, model_stain, teacher.settings.seed_for(seed))
        splits: tuple[Split, ...] = ("train", "adapt")
        real = self.graph.patches(image_stain, splits, method.settings.patch_requests()["train"])
        if not (taught and real):
            return None
        images = [sample.content(labelled=False) for sample in self.graph.select(image_stain, *splits)]
        read, train = (images, self.decided_by(taught, splits)), (real, self.translated_patches(taught, real))
        words = "from", image_stain
        return self.add(
            method.name, method.settings, (model_stain,), seed, read=read, train=train, val=(), words=words
        )

    def _reference(self, settings: ModelSettings, stain: str) -> str | None:
        """Return the one image that the user named for a normaliser of this stain."""
        if not isinstance(settings, ClassicalSettings) or settings.reference is None:
            return None
        sample = self.graph.samples.get(settings.reference)
        named = f"The reference '{settings.reference}' of {settings.kind}"
        if sample is None:
            self.problems.append(f"{named} is no sample of the sheet. Add its row, and give its sample name.")
        elif self.graph.fold:
            self.problems.append(f"{named} is held out in fold {sample.fold}. With `folds`, leave it out.")
        elif sample.split not in ("train", "adapt"):
            self.problems.append(f"{named} is held out as {sample.split}. Name one of split train or adapt.")
        elif not sample.tissue_fraction:
            self.problems.append(f"{named} shows no tissue. Name another.")
        elif sample.stain != self.study.source and "mds1" not in self.study.tasks:
            self.problems.append(f"{named} is not of the source, {self.study.source}. Name an image that is.")
        elif sample.stain != stain:
            self.notes.append(f"{named} is of {sample.stain}, so {stain}'s reference is its training tissue.")
        return sample.sample if sample and sample.stain == stain else None

    def outside_segmenters_of(self, stain: str) -> dict[str, str]:
        """Return by name the jobs that stand for this stain's segmenters that the study does not train."""
        jobs = {}
        for given in (given for given in self.study.outside_segmenters if given.stain == stain):
            if given.borrowed:
                jobs[given.name] = self._borrow(given.name, given.borrowed)
            else:
                jobs[given.name] = self._take_in(given.name, given.settings, stain)
            self._note_enlarging(jobs[given.name])
        return jobs

    def _copied(self, label: str, model: ModelSpec, path: str) -> str:
        """Add the job of a model that the launch copies from this path."""
        job = TrainJob(name=model.folder, model=model, method=label, train=(), val=(), borrowed_from=path)
        return self.graph.jobs.setdefault(job.name, job).name

    def _borrow(self, label: str, borrowed: Borrowed) -> str:
        name = self._name(borrowed.model.key, slug(label), "borrowed")
        model = borrowed.model.model_copy(update={"name": name})
        self.notes.append(
            f"{label} was trained in another study, on {' and '.join(model.stains)} at {model.mpp:g} µm per "
            "pixel. Whether it saw this study's held-out images is unchecked."
        )
        resampled = isinstance(model.settings, SegmenterSettings)
        if not resampled and not math.isclose(model.mpp, self.study.mpp, rel_tol=0.25):
            self.notes.append(f"{label} is applied at {self.study.mpp:g} µm per pixel, unlike its training.")
        return self._copied(label, model, borrowed.path)

    def _take_in(self, label: str, settings: ModelSettings, stain: str) -> str:
        """Plan the model that stands for an exported network or for given images."""
        if isinstance(settings, OnnxSettings):
            word, path, mpp = label, settings.file, settings.mpp or self.study.mpp
        else:
            assert isinstance(settings, ImagesSettings)
            word, path, mpp = settings.kind, settings.images, self.study.mpp
        key = digest(settings.keyed(), stain, mpp)
        name = self._name(key, slug(word), slug(stain))
        self.notes.append(f"{label} was made elsewhere. Whether it learnt from held-out images is unchecked.")
        return self._copied(label, self._spec(name, key, settings, 1, (stain,), mpp), path)

    def _note_enlarging(self, name: str) -> None:
        """A network from outside gets real and translated images alike, by way of the study's resolution."""
        job, mpp = self.graph.training(name), self.study.mpp
        finer = f"{job.method} expects {job.model.mpp:g} µm per pixel, and the study's images have {mpp:g}."
        if mpp > COARSER_REFUSED * job.model.mpp:
            self.problems.append(f"{finer} Lower the study's mpp.")
        elif mpp > COARSER_NOTED * job.model.mpp:
            self.notes.append(f"{finer} It gets them enlarged, which may lower its scores.")

    def _outside(self, name: str, settings: OutsideMethod, image_stain: str, model_stain: str) -> str | None:
        if not settings.serves(image_stain, model_stain):
            lacks = (
                f"has no folder {settings.images}/{model_stain}"
                if isinstance(settings, ImagesSettings)
                else "translates otherwise"
            )
            self.notes.append(f"{name} {lacks}, so it is left out for {image_stain} → {model_stain}.")
            return None
        job = self._take_in(name, settings, model_stain)
        self._note_enlarging(job)
        return job

    def translation(
        self, method: Method, image_stain: str, model_stain: str, seed: int, *, any_colours: bool = False
    ) -> Translation | None:
        """Return None if the method cannot serve this direction, which a note or problem then explains.

        With `any_colours`, no model of the real `model_stain` will see the result, so a borrowed translator
        need not know that stain.
        """
        source, settings = self.study.source, method.settings
        left_out = f"so it is left out for {image_stain} → {model_stain}."
        job: str | None
        if method.borrowed:
            stains = settings.destinations(method.borrowed.model.stains)
            if model_stain not in stains and not any_colours:
                lacks = f"{method.name} translates into {' and '.join(stains)}, not into {model_stain}"
                if model_stain == source:
                    self.problems.append(f"{lacks}. If they are the same stain, spell it alike in the sheet.")
                self.notes.append(f"{lacks}, {left_out}")
                return None
            if model_stain not in stains:
                self.notes.append(f"{method.name} normalises to {stains[0]}, not to {model_stain}.")
            job = self._borrow(method.name, method.borrowed)
        elif isinstance(settings, OutsideMethod):
            stains, job = (model_stain,), self._outside(method.name, settings, image_stain, model_stain)
            if job is None:
                return None
        elif method.teacher:
            stains = tuple(dict.fromkeys((model_stain, image_stain)))
            job = self._taught(method, method.teacher, image_stain, model_stain, seed)
        else:
            stains = settings.stains_for(
                source, model_stain if image_stain == source else image_stain, model_stain
            )
            job = self.of_stains(method.name, settings, stains, seed)
        if job is None:
            self.notes.append(
                f"{method.name} needs {' and '.join(stains)} tissue in the train or adapt split, {left_out}"
            )
            return None
        return Translation(
            image_stain=image_stain,
            model_stain=model_stain,
            method=method.name,
            method_seed=seed,
            model=job,
            destination=stains.index(model_stain) if model_stain in stains else 0,
            options=settings.model_dump(include=settings.at_test_time),
        )

    def translations(
        self,
        image_stain: str,
        model_stain: str,
        only: tuple[str, ...] | None = None,
        seeds: int | None = None,
    ) -> list[Translation]:
        """Return no translation, then each seed of each of the target's methods, or of `only` some."""
        target = model_stain if image_stain == self.study.source else image_stain
        found = (
            self.translation(method, image_stain, model_stain, seed)
            for method in self.study.methods_for(target)
            if only is None or method.name in only
            for seed in range(1, (seeds or method.settings.seeds) + 1)
        )
        return [untranslated(image_stain, model_stain), *filter(None, found)]
