"""Applying one of a job's translations to its images or to stored patches."""

import csv
import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stainshift.cohort.fingerprints import unchanged
from stainshift.cohort.samples import GivenImage, Sample
from stainshift.plan.gpu_memory import INFERENCE_PX
from stainshift.plan.jobs import FitJob, Job, Translation
from stainshift.plan.plan import Plan
from stainshift.slides.slide import View
from stainshift.slides.stretched import StretchedView, view_of
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import device_for
from stainshift.steps.support.inputs import entry
from stainshift.training.overlap import ahead, fetch, one_behind, readers, send, stacked
from stainshift.translation.glass_colour import GlassColour
from stainshift.translation.interface import Place, SlideInfo, Translator, load_translator

BATCH_PX = {"cpu": 4 * 256**2, "cuda": INFERENCE_PX // 2}
"""Half, since a patch is mirrored up to a whole number of windows."""


class PatchBatch(NamedTuple):
    """Stored patches of one image."""

    sample: Sample
    places: list[Place]
    pixels: np.ndarray
    """(N, S, S, C) uint8. The first three channels are RGB."""


def _origins(plan: Plan, cutting: Job) -> list[tuple[Sample, Place]]:
    """The image and the place of each patch that a job has cut."""
    with cutting.output.with_suffix(".csv").open() as file:
        return [
            (plan.samples[cutting.samples[int(row["image"])]], Place(int(row["x"]), int(row["y"])))
            for row in csv.DictReader(file)
        ]


class JobTranslator:
    def __init__(self, context: Context, job: Job, translation: Translation) -> None:
        self.plan, self.device = context.plan, device_for(context)
        self.translator: Translator | None = None
        self._fits: dict[str, dict[str, Any]] = {}
        self._translation, self._open_given = translation, lru_cache(maxsize=1)(self._given_view)
        if model := translation.model:
            folder, kind = self.plan.model_folder(model), self.plan.model(model).settings.kind
            self.translator = load_translator(
                folder, translation.destination, self.device, epoch=translation.epoch, **translation.options
            )
            self.translator = self.translator.zoomed(self.plan.study.mpp / self.plan.model(model).mpp)
            for fitting in self.plan.all_of(FitJob, job.inputs):
                self._fits |= json.loads(fitting.output.read_bytes()).get(kind, {})

    def _given_view(self, image: GivenImage) -> View | StretchedView:
        return view_of(unchanged(Path(), image.file), image.mpp, image.row_mpp, self.plan.study.mpp)

    def on(self, sample: Sample) -> Translator | None:
        """None if the images stay as they are."""
        if self.translator is None:
            return None
        fit = self._fits[entry(sample)] if self._fits else {}
        glass = GlassColour(*fit["glass"]) if fit.get("glass") else None
        given = sample.given.get(self._translation.method, {}).get(self._translation.model_stain)
        translated = self._open_given(given) if given else None
        return self.translator.for_slide(
            SlideInfo(sample.sample, self.plan.study.mpp, fit.get("statistics"), translated, glass)
        )

    def _start(self, batch: PatchBatch, seamless: bool) -> Callable[[], np.ndarray]:
        """The returned function waits for the result."""
        patches, translator = batch.pixels, self.on(batch.sample)
        if translator is None:
            return lambda: np.array(patches)
        if seamless:
            translator = translator.seamless(translator.covering_px(patches.shape[1]))
        rgb = send(stacked(list(patches[..., :3]), self.device), self.device)
        translated = fetch(translator.translate(rgb, batch.places).permute(0, 2, 3, 1))
        return lambda: np.concatenate([translated(), patches[..., 3:]], axis=3)

    def translate(self, batch: PatchBatch) -> PatchBatch:
        """Channels after the first three are kept."""
        return batch._replace(pixels=self._start(batch, seamless=False)())

    def stored(self, names: tuple[str, ...]) -> Iterator[PatchBatch]:
        """The patches that these jobs have cut, in their order."""
        for cutting in (self.plan.jobs[name] for name in names):
            patches, start = np.load(cutting.output, mmap_mode="r"), 0
            batch_size = max(1, BATCH_PX[self.device.type] // patches.shape[1] ** 2)
            for sample, origins in groupby(_origins(self.plan, cutting), key=itemgetter(0)):
                places = [place for _, place in origins]
                own = patches[start : start + len(places)]
                for at in range(0, len(places), batch_size):
                    yield PatchBatch(sample, places[at : at + batch_size], own[at : at + batch_size])
                start += len(places)

    def batches(
        self, names: tuple[str, ...], *, seamless: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The `stored` batches, real and translated. Reading, translating and the caller's work overlap."""

        def read(batch: PatchBatch) -> PatchBatch:
            return batch._replace(pixels=np.array(batch.pixels))

        real = ahead(read, self.stored(names), readers(self.device))
        started = ((batch.pixels, self._start(batch, seamless)) for batch in real)
        return ((pixels, translated()) for pixels, translated in one_behind(started))

    def real_and_translated(self, names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        """All of those patches at once."""
        real, translated = zip(*self.batches(names), strict=True)
        return np.concatenate(real), np.concatenate(translated)

    def round_trips(
        self, back: "JobTranslator", names: tuple[str, ...]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each of those patches, and its translation by this and then by `back`."""
        for real in self.stored(names):
            yield from zip(real.pixels, back.translate(self.translate(real)).pixels, strict=True)
