"""Gather the jobs' pixel counts into `results/scores.csv`."""

from pathlib import Path

import pandas as pd

from stainshift.steps.context import Context
from stainshift.study.jobs import Result, ScoreJob
from stainshift.study.result_files import SCORES
from stainshift.study.tidy import write_csv

COLUMNS = [
    *("image_stain", "model_stain", "method", "method_seed", "epoch", "model_recipe", "model_seed"),
    *("split", "sample", "patient", "tp", "fp", "fn", "tn"),
]


def run(context: Context, result: Result) -> list[Path]:
    plan, rows = context.plan, []
    for job in plan.all_of(ScoreJob, result.inputs):
        shared = job.translation.model_dump() | {"epoch": "final", "model_recipe": "plain"}
        for counts in pd.read_csv(job.output).to_dict("records"):
            sample = plan.samples[job.samples[counts["image"]]]
            rows.append(counts | shared | sample.model_dump(include={"split", "sample", "patient"}))
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"method_seed": "Int64"})
    write_csv(SCORES, table.sort_values(COLUMNS[:9]))
    return [SCORES]
