"""Which stored models a study has trained itself, and which other studies use them.

.stainshift/trained/NAME     one of its jobs trained this model; holds the store's path if that is elsewhere
.stainshift/uses.json        the models outside its folder that its last launch used
models/NAME/.used-by/ID      the path of a study that reaches this model through a link or `model:`
"""

import json
from contextlib import suppress
from pathlib import Path

from stainshift.config.model_spec import STORE
from stainshift.core.files import write_text
from stainshift.core.hashing import digest
from stainshift.core.result_files import RESULTS
from stainshift.plan.plan import STATE, Plan
from stainshift.store.models import StoredModel, has_key

TRAINED = STATE / "trained"
USES = STATE / "uses.json"


def _outside(folder: Path, stored: StoredModel) -> str:
    """The folder that really holds the model, or nothing if that is in the study's own store."""
    holder = stored.folder.resolve().parent
    return "" if holder.is_relative_to(folder.resolve() / STORE) else str(holder)


def note_training(folder: Path, stored: StoredModel) -> None:
    write_text(folder / TRAINED / stored.folder.name, _outside(folder, stored))


def forget_training(folder: Path, stored: StoredModel) -> None:
    (folder / TRAINED / stored.folder.name).unlink(missing_ok=True)


def was_trained_here(folder: Path, stored: StoredModel) -> bool:
    note = folder / TRAINED / stored.folder.name
    return note.is_file() and note.read_text("utf-8") == _outside(folder, stored)


def move(folder: Path, stored: StoredModel, destination: Path) -> None:
    """Rename a model's folder, or the link to it."""
    trained_here = was_trained_here(folder, stored)
    destination.parent.mkdir(exist_ok=True)
    if stored.folder.is_symlink():
        destination.symlink_to(stored.folder.resolve())
        stored.folder.unlink()
    else:
        stored.folder.rename(destination)
    if trained_here:
        note_training(folder, StoredModel(destination))
        forget_training(folder, stored)


def borrowed_folders(folder: Path, plan: Plan) -> set[Path]:
    """The model folders that the study file names under `model:`, with links followed."""
    lent = [method.borrowed for method in plan.study.all_methods]
    lent += [segmenter.borrowed for segmenter in plan.study.outside_segmenters]
    paths = (borrowed.path for borrowed in lent if borrowed)
    return {(folder / Path(path).expanduser()).resolve() for path in paths}


def announce_use(folder: Path, plan: Plan) -> None:
    """Record this study in each model that it uses outside its folder, so that no other study prunes it."""
    planned = {(folder / plan.model_folder(model.folder)).resolve() for model in plan.models}
    used = [StoredModel(path) for path in sorted(planned | borrowed_folders(folder, plan))]
    outside = [stored for stored in used if _outside(folder, stored) and has_key(stored.folder)]
    write_text(folder / USES, json.dumps([_identity(stored) for stored in outside]))
    for stored in outside:
        if stored.folder.is_dir():
            announce_use_of(folder, stored)


def announce_use_of(folder: Path, stored: StoredModel) -> None:
    study = str(folder.resolve())
    if _outside(folder, stored):
        with suppress(OSError):  # Another lab's store may be read-only.
            write_text(stored.users_folder / digest(study), study)


def _identity(stored: StoredModel) -> list[str]:
    """The model's store and key, which stay when it is renamed."""
    real = stored.folder.resolve()
    return [str(real.parent), real.name.rpartition("-")[2]]


def other_users(folder: Path, stored: StoredModel) -> list[Path]:
    """The other studies that are recorded in the model, unless their last launch did without it."""
    users = []
    for record in sorted(stored.users_folder.glob("[!.]*")):
        study = Path(record.read_text("utf-8"))
        try:
            in_use = _identity(stored) in json.loads((study / USES).read_bytes())
        except OSError:  # It may have moved, or be out of sight from this machine.
            in_use = True
        if in_use and study != folder.resolve():
            users.append(study)
    return users


def is_anothers(folder: Path, stored: StoredModel) -> bool:
    """Whether a link leads to a model that is not this study's alone."""
    if not _outside(folder, stored):
        return False
    beside_store = stored.folder.resolve().parent.parent
    in_a_study = (beside_store / STATE).is_dir() or (beside_store / RESULTS.provenance).is_file()
    linked_in = stored.folder.is_symlink() and not was_trained_here(folder, stored)
    return (in_a_study and beside_store != folder.resolve()) or linked_in or bool(other_users(folder, stored))
