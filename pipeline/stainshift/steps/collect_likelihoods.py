"""Gather the jobs' bits per dimension into `results/likelihoods.csv`."""

import pandas as pd

from stainshift.core.columns import IMAGE, TRANSLATOR
from stainshift.core.csv_files import write_csv
from stainshift.plan.jobs import LikelihoodJob, PatchesJob, PatchSet, Result
from stainshift.plan.plan import Plan
from stainshift.steps.support.context import Context

COLUMNS = [*TRANSLATOR, *IMAGE, "patch", "tile", "bits_per_dim", "fold"]


def _origins(plan: Plan, patch_set: PatchSet) -> pd.DataFrame:
    """Return a row for each patch, which names the image that it was cut from."""
    rows = []
    for job in plan.all_of(PatchesJob, patch_set.real):
        for name, count in zip(job.samples, job.counts, strict=True):
            rows += [plan.sample_in(job, name).model_dump(include=set(IMAGE))] * count
    return pd.DataFrame(rows)


def run(context: Context, result: Result) -> None:
    parts = []
    for job in context.plan.all_of(LikelihoodJob, result.inputs):
        tiles = pd.read_csv(job.output)
        for number, patch_set in enumerate(job.sets):
            of_set = tiles[tiles["set"] == number].join(_origins(context.plan, patch_set), on="patch")
            parts.append(of_set.assign(**patch_set.translation.columns(), fold=job.fold)[COLUMNS])
    table = pd.concat(parts) if parts else pd.DataFrame(columns=COLUMNS)
    write_csv(context.files.likelihoods, table.astype({"method_seed": "Int64", "fold": "Int64"}))
