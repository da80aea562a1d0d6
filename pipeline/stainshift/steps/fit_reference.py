"""Measure the reference of a classical method, store it as its model, and leave a receipt for Snakemake."""

import numpy as np

from stainshift.core.files import write_text
from stainshift.plan.jobs import TrainJob
from stainshift.steps.support.context import Context
from stainshift.store.models import StoredModel
from stainshift.translation.classical import fit_reference


def run(context: Context, job: TrainJob) -> None:
    plan = context.plan
    stored = StoredModel(plan.model_folder(job.name))
    with stored.lock(wait=True):
        if not stored.finished:
            patches = np.concatenate([np.load(path) for path in plan.outputs(job.train[0])])
            fit_reference(job.model, patches, stored)
    write_text(job.output, "")
