"""Store the model of a method that is not trained, such as a classical method's reference."""

import numpy as np

from stainshift.config.methods.classical import ClassicalSettings
from stainshift.core.files import write_text
from stainshift.plan.jobs import TrainJob
from stainshift.steps.support.context import Context
from stainshift.store.models import StoredModel
from stainshift.training.weights import store_untrained
from stainshift.translation.classical import fit_reference


def run(context: Context, job: TrainJob) -> None:
    plan = context.plan
    stored = StoredModel(plan.model_folder(job.name))
    with stored.lock(wait=True):
        if not stored.finished and isinstance(job.model.settings, ClassicalSettings):
            patches = np.concatenate([np.load(path) for path in plan.outputs(job.train[0])])
            fit_reference(job.model, patches, stored)
        elif not stored.finished:
            store_untrained(job.model, {}, stored, seconds=0)
    write_text(job.output, "")
