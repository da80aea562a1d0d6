"""Estimating the time and disk that a plan's jobs will take."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import torch

from stainshift.cohort.samples import Sample
from stainshift.config.cluster import CLUSTER_FILE, NEEDS, Cluster
from stainshift.config.method import MethodSettings
from stainshift.config.models import SegmenterSettings
from stainshift.config.patches import ObjectPatches, channels
from stainshift.launch.cost.machine import usable_cores
from stainshift.launch.cost.rates import (
    ModelCost,
    encoder_seconds_per_px,
    measured_rate,
    model_cost,
    on_threads,
)
from stainshift.plan import jobs
from stainshift.plan.plan import Plan
from stainshift.store.study_outputs import StudyOutputs
from stainshift.training.devices import choose_device, device_name

START_SECONDS = 2.5
ENCODER_START_SECONDS = 7
"""What a job adds to its start by importing `transformers` and loading an encoder."""
RIM_TILES = 4
"""Tissue with the area of n tiles reaches into about this many times √n more."""
COUNT_SECONDS_PER_PX = 1e-7
READ_SECONDS_PER_PX = 2e-8
MASK_SECONDS_PER_PX = 7e-7
TOTAL = "Total"


@dataclass
class Stage:
    jobs: int = 0
    seconds: float = 0
    disk_bytes: float = 0


class Estimator:
    def __init__(self, plan: Plan, cluster: Cluster, rates: Mapping[str, float] | None = None) -> None:
        """`rates` has operations per second for some kinds of model. They override the cluster's."""
        self.rates = rates or {}
        self.plan, self.stated_rate = plan, cluster.tflops and cluster.tflops * 1e12
        self.device = (
            choose_device(gpu_required=False)
            if cluster.use_gpus and not cluster.tflops
            else torch.device("cpu")
        )
        self.threads = min(NEEDS[plan.study.preset]["train"].threads, usable_cores())

    @property
    def basis(self) -> str:
        if self.stated_rate:
            return f"at {self.stated_rate / 1e12:g} TFLOP/s"
        with on_threads(self.threads):
            rate = measured_rate(self.device)
        return (
            f"as timed on this machine's {device_name(self.device)}, where large networks reach "
            f"{rate / 1e12:.2g} TFLOP/s in a job\n"
            f"(for another device, state `tflops` in {CLUSTER_FILE})"
        )

    def shape(self, names: tuple[str, ...]) -> tuple[int, int, int, int]:
        """Return the shape of the patches that these jobs cut or translate, together."""
        count, side_px, depth = 0, 0, 0
        for job in (self.plan.jobs[name] for name in names):
            if isinstance(job, jobs.TranslateJob):
                patches, side_px, _, depth = self.shape(job.patches)
            elif isinstance(job, jobs.WindowsJob):
                patches = job.windows
                side_px, depth = job.request.patch_px, channels(job.request)
            elif isinstance(job, jobs.RegisterJob):
                patches = job.settings.patches * len(job.samples) // 2
                side_px, depth = job.settings.patch_px, 6
            else:
                assert isinstance(job, jobs.PatchesJob)
                patches, side_px, depth = sum(job.counts), job.request.patch_px, channels(job.request)
                if job.on_classes:
                    patches += sum(map(sum, job.on_classes))
                elif isinstance(job.request, ObjectPatches):
                    patches += sum(sample.objects or 0 for sample in self._samples(job))
            count += patches
        return count, side_px, side_px, depth

    def _samples(self, job: jobs.Job) -> list[Sample]:
        return [self.plan.samples[name] for name in job.samples]

    def _px(self, names: tuple[str, ...]) -> int:
        return math.prod(self.shape(names)[:3])

    def _model(self, name: str) -> ModelCost:
        (job,) = self.plan.all_of(jobs.TrainJob, (name,))
        patches = self.shape(job.train[0])[0] if job.train else 1
        rate = self.rates.get(job.model.settings.kind, self.stated_rate)
        with on_threads(self.threads):
            return model_cost(job.model.settings, patches, self.device, rate)

    def _per_px(self, *names: str | None) -> float:
        return sum(self._model(name).seconds_per_px for name in names if name)

    def _per_slide_px(self, name: str | None) -> float:
        settings = self.plan.model(name).settings if name else None
        return settings.seamless_surplus * self._per_px(name) if isinstance(settings, MethodSettings) else 0

    def _snapshots(self, name: str | None) -> int:
        settings = self.plan.model(name).settings if name else None
        return len(settings.snapshots()) if isinstance(settings, MethodSettings) else 0

    def _tiles_seconds(self, pixelcnn: str, tiles: float) -> float:
        return tiles * self.plan.model(pixelcnn).settings.input_px ** 2 * self._per_px(pixelcnn)

    def _segmenter(self, name: str) -> SegmenterSettings:
        settings = self.plan.model(name).settings
        assert isinstance(settings, SegmenterSettings)
        return settings

    def _seeds_per_px(self, seeds: tuple[str, ...]) -> float:
        return self._per_px(*(seeds[:1] if self._segmenter(seeds[0]).shared_encoder else seeds))

    def _seen_px(self, segmenter: str, sample: Sample, tissue_um2: float) -> float:
        """Return the pixels of all windows in which a segmenter sees so much of an image's tissue."""
        settings, mpp = self._segmenter(segmenter), self.plan.model(segmenter).mpp
        tile_px = getattr(settings, "scored_px", None) or settings.window_px
        sides_px = [side * sample.mpp / mpp for side in (sample.width, sample.height)]
        filled = tissue_um2 / (tile_px * mpp) ** 2
        every = math.prod(math.ceil(side / tile_px) for side in sides_px)
        return min(every, filled + RIM_TILES * math.sqrt(filled)) * settings.window_area_px(*sides_px)

    def _segmenting_seconds(self, job: jobs.ScoreJob | jobs.SegmentSlideJob) -> float:
        seeds = job.segmenters if isinstance(job, jobs.ScoreJob) else (job.segmenter,)
        is_scored = isinstance(job, jobs.ScoreJob)
        areas = [
            (sample, sample.labelled_um2 if is_scored else sample.tissue_um2) for sample in self._samples(job)
        ]
        per_px = self._seeds_per_px(seeds) + self._per_px(job.translation.model) + 4 * READ_SECONDS_PER_PX
        counted_px = len(seeds) * sum(area_um2 for _, area_um2 in areas) / self.plan.study.mpp**2
        seen_px = sum(self._seen_px(seeds[0], *area) for area in areas)
        return seen_px * per_px + counted_px * COUNT_SECONDS_PER_PX

    def _fields_seconds(self, job: jobs.FieldsJob) -> float:
        window_px = self._segmenter(job.segmenters[0]).window_px
        return sum(job.counts) * window_px**2 * self._seeds_per_px(job.segmenters)

    def _encoding_seconds(self, job: jobs.EncodeJob) -> float:
        side_px = job.request.patch_px * job.encoder.token_px
        with on_threads(self.threads):
            per_px = encoder_seconds_per_px(job.encoder, side_px, self.device, self.stated_rate)
        return ENCODER_START_SECONDS + self.shape((job.name,))[0] * side_px**2 * per_px

    def _translate_fields_seconds(self, job: jobs.TranslateFieldsJob) -> float:
        (fields,) = self.plan.all_of(jobs.FieldsJob, (job.fields,))
        unet, translator = self.plan.study.unet, job.translations[0].model
        seen_px = sum(fields.counts) * (math.ceil(fields.side_px / unet.scored_px) * unet.patch_px) ** 2
        each = self._fields_seconds(fields) + seen_px * self._per_px(*job.segmenters, translator)
        return each * len(job.translations) * (1 + self._snapshots(translator))

    def seconds(self, job: jobs.Job) -> float:
        """Return how long a job takes, from the start of its process."""
        used = (self.plan.jobs[name] for name in (job.name, *job.inputs))
        loads_encoder = any(
            isinstance(each, jobs.TrainJob) and each.model.settings.frozen_encoder for each in used
        )
        return START_SECONDS + ENCODER_START_SECONDS * loads_encoder + self._working_seconds(job)

    def _working_seconds(self, job: jobs.Job) -> float:
        study, samples = self.plan.study, self._samples(job)
        match job:
            case jobs.TrainJob():
                cost = self._model(job.name)
                validated_px = self._px(job.val) * getattr(job.model.settings, "epochs", 0)
                return cost.training_seconds + validated_px * cost.seconds_per_px
            case jobs.TissueJob():
                return MASK_SECONDS_PER_PX * sum(min(s.area_um2 / 4**2, 16e6) for s in samples)
            case jobs.PatchesJob() | jobs.CutWindowsJob():  # Pyramids have a level at every fourth step.
                return READ_SECONDS_PER_PX * 4 * self._px((job.name,))
            case jobs.TranslateJob():
                return self._px(job.patches) * self._per_px(job.translation.model)
            case jobs.SlideJob():
                return samples[0].tissue_um2 / study.mpp**2 * self._per_slide_px(job.translation.model)
            case jobs.EncodeJob():
                return self._encoding_seconds(job)
            case jobs.FieldsJob():
                return self._fields_seconds(job)
            case jobs.TranslateFieldsJob():
                return self._translate_fields_seconds(job)
            case jobs.ScoreJob() | jobs.SegmentSlideJob():
                return self._segmenting_seconds(job)
            case jobs.QualityCheckJob():
                there = sum(
                    (self._px(probe.tissue) + self._px(probe.glass))
                    * (1 + self._snapshots(probe.translation.model))
                    for probe in job.probes
                    if probe.translation.epoch is None
                )
                trips = 2 * sum(map(self._px, job.patches.values()))
                return (there + trips) * self._per_px(*{probe.translation.model for probe in job.probes})
            case jobs.LabelFreeJob():
                model, px = job.translations[0].model, self._px(job.tissue)
                each = px * (self._per_px(*job.segmenters) + 3 * self._per_px(model))
                each += self._tiles_seconds(job.pixelcnn, job.tiles) if job.pixelcnn else 0
                return each * (1 + len(job.translations) * (1 + self._snapshots(model)))
            case jobs.LikelihoodJob():
                return self._tiles_seconds(job.pixelcnn, len(job.sets) * job.tiles)
            case jobs.GenerateJob():  # A pass for each pixel, over half of the rows on average.
                return self._tiles_seconds(job.pixelcnn, job.tiles * study.pixelcnn.tile_px**2 / 2)
            case jobs.ClassifyJob():
                return self._px(job.patches.shown) * self._per_px(*job.classifiers)
            case jobs.CompareJob():
                return self._px((job.registered,)) * self._per_px(job.translation.model)
        return 0

    def disk_bytes(self, job: jobs.Job) -> float:
        match job:
            case jobs.TrainJob():
                snapshots = self._snapshots(job.name)
                return self._model(job.name).weights_bytes * (1 + snapshots + bool(snapshots))
            case jobs.PatchesJob() | jobs.TranslateJob() | jobs.RegisterJob() | jobs.WindowsJob():
                return math.prod(self.shape((job.name,)))
            case jobs.SlideJob():  # Compression about makes up for the pyramid's other levels.
                return 3 * self._samples(job)[0].tissue_um2 / self.plan.study.mpp**2
        return 0

    def stages(self, folder: Path, fold: int | None = None) -> dict[str, Stage]:
        """Return the costs of the jobs that are not done yet, or only of those of a fold."""
        stages: dict[str, Stage] = defaultdict(Stage)
        outputs = StudyOutputs(folder, self.plan)
        trained = {  # Encoding a segmenter's windows counts as its training.
            job.name: training.model.settings.title
            for training in self.plan.all_of(jobs.TrainJob)
            for job in (training, *self.plan.all_of(jobs.EncodeJob, training.inputs))
        }
        for job in (job for job in self.plan.jobs.values() if fold in (None, job.fold)):
            done = not outputs.why_stale(job.name) or (isinstance(job, jobs.TrainJob) and job.borrowed_from)
            name = f"Training: {trained[job.name]}" if job.name in trained else job.stage
            for stage in () if done else (stages[name], stages[TOTAL]):
                stage.jobs += 1
                stage.seconds += self.seconds(job)
                stage.disk_bytes += self.disk_bytes(job)
        order = sorted(stages, key=lambda name: [*get_args(jobs.Stage), TOTAL].index(name.partition(":")[0]))
        return {name: stages[name] for name in order}
