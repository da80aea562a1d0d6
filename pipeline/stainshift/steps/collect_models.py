"""Gather the models' training histories, and record where the results come from."""

import platform
from importlib import metadata

import pandas as pd

from stainshift import __version__
from stainshift.config.model_recipes import OF_TASK
from stainshift.core.csv_files import write_csv
from stainshift.core.result_files import RESULTS_SO_FAR
from stainshift.plan.jobs import Result, ScoreJob, TrainJob
from stainshift.plan.plan import Plan
from stainshift.report.provenance import Provenance, ScoredTranslation
from stainshift.steps.support.context import Context
from stainshift.store.models import FORMAT, StoredModel

PACKAGES = {
    "torch",
    "numpy",
    "scipy",
    "pillow",
    "simplejpeg",
    "scikit-image",
    "shapely",
    "snakemake",
    "openslide-python",
    "openslide-bin",
    "pyvips",
    "pyvips-binary",
    "tifffile",
    "imagecodecs",
    "transformers",
    "onnxruntime",
}
MODEL_COLUMNS = [
    *("model", "kind", "method", "stains", "seed"),
    *("steps", "kept_epoch", "validation_loss", "seconds", "devices", "mpp", "fold"),
]
HISTORY_COLUMNS = ["model", "step", "epoch", "quantity", "value"]


def _package_versions() -> dict[str, str]:
    installed = {
        package.name.lower().replace("_", "-"): package.version for package in metadata.distributions()
    }
    versions = {name: installed[name] for name in sorted(PACKAGES) if name in installed}
    # The record of a checkout's installation keeps the version that it had then.
    return {"python": platform.python_version(), **versions, "stainshift": __version__}


def _scored(plan: Plan) -> tuple[ScoredTranslation, ...]:
    """Return each scored translation once, although several jobs may share out its images."""
    scored = [
        ScoredTranslation(**job.translation.columns(), model_recipe=job.recipe)
        for job in plan.all_of(ScoreJob)
        if job.recipe != OF_TASK and plan.samples[job.samples[0]].annotation
    ]
    return tuple(dict.fromkeys(scored))


def _provenance(context: Context, devices: set[str]) -> Provenance:
    plan = context.plan
    return Provenance(
        format=FORMAT,
        study=plan.study,
        unfinished=context.files is RESULTS_SO_FAR,
        scored=_scored(plan),
        task_methods=plan.task_methods,
        targets=plan.targets,
        notes=plan.notes,
        samples=tuple(plan.samples.values()),
        models=tuple(model.folder for model in plan.models),
        keys={step: result.key for step, result in plan.results.items() if result.inputs},
        packages=_package_versions(),
        code_revision=context.launch.revision,
        devices=tuple(sorted(devices)),
    )


def run(context: Context, result: Result) -> None:
    plan, files = context.plan, context.files
    models, histories, devices = [], [], set()
    for job in plan.all_of(TrainJob, result.inputs):
        stored, model = StoredModel(plan.model_folder(job.name)), job.model
        card = stored.card()
        devices |= set(card.devices)
        described = {"model": job.name, "kind": model.settings.kind, "method": job.method, "seed": model.seed}
        joined = {"stains": model.settings.listed(model.stains), "devices": ", ".join(card.devices)}
        models.append(card.model_dump() | described | joined | {"mpp": model.mpp, "fold": job.fold})
        histories.append(pd.read_csv(stored.history).assign(model=job.name)[HISTORY_COLUMNS])
    for job in context.unfinished:
        if (file := StoredModel(plan.model_folder(job.name)).history).is_file():
            histories.append(pd.read_csv(file).assign(model=job.name)[HISTORY_COLUMNS])
    histories = [history for history in histories if len(history)]  # An empty one has no numeric columns.
    write_csv(files.models, pd.DataFrame(models, columns=MODEL_COLUMNS).astype({"fold": "Int64"}))
    write_csv(files.history, pd.concat(histories) if histories else pd.DataFrame(columns=HISTORY_COLUMNS))
    _provenance(context, devices).write(files.provenance)
