"""Gather the jobs' counts of pixels into `results/scores.csv`, and of objects into `results/objects.csv`."""

from pathlib import Path

import pandas as pd

from stainshift.core.columns import IMAGE, RUN
from stainshift.core.csv_files import write_csv
from stainshift.plan.jobs import Result, ScoreJob
from stainshift.steps.support.context import Context

OBJECT_COUNTS = {f"object_{count}": count for count in ("tp", "fp", "fn")}
COLUMNS = [*RUN, *IMAGE, "tp", "fp", "fn", "tn", "dropped_px"]


def run(context: Context, result: Result) -> list[Path]:
    plan, files, rows = context.plan, context.files, []
    for job in plan.all_of(ScoreJob, result.inputs):
        shared = job.translation.columns() | {"model_recipe": job.recipe}
        for counts in pd.read_csv(job.output).to_dict("records"):
            sample = plan.samples[job.samples[counts["image"]]]
            rows.append(counts | shared | sample.model_dump(include=set(IMAGE)))
    table = pd.DataFrame(rows, columns=[*COLUMNS, *OBJECT_COUNTS])
    table = table.astype({"method_seed": "Int64", "dropped_px": "Int64"}).sort_values([*RUN, *IMAGE])
    write_csv(files.scores, table[COLUMNS])
    write_csv(files.objects, table[[*RUN, *IMAGE, *OBJECT_COUNTS]].rename(columns=OBJECT_COUNTS))
    return [files.scores, files.objects]
