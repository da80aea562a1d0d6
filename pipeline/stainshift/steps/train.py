"""Train one model into the store, and leave a receipt for Snakemake."""

from functools import partial

from stainshift.config.models import PixelCNNSettings
from stainshift.core.files import write_text
from stainshift.plan.jobs import TrainJob
from stainshift.plan.plan import STATE
from stainshift.scoring.snapshots import check_snapshot
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import unopened_device
from stainshift.store.encoders import encoder_folder, give_encoder
from stainshift.store.models import StoredModel
from stainshift.training.session import Session, train
from stainshift.training.tuning import Tuning


def run(context: Context, job: TrainJob) -> None:
    plan, settings = context.plan, job.model.settings
    device, cluster = unopened_device(context), context.launch.cluster
    stored, patches = StoredModel(plan.model_folder(job.name)), [plan.outputs(names) for names in job.train]
    shares_batches = isinstance(settings, PixelCNNSettings)
    session = Session(
        model=job.model,
        train=patches,
        val=plan.outputs(job.val),
        stored=stored,
        device=device,
        processes=max(1, min(context.gpus, dict(settings)["batch_size"])) if shares_batches else 1,
        checkpoint_seconds=cluster.seconds_between_checkpoints(plan.study.preset),
        start=StoredModel(plan.model_folder(job.start)).weights if job.start else None,
        tuning=Tuning(STATE / "tuning") if device.type == "cuda" and cluster.tuned_steps else None,
        on_snapshot=partial(check_snapshot, job.model, stored, patches, device),
    )
    if settings.frozen_encoder and not stored.finished:
        give_encoder(encoder_folder(settings.frozen_encoder), stored.encoder_folder)
    train(session)
    write_text(job.output, "")
