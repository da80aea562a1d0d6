"""Add up the time that the study's jobs took."""

from pathlib import Path

import pandas as pd

from stainshift.core.csv_files import read_csv, write_csv
from stainshift.plan.jobs import Result, TrainJob
from stainshift.steps.support.context import Context

BENCHMARKS = Path("work", "benchmarks")


def run(context: Context, result: Result) -> None:
    """A training's time is stored with its model. Other jobs are timed by their benchmarks in `work/`."""
    trained = read_csv(context.files.models).set_index("model")["seconds"].to_dict()
    timed = {path.stem: path for path in BENCHMARKS.glob("*.tsv") if path.stat().st_size}
    rows = []
    for name, job in context.plan.jobs.items():
        if isinstance(job, TrainJob):
            rows.append((f"train {job.model.settings.kind}", trained.get(name)))
        else:
            rows.append((job.step, pd.read_csv(timed[name], sep="\t")["s"].sum() if name in timed else None))
    seconds = pd.DataFrame(rows, columns=["step", "seconds"]).groupby("step", sort=False)["seconds"]
    write_csv(context.files.compute, seconds.agg(jobs="size", timed="count", seconds="sum").reset_index())
