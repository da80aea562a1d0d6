"""Planning the jobs that apply a study's models."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from stainshift.study.job_graph import JobGraph, shards
from stainshift.study.jobs import (
    GalleryJob,
    GenerateJob,
    LikelihoodJob,
    PatchSet,
    Probe,
    ProbeJob,
    ScoreJob,
    TrainJob,
    TranslateJob,
    Translation,
)
from stainshift.study.samples import Sample
from stainshift.study.settings import PlacedPatches, Placement, UniformPatches
from stainshift.study.sheet import Split

SCORED: tuple[Split, ...] = ("val", "test", "adapt")
GALLERY_EXAMPLES = 3
SPECK_SHARE = 0.1
"""A predicted region below this share of the mean training object is not counted as an object."""


@dataclass(frozen=True)
class Evaluation:
    graph: JobGraph
    translations: Sequence[Translation]
    unets: Mapping[str, tuple[str, ...]]
    pixelcnns: Mapping[str, str | None]

    def add_jobs(self) -> None:
        by_direction, by_model = defaultdict(list), defaultdict(list)
        for t in self.translations:
            if self.unets[t.model_stain] and (t.epoch is None or t.model_stain == self.graph.study.source):
                self._score(t)
            if t.image_stain != t.model_stain:
                by_direction[t.image_stain, t.model_stain].append(t)
            if t.model:
                by_model[t.method, t.model].append(t)
        for stain, pixelcnn in self.pixelcnns.items():
            if pixelcnn:
                final = [t for t in self.translations if t.model_stain == stain and t.epoch is None]
                self._likelihoods(pixelcnn, final)
                self.graph.add(GenerateJob(pixelcnn=pixelcnn), [stain], needs=[pixelcnn])
        for translations in by_direction.values():
            self._gallery(translations)
        for translations in by_model.values():
            self._probe(translations)

    def _code(self, *translations: Translation) -> list[str]:
        jobs = (self.graph.jobs[t.model] for t in translations if t.model)
        return [f"translation.{job.model.settings.kind}" for job in jobs if isinstance(job, TrainJob)]

    @staticmethod
    def _words(t: Translation) -> list[str]:
        run = [f"{name}{value}" for name, value in (("seed", t.method_seed), ("epoch", t.epoch)) if value]
        return [t.image_stain, "to", t.model_stain, t.method, *run]

    def _score(self, translation: Translation) -> None:
        unets = self.unets[translation.model_stain]
        learnt = self.graph.select(translation.model_stain, "train", labelled=True)
        mean_um2 = sum((s.annotated_px or 0) * s.mpp**2 for s in learnt) / sum(s.objects or 0 for s in learnt)
        job = ScoreJob(translation=translation, unets=unets, least_object_um2=round(SPECK_SHARE * mean_um2))
        needs, code = [*unets, translation.model], self._code(translation)
        for shard in shards(self.graph.select(translation.image_stain, *SCORED, labelled=True)):
            self.graph.add(job, self._words(translation), shard, labelled=True, needs=needs, code=code)

    def _held_out(self, stain: str) -> Split:
        """The split on which a stain is shown and gets its label-free scores."""
        splits: tuple[Split, ...] = ("test", "adapt", "val")
        return next((split for split in splits if self.graph.select(stain, split)), "train")

    def _shared_sample(self, stain: str, split: Split) -> tuple[str, ...]:
        settings = self.graph.study.evaluation
        return self.graph.patches(
            stain, (split,), UniformPatches(patch_px=settings.patch_px, count=settings.patches)
        )

    def _patch_sets(self, translation: Translation) -> list[PatchSet]:
        stain = translation.image_stain
        own: tuple[Split, ...] = ("train", *SCORED)
        sets = []
        for split in own if stain == translation.model_stain else (self._held_out(stain),):
            shown = real = self._shared_sample(stain, split)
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
            job = LikelihoodJob(pixelcnn=pixelcnn, sets=sets, tiles=self.graph.study.evaluation.tiles)
            needs = [pixelcnn, *(name for s in sets for name in (*s.real, *s.shown, s.translation.model))]
            if sets:
                self.graph.add(job, [translations[0].model_stain, method], needs=needs)

    def _placed(self, stain: str, on: Placement, count: int) -> tuple[str, ...]:
        request = PlacedPatches(patch_px=self.graph.study.evaluation.patch_px, count=count, on=on)
        return self.graph.patches(stain, (self._held_out(stain),), request)

    def _probe(self, translations: list[Translation]) -> None:
        """Check a model in each of its directions. If it has both, take source patches there and back."""
        source, settings = self.graph.study.source, self.graph.study.evaluation
        probes = tuple(
            Probe(
                translation=t,
                tissue=tissue,
                glass=self._placed(t.image_stain, "glass", settings.glass_patches),
            )
            for t in translations
            if (tissue := self._shared_sample(t.image_stain, self._held_out(t.image_stain)))
        )
        final = {(t.image_stain, t.model_stain): t for t in translations if t.epoch is None}
        trips = ((t, final[way[::-1]]) for way, t in final.items() if way[0] == source and way[::-1] in final)
        job = ProbeJob(probes=probes, round_trip=next(trips, None))
        if job.round_trip:
            count = settings.reconstructed_patches
            tissue = self._placed(source, "background", count) or self._shared_sample(
                source, self._held_out(source)
            )
            job = job.model_copy(
                update={"patches": {"objects": self._placed(source, "objects", count), "tissue": tissue}}
            )
        read = [*(names for probe in probes for names in (probe.tissue, probe.glass)), *job.patches.values()]
        needs = [translations[0].model, *(name for names in read for name in names)]
        self.graph.add(job, self._words(translations[-1]), needs=needs, code=self._code(*translations))

    def _examples(self, stain: str) -> list[Sample]:
        samples = self.graph.select(stain, self._held_out(stain))
        worth_showing = [s for s in samples if s.objects] or [s for s in samples if s.tissue_fraction]
        return worth_showing[:GALLERY_EXAMPLES]

    def _gallery(self, translations: list[Translation]) -> None:
        shown = tuple(t for t in translations if t.epoch is None or t.method_seed == 1)
        image_stain, model_stain = shown[0].image_stain, shown[0].model_stain
        pairs = zip(*(cycle(self._examples(stain)) for stain in (image_stain, model_stain)), strict=False)
        samples = [sample for pair in islice(pairs, GALLERY_EXAMPLES) for sample in pair]
        unet = next(iter(self.unets[model_stain]), None)
        job = GalleryJob(translations=shown, unet=unet, tile_px=self.graph.study.unet.scored_px)
        needs = [unet, *(t.model for t in shown)]
        if samples:
            words = image_stain, "to", model_stain
            self.graph.add(job, words, samples, labelled=True, needs=needs, code=self._code(*shown))
