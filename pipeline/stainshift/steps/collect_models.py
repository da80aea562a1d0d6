"""Gather the models' training histories, and record where the results come from."""

import json
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from stainshift.core.csv_files import write_csv
from stainshift.core.files import write_text
from stainshift.core.result_files import RESULTS_SO_FAR
from stainshift.plan.jobs import Result, ScoreJob, TrainJob
from stainshift.steps.support.context import Context
from stainshift.store.models import FORMAT, StoredModel

PACKAGES = {
    "stainshift",
    "torch",
    "numpy",
    "scipy",
    "pillow",
    "simplejpeg",
    "scikit-image",
    "shapely",
    "snakemake",
}
PACKAGES |= {"openslide-python", "openslide-bin", "pyvips", "pyvips-binary", "tifffile", "imagecodecs"}
MODEL_COLUMNS = [
    *("model", "kind", "method", "stains", "seed"),
    *("steps", "kept_epoch", "validation_loss", "seconds", "devices"),
]
HISTORY_COLUMNS = ["model", "step", "epoch", "quantity", "value"]


def _provenance(context: Context, devices: list[str]) -> dict[str, Any]:
    plan = context.plan
    installed = {
        package.name.lower().replace("_", "-"): package.version for package in metadata.distributions()
    }
    stat = {"stat"}
    scored = (
        job.translation.columns() | {"model_recipe": job.recipe}
        for job in plan.all_of(ScoreJob)
        if job.recipe != "segmentation"
    )
    return {
        "format": FORMAT,
        "study": plan.study.model_dump(mode="json", exclude={"report"}),
        "unfinished": context.files is RESULTS_SO_FAR,
        "scored": list({str(row): row for row in scored}.values()),
        "task_methods": plan.task_methods,
        "targets": plan.targets,
        "notes": plan.notes,
        "samples": [s.model_dump(exclude={"image": stat, "annotation": stat}) for s in plan.samples.values()],
        "models": [model.folder for model in plan.models],
        "keys": {step: result.key for step, result in plan.results.items() if result.inputs},
        "packages": {"python": platform.python_version()}
        | {name: installed[name] for name in sorted(PACKAGES & set(installed))},
        "code_revision": context.launch.revision,
        "devices": devices,
    }


def run(context: Context, result: Result) -> list[Path]:
    plan, files = context.plan, context.files
    models, histories, devices = [], [], set()
    for job in plan.all_of(TrainJob, result.inputs):
        stored, model = StoredModel(plan.model_folder(job.name)), job.model
        card = stored.card()
        devices |= set(card.devices)
        described = {"model": job.name, "kind": model.settings.kind, "method": job.method, "seed": model.seed}
        joined = {"stains": " ↔ ".join(model.stains), "devices": ", ".join(card.devices)}
        models.append(card.model_dump() | described | joined)
        histories.append(pd.read_csv(stored.history).assign(model=job.name)[HISTORY_COLUMNS])
    write_csv(files.models, pd.DataFrame(models, columns=MODEL_COLUMNS))
    write_csv(files.history, pd.concat(histories) if histories else pd.DataFrame(columns=HISTORY_COLUMNS))
    write_text(
        files.provenance, json.dumps(_provenance(context, sorted(devices)), indent=2, ensure_ascii=False)
    )
    return [files.models, files.history, files.provenance]
