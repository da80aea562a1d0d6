"""Turn each annotation, whatever its format, into the outlines that the study's classes select."""

import json
from pathlib import Path

from stainshift.cohort.fingerprints import unchanged
from stainshift.core.files import write_text
from stainshift.plan.jobs import OutlinesJob
from stainshift.slides.annotations.annotation import Annotation, read_outlines
from stainshift.steps.support.context import Context
from stainshift.steps.support.inputs import entry, open_slide


def run(context: Context, job: OutlinesJob) -> None:
    found, classes = {}, context.plan.study.annotation_classes
    for sample in (context.plan.samples[name] for name in job.samples):
        assert sample.annotation is not None
        slide = open_slide(sample)
        outlines = read_outlines(unchanged(Path(), sample.annotation), slide, classes)
        annotation = Annotation.select(outlines, classes, slide, sample.unannotated)
        found[entry(sample, labelled=True)] = annotation.to_wkb()
    write_text(job.output, json.dumps(found))
