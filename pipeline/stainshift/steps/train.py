"""Train one model into the store, and leave a receipt for Snakemake."""

from stainshift.steps.context import Context
from stainshift.steps.device import device_for
from stainshift.study.files import write_text
from stainshift.study.jobs import TrainJob
from stainshift.study.settings import PixelCNNSettings
from stainshift.training.session import Session, train
from stainshift.training.store import StoredModel


def run(context: Context, job: TrainJob) -> None:
    plan, settings = context.plan, job.model.settings
    session = Session(
        model=job.model,
        train=[plan.outputs(names) for names in job.train],
        val=plan.outputs(job.val),
        stored=StoredModel(plan.model_folder(job.name)),
        device=device_for(context),
        processes=max(1, min(context.gpus, settings.batch_size))
        if isinstance(settings, PixelCNNSettings)
        else 1,
        checkpoint_seconds=context.launch.cluster.seconds_between_checkpoints(plan.study.preset),
        start=StoredModel(plan.model_folder(job.start)).weights if job.start else None,
    )
    train(session)
    write_text(job.output, "")
