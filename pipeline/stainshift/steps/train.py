"""Train one model into the store, and leave a receipt for Snakemake."""

from stainshift.config.models import PixelCNNSettings
from stainshift.config.segmenters import PretrainedSettings
from stainshift.core.files import write_text
from stainshift.plan.jobs import TrainJob
from stainshift.plan.plan import STATE
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import unopened_device
from stainshift.store.encoders import encoder_folder, give_encoder
from stainshift.store.models import StoredModel
from stainshift.training.session import Session, train
from stainshift.training.tuning import Tuning


def run(context: Context, job: TrainJob) -> None:
    plan, settings = context.plan, job.model.settings
    device, cluster = unopened_device(context), context.launch.cluster
    session = Session(
        model=job.model,
        train=[plan.outputs(names) for names in job.train],
        val=plan.outputs(job.val),
        stored=StoredModel(plan.model_folder(job.name)),
        device=device,
        processes=max(1, min(context.gpus, settings.batch_size))
        if isinstance(settings, PixelCNNSettings)
        else 1,
        checkpoint_seconds=cluster.seconds_between_checkpoints(plan.study.preset),
        start=StoredModel(plan.model_folder(job.start)).weights if job.start else None,
        tuning=Tuning(STATE / "tuning") if device.type == "cuda" and cluster.tuned_steps else None,
    )
    if isinstance(settings, PretrainedSettings) and not session.stored.finished:
        give_encoder(encoder_folder(settings.facts), session.stored.encoder_folder)
    train(session)
    write_text(job.output, "")
