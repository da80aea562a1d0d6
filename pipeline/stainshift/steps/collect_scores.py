"""Gather the jobs' counts of pixels into `results/scores.csv`, and of objects into `results/objects.csv`."""

import json
from pathlib import Path

import pandas as pd

from stainshift.core.columns import CLASS_AND_FOLD, FOUND_COLUMNS, IMAGE, RUN
from stainshift.core.csv_files import write_csv
from stainshift.plan.jobs import Result, ScoreJob, SegmentSlideJob
from stainshift.steps.support.context import Context

OBJECT_COUNTS = {f"object_{count}": count for count in ("tp", "fp", "fn")}
COLUMNS = [*RUN, *IMAGE, "tp", "fp", "fn", "tn", "dropped_px", *CLASS_AND_FOLD]


def run(context: Context, result: Result) -> list[Path]:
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
    return [files.scores, files.objects, *_write_found(context, plan.all_of(SegmentSlideJob, result.inputs))]


def _write_found(context: Context, jobs: list[SegmentSlideJob]) -> list[Path]:
    """The tables of the whole slides that the study has segmented."""
    found = {job.samples[0]: json.loads(job.output.read_bytes())["tables"] for job in jobs}
    written = []
    for table, columns in FOUND_COLUMNS.items() if jobs else ():
        rows = [row | {"sample": sample} for sample, tables in found.items() for row in tables[table]]
        written.append(context.files.folder / "outlines" / f"{table}.csv")
        write_csv(written[-1], pd.DataFrame(rows, columns=columns))
    return written
