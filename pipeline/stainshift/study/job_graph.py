"""Collecting jobs under their keys, and planning those that read slides."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

from stainshift.study.base import digest, slug
from stainshift.study.config import Study
from stainshift.study.fingerprints import code_fingerprint
from stainshift.study.jobs import AnyJob, OutlinesJob, PatchesJob, TissueJob
from stainshift.study.samples import Sample
from stainshift.study.settings import ObjectPatches, PatchRequest, PlacedPatches
from stainshift.study.sheet import Split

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


def shares(total: int, weights: Sequence[float]) -> list[int]:
    """Whole numbers in proportion to the weights, with this sum."""
    whole = sum(weights)
    marks = [0, *(round(total * reached / whole) if whole else 0 for reached in accumulate(weights))]
    return [after - before for before, after in pairwise(marks)]


class JobGraph:
    def __init__(self, study: Study, samples: Iterable[Sample]) -> None:
        self.study = study
        self.jobs: dict[str, AnyJob] = {}
        self.reading: dict[str, Any] = {"mpp": study.mpp, **study.tissue.model_dump(exclude_defaults=True)}
        self._groups: dict[tuple[str, Split], list[Sample]] = defaultdict(list)
        self._tissue_jobs: dict[str, str] = {}
        self._outlines_jobs: dict[str, str] = {}
        self._patch_jobs: dict[object, tuple[str, ...]] = {}
        for sample in samples:
            self._groups[sample.stain, sample.split].append(sample)
        for stain, split in sorted(self._groups):
            for shard in shards(self.select(stain, split)):
                name = self.add(TissueJob(), (stain, split), shard)
                self._tissue_jobs |= dict.fromkeys((sample.sample for sample in shard), name)
            for shard in shards(self.select(stain, split, labelled=True)):
                name = self.add(OutlinesJob(), (stain, split), shard, labelled=True)
                self._outlines_jobs |= dict.fromkeys((sample.sample for sample in shard), name)

    def select(self, stain: str, *splits: Split, labelled: bool = False) -> list[Sample]:
        """These samples in an order that depends on their content alone."""
        found = (sample for split in splits for sample in self._groups.get((stain, split), ()))
        chosen = [sample for sample in found if sample.annotation or not labelled]
        return sorted(chosen, key=lambda sample: (sample.content(labelled=labelled), sample.sample))

    def add(
        self,
        job: AnyJob,
        words: Sequence[str],
        samples: Sequence[Sample] = (),
        *,
        labelled: bool = False,
        needs: Iterable[str | None] = (),
        code: Iterable[str] = (),
    ) -> str:
        """Name a job by all that decides its output, and return that name.

        `needs` are the jobs whose outputs it reads; those for the samples' tissue masks and outlines are
        added here. `code` names the modules that its step imports only at run time.
        """
        inputs = [name for name in needs if name]
        key = digest(
            job.model_dump(mode="json"),
            inputs,
            [sample.content(labelled=labelled) for sample in samples],
            self.reading,
            code_fingerprint(f"steps.{job.step}", *sorted(set(code))),
        )
        if not isinstance(job, TissueJob | OutlinesJob):
            inputs += [self._tissue_jobs[sample.sample] for sample in samples]
            inputs += [self._outlines_jobs[s.sample] for s in samples if labelled and s.annotation]
        name = f"{slug(*words)}-{key}"
        names = tuple(sample.sample for sample in samples)
        filled = job.model_copy(
            update={"name": name, "inputs": tuple(dict.fromkeys(inputs)), "samples": names}
        )
        self.jobs.setdefault(name, filled)
        return name

    def patches(self, stain: str, splits: tuple[Split, ...], request: PatchRequest) -> tuple[str, ...]:
        """The jobs that cut these patches; none if the images have nothing to give."""
        if (stain, splits, request) not in self._patch_jobs:
            self._patch_jobs[stain, splits, request] = tuple(self._cut(stain, splits, request))
        return self._patch_jobs[stain, splits, request]

    def _cut(self, stain: str, splits: tuple[Split, ...], request: PatchRequest) -> Iterable[str]:
        kind = request.on if isinstance(request, PlacedPatches) else "uniform"
        all_objects = isinstance(request, ObjectPatches)
        labelled = all_objects or kind in ("objects", "background")
        samples = self.select(stain, *splits, labelled=labelled)
        objects = sum(sample.objects or 0 for sample in samples)
        total = request.tissue_per_object * objects if isinstance(request, ObjectPatches) else request.count
        if kind == "objects":
            counts = shares(min(total, objects), [sample.objects or 0 for sample in samples])
        else:
            counts = shares(total, [s.glass_um2 if kind == "glass" else s.tissue_um2 for s in samples])
        count_of = {sample.sample: count for sample, count in zip(samples, counts, strict=True)}
        giving = [sample for sample in samples if count_of[sample.sample] or (all_objects and sample.objects)]
        for shard in shards(giving):
            job = PatchesJob(request=request, counts=tuple(count_of[sample.sample] for sample in shard))
            words = stain, splits[0], "labelled" if all_objects else kind, str(request.patch_px)
            yield self.add(job, words, shard, labelled=labelled)
