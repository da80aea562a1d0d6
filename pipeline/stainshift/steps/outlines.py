"""Turn each annotation, whatever its format, into the outlines that the study's classes select."""

import json
from pathlib import Path

from stainshift.slides.annotations import Annotation, read_outlines
from stainshift.steps.context import Context
from stainshift.steps.inputs import entry, open_slide
from stainshift.study.files import write_text
from stainshift.study.fingerprints import unchanged
from stainshift.study.jobs import OutlinesJob


def run(context: Context, job: OutlinesJob) -> None:
    found, classes = {}, context.plan.study.annotation_classes
    for sample in (context.plan.samples[name] for name in job.samples):
        assert sample.annotation is not None
        slide = open_slide(sample)
        outlines = read_outlines(unchanged(Path(), sample.annotation), slide, classes)
        annotation = Annotation.select(outlines, classes, slide)
        found[entry(sample, labelled=True)] = annotation.to_wkb()
    write_text(job.output, json.dumps(found))
