"""Copying into the store the models that a study does not train, where jobs and commands find them."""

import shutil
from pathlib import Path

from stainshift.config.outside import ImagesSettings, OnnxSettings
from stainshift.core.errors import Problem
from stainshift.core.files import replacing, sha256, write_bytes, write_text
from stainshift.core.hashing import joint_hash
from stainshift.plan.jobs import TrainJob
from stainshift.store.model_owners import is_anothers
from stainshift.store.models import EMPTY_HISTORY, ModelCard, StoredModel

NO_WEIGHTS = (8).to_bytes(8, "little") + b"{}      "
"""A safetensors file without any tensor."""


def _copy(source: Path, destination: Path) -> None:
    with replacing(destination) as partial:
        shutil.copyfile(source, partial)


def _copy_network(file: Path, settings: OnnxSettings, stored: StoredModel) -> None:
    names = file.name, *settings.weights_files
    for name in names:
        if not (file.parent / name).is_file():
            raise Problem(f"{file.parent / name} is missing, and the study has no copy of it. Bring it back.")
        _copy(file.parent / name, stored.onnx_folder / name)
    if (
        not settings.facts
        or joint_hash(sha256(stored.onnx_folder / n) for n in names) != settings.facts.sha256
    ):
        raise Problem(f"{file} changed while the study was being launched. Run again.")


def bring_in(study_folder: Path, job: TrainJob, stored: StoredModel) -> None:
    """Copy the model unless it is there. `model.json` comes last, so a cut copy never looks finished."""
    assert job.borrowed_from is not None
    if stored.finished:
        # An exported network's specks follow from the study's annotations, which its key does not hold.
        specks = job.model.least_object_um2
        if stored.card().model.least_object_um2 != specks and not is_anothers(study_folder, stored):
            stored.amend_card(least_object_um2=specks)
        return
    source, settings = study_folder / Path(job.borrowed_from).expanduser(), job.model.settings
    if (theirs := StoredModel(source)).card_file.is_file():
        for path in (*theirs.network_files(), theirs.history, theirs.weights, theirs.card_file):
            _copy(path, stored.folder / path.relative_to(source))
        return
    if isinstance(settings, OnnxSettings):
        _copy_network(source, settings, stored)
    elif not isinstance(settings, ImagesSettings):
        raise Problem(f"{job.borrowed_from} holds no finished model, and the study has no copy of it.")
    write_text(stored.history, EMPTY_HISTORY)
    write_bytes(stored.weights, NO_WEIGHTS)
    card = ModelCard(model=job.model, steps=0, kept_epoch=0, validation_loss=None, seconds=0, devices=())
    write_text(stored.card_file, card.model_dump_json(indent=2))
