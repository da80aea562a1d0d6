"""Opening a job's slides, with the tissue masks and outlines that earlier jobs stored."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import simplejpeg

from stainshift.cohort.fingerprints import unchanged
from stainshift.cohort.samples import Sample
from stainshift.core.hashing import digest
from stainshift.plan.jobs import Job, OutlinesJob, TissueJob
from stainshift.plan.plan import Plan
from stainshift.slides.annotations.annotation import Annotation
from stainshift.slides.slide import Slide, View
from stainshift.slides.tissue.mask import Tissue


@dataclass(frozen=True)
class Opened:
    sample: Sample
    view: View
    tissue: Tissue
    annotation: Annotation | None
    """None also if the job does not depend on annotations."""


def entry(sample: Sample, *, labelled: bool = False) -> str:
    """The name under which a tissue or outlines job stores this sample."""
    return digest(sample.content(labelled=labelled))


def open_slide(sample: Sample) -> Slide:
    return Slide(unchanged(Path(), sample.image), sample.mpp, sample.scene)


class Stored:
    """The tissue masks, thumbnails and outlines among the outputs of some jobs."""

    def __init__(self, plan: Plan, inputs: tuple[str, ...]) -> None:
        self.tissue_files = {
            name: job.output for job in plan.all_of(TissueJob, inputs) for name in job.samples
        }
        self.archive = lru_cache(maxsize=4)(np.load)  # Opening one lists the thousands of images in it.
        self.outlines = {}
        for job in plan.all_of(OutlinesJob, inputs):
            self.outlines.update(json.loads(job.output.read_bytes()))

    def holds(self, sample: Sample) -> bool:
        outlined = not sample.annotation or entry(sample, labelled=True) in self.outlines
        return sample.sample in self.tissue_files and outlined

    def _array(self, sample: Sample, name: str) -> np.ndarray:
        return self.archive(self.tissue_files[sample.sample])[f"{entry(sample)}-{name}"]

    def tissue(self, sample: Sample) -> Tissue:
        return Tissue(self._array(sample, "mask"), float(self._array(sample, "mpp")))

    def thumbnail(self, sample: Sample) -> np.ndarray:
        return self._array(sample, "thumbnail")

    def large_picture(self, sample: Sample) -> np.ndarray | None:
        jpeg = self.archive(self.tissue_files[sample.sample]).get(f"{entry(sample)}-large")
        return None if jpeg is None else simplejpeg.decode_jpeg(jpeg)

    def annotation(self, sample: Sample) -> Annotation | None:
        outlines = self.outlines.get(entry(sample, labelled=True))
        return None if outlines is None else Annotation.from_wkb(outlines)


def open_samples(plan: Plan, job: Job) -> Iterator[Opened]:
    stored = Stored(plan, job.inputs)
    for sample in (plan.samples[name] for name in job.samples):
        view = open_slide(sample).at(plan.study.mpp)
        yield Opened(sample, view, stored.tissue(sample), stored.annotation(sample))
