"""Applying one of a job's translations to its images or to stored patches."""

import csv
import json
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import numpy as np

from stainshift.steps.context import Context
from stainshift.steps.device import device_for
from stainshift.steps.inputs import entry
from stainshift.study.gpu_memory import INFERENCE_PX
from stainshift.study.jobs import FitJob, Job, Translation
from stainshift.study.plan import Plan
from stainshift.study.samples import Sample
from stainshift.training.overlap import ahead, fetch, one_behind, readers, send, stacked
from stainshift.translation.interface import Translator, load_translator

BATCH_PX = {"cpu": 4 * 256**2, "cuda": INFERENCE_PX // 2}
"""Half, since a patch is mirrored up to a whole number of windows."""


def origins(plan: Plan, cutting: Job) -> list[Sample]:
    """The image of each patch that a job has cut."""
    with cutting.output.with_suffix(".csv").open() as file:
        return [plan.samples[cutting.samples[int(row["image"])]] for row in csv.DictReader(file)]


class Translating:
    def __init__(self, context: Context, job: Job, translation: Translation) -> None:
        self.plan, self.device = context.plan, device_for(context)
        self.loaded = None
        self.fits: dict[str, dict[str, Any]] = {}
        if model := translation.model:
            folder, destination = self.plan.model_folder(model), translation.destination
            self.loaded = load_translator(
                folder, destination, self.device, epoch=translation.epoch, **translation.options
            )
            for fitting in self.plan.all_of(FitJob, job.inputs):
                self.fits |= json.loads(fitting.output.read_bytes()).get(
                    self.plan.model(model).settings.kind, {}
                )

    def on(self, sample: Sample) -> Translator | None:
        if self.loaded is None or isinstance(self.loaded, Translator):
            return self.loaded
        return self.loaded(self.fits[entry(sample)].get("statistics"))

    def _start(self, sample: Sample, patches: np.ndarray, seamless: bool) -> Callable[[], np.ndarray]:
        """The returned function waits for the result."""
        if (translator := self.on(sample)) is None:
            return lambda: np.array(patches)
        if seamless:
            translator = translator.seamless(translator.covering_px(patches.shape[1]))
        rgb = send(stacked(list(patches[..., :3]), self.device), self.device)
        made = fetch(translator(rgb).permute(0, 2, 3, 1))
        return lambda: np.concatenate([made(), patches[..., 3:]], axis=3)

    def batch(self, sample: Sample, patches: np.ndarray) -> np.ndarray:
        """(N, S, S, C) uint8 of one image, with the first three channels translated and the others kept."""
        return self._start(sample, patches, seamless=False)()

    def batches(
        self, names: tuple[str, ...], *, seamless: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The `stored` batches, real and translated. Reading, translating and the caller's work overlap."""
        read = ahead(lambda batch: (batch[0], np.array(batch[1])), self.stored(names), readers(self.device))
        started = ((real, self._start(sample, real, seamless)) for sample, real in read)
        return ((real, made()) for real, made in one_behind(started))

    def stored(self, names: tuple[str, ...]) -> Iterator[tuple[Sample, np.ndarray]]:
        """The patches that these jobs have cut, in order, as batches of one image each."""
        for cutting in (self.plan.jobs[name] for name in names):
            patches, start = np.load(cutting.output, mmap_mode="r"), 0
            size = max(1, BATCH_PX[self.device.type] // patches.shape[1] ** 2)
            for sample, run in groupby(origins(self.plan, cutting)):
                end = start + len(list(run))
                yield from ((sample, patches[at : min(at + size, end)]) for at in range(start, end, size))
                start = end

    def both(self, names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        """All of those patches, real and translated."""
        batches = list(self.batches(names))
        return np.concatenate([real for real, _ in batches]), np.concatenate([made for _, made in batches])
