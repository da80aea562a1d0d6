"""A plan's models in a few lines, as `check` and `init` print them."""

from collections import Counter

from stainshift.plan.jobs import TrainJob
from stainshift.plan.plan import Plan


def _label(job: TrainJob) -> str:
    if job.borrowed_from:
        return f"{job.method} (from {job.borrowed_from})"
    return job.model.settings.listed_as.format(name=job.method, mpp=job.model.mpp)


def model_lines(plan: Plan) -> list[str]:
    """Return a line for each kind of model and its stains, with the number of its trainings."""
    models = Counter(
        (_label(job), job.model.settings.listed(job.model.stains)) for job in plan.all_of(TrainJob)
    )
    return [f"  {count} × {label}: {stains}" for (label, stains), count in models.items()]
