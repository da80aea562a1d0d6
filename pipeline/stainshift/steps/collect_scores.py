"""Gather the jobs' counts of pixels into `results/scores.csv`, and of objects into `results/objects.csv`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from stainshift.config.model_recipes import CONTROL_RECIPE
from stainshift.config.segmenter import POOLED
from stainshift.core.columns import CLASS_AND_FOLD, DIRECTION, FOUND_PICTURES, IMAGE, RUN
from stainshift.core.csv_files import write_csv
from stainshift.core.files import write_bytes
from stainshift.core.result_files import RESULTS
from stainshift.plan.jobs import Result, ScoreJob, SegmentSlideJob, SlideJob
from stainshift.steps.support.context import Context
from stainshift.store.outputs import Output
from stainshift.store.study_outputs import measured_outlines

OBJECT_COUNTS = {f"object_{count}": count for count in ("tp", "fp", "fn")}
COLUMNS = [*RUN, *IMAGE, "tp", "fp", "fn", "tn", "dropped_px", *CLASS_AND_FOLD]
TRANSLATED_SLIDES = ["sample", *DIRECTION, "method", "file"]


def run(context: Context, result: Result) -> None:
    plan, files, rows = context.plan, context.files, []
    names = plan.study.class_names or [None]
    for job in plan.all_of(ScoreJob, result.inputs):
        shared = job.translation.columns() | {"model_recipe": job.recipe, "fold": job.fold}
        for counts in pd.read_csv(job.output).to_dict("records"):
            sample = plan.sample_in(job, job.samples[counts["image"]])
            counts["class"] = names[counts["class"] - 1]
            rows.append(counts | shared | sample.model_dump(include=set(IMAGE)))
    table = pd.DataFrame(rows, columns=[*COLUMNS, *OBJECT_COUNTS])
    table = table.astype({"method_seed": "Int64", "dropped_px": "Int64", "fold": "Int64"}).sort_values(
        [*RUN, *IMAGE, "fold"]
    )
    write_csv(files.scores, table[COLUMNS])
    write_csv(
        files.objects, table[[*RUN, *IMAGE, *OBJECT_COUNTS, *CLASS_AND_FOLD]].rename(columns=OBJECT_COUNTS)
    )
    _store_found(context, plan.all_of(ScoreJob, result.inputs))
    if outlined := plan.all_of(SegmentSlideJob, result.inputs):
        _write_measurements(context, outlined)
    if (translated := plan.all_of(SlideJob)) and files is RESULTS:
        _list_translations(context, translated)


def _store_found(context: Context, jobs: list[ScoreJob]) -> None:
    """Store the objects that each model which the report may recommend has found on each image."""
    plan, folder, rows = context.plan, context.files.found, []
    for job in jobs:
        translation, pictures = job.translation, job.output.with_suffix(".npz")
        usable = translation.model_stain in (plan.study.source, POOLED, translation.image_stain)
        if not usable or translation.epoch or job.recipe == CONTROL_RECIPE.label:
            continue
        write_bytes(folder / pictures.name, pictures.read_bytes())
        model = {"model_recipe": job.recipe, "model_seed": plan.model(job.segmenters[0]).seed}
        shared = translation.columns() | model | {"fold": job.fold, "file": pictures.name}
        with np.load(pictures) as arrays:
            for row in json.loads(str(arrays["rows"])):
                sample = plan.sample_in(job, job.samples[row["image"]])
                rows.append(row | shared | sample.model_dump(include=set(IMAGE)))
    whole_numbers = dict.fromkeys(["method_seed", "fold", "objects"], "Int64")
    write_csv(folder / "index.csv", pd.DataFrame(rows, columns=FOUND_PICTURES).astype(whole_numbers))


def _write_measurements(context: Context, jobs: list[SegmentSlideJob]) -> None:
    """Write the tables of the whole slides that the study has segmented."""
    # These import the slide readers, which most studies are spared.
    from stainshift.segmentation.corrections import corrected_tables
    from stainshift.segmentation.found_tables import MeasuredSlide, write_tables

    slides, folder = [], context.files.outlines
    for job in jobs:
        sample, path = context.plan.samples[job.samples[0]], measured_outlines(Path(), context.plan, job)
        output = Output(path.parent, path.name)
        if output.edited_files():
            image = sample.image.scene_hash(sample.scene)
            classes = context.plan.model(job.segmenter).classes
            tables = corrected_tables(path, image, sample, output.record.details, classes)
        else:
            tables = output.record.details["tables"]
        file = folder / path.name
        slides.append(
            MeasuredSlide(sample.sample, file, tables, sample.patient, sample.stain, sample.other_cells)
        )
    write_tables(folder, slides)


def _list_translations(context: Context, jobs: list[SlideJob]) -> None:
    """Write a table of the translated slides, since a file's name cannot hold every sample's."""
    rows = [job.translation.columns() | {"sample": job.samples[0], "file": job.output.name} for job in jobs]
    write_csv(context.files.slides / "slides.csv", pd.DataFrame(rows, columns=TRANSLATED_SLIDES))
