"""The model store: a folder per model, which only `stainshift prune --yes` deletes. Imports no torch.

model.json              written last, so a model that has one is finished
weights.safetensors
README.md               the card for people and for Hugging Face, written with the study's report
encoder/                a pretrained segmenter's encoder, as Hugging Face has it
onnx/                   an exported network, with its external weights
history.csv, train.log
snapshots/epoch-N.safetensors
snapshots/epoch-N.json  the quality checks that this snapshot failed when it was stored
snapshots/epoch-N.png   a fixed set of its translations: a row for each stain that it translates into
unfinished.json         what is being trained, so that snapshots can be applied before the end
resume/step-N.pt        the two newest checkpoints, until the model is finished
progress.json           how far the last job got, and why it failed
learnt-from.json        the hashes of other models' weights, if it learns from any
.trainer                names the one job that may write here
.used-by/               the other studies that use it
"""

import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from stainshift.config.model_spec import STORE, ModelSpec
from stainshift.config.registry import model_kinds
from stainshift.core import locks
from stainshift.core.errors import Problem
from stainshift.core.files import PARTIAL_PREFIX, write_text
from stainshift.core.hashing import KEY_LENGTH
from stainshift.core.records import Frozen
from stainshift.store.outputs import RECORDS, Output

FORMAT = 1
WEIGHTS = "weights.safetensors"
DAMAGED = (
    "is damaged: it is empty or cut short. Restore it from a backup, or delete it to train the model again."
)
ENCODER_FILES = (
    "config.json",
    "preprocessor_config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
)
README = "README.md"
ENCODER_NOTICES = (README, "LICENSE*")
"""An encoder's own card and licence. They go wherever it goes, and are no part of its hash."""
EMPTY_HISTORY = "step,epoch,quantity,value\n"
Teachers = dict[str, str | None]
"""By a model's key, the hash of its weights. None if they were gone when the note was made."""


class ModelCard(Frozen):
    """`model.json`: enough to rebuild and apply the model, and how it was trained."""

    format: int = FORMAT
    model: ModelSpec
    steps: int
    kept_epoch: int
    validation_loss: float | None
    seconds: float
    devices: tuple[str, ...]


class Progress(Frozen):
    step: int = 0
    steps: int = 0
    seconds_left: float | None = None
    error: str | None = None


def require_known_format(found: int, path: Path) -> None:
    if found > FORMAT:
        raise Problem(f"{path} has format {found}, and this stainshift reads up to {FORMAT}. Upgrade it.")


def require_known_results(provenance: Path) -> None:
    """A run would overwrite those of a newer release, and a reader misread them."""
    if provenance.is_file():
        with provenance.open("rb") as file:  # The format is its first key.
            if stated := re.search(rb'"format": (\d+)', file.read(64)):
                require_known_format(int(stated[1]), provenance)


def _is_whole(weights: Path) -> bool:
    """Return whether a safetensors file is as long as its header says."""
    try:
        with safe_open(weights, "numpy"):
            return True
    except SafetensorError:
        return False


@dataclass(frozen=True)
class StoredModel:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name.rpartition("-")[0]

    @property
    def key(self) -> str:
        return self.folder.name.rpartition("-")[2]

    @property
    def card_file(self) -> Path:
        return self.folder / "model.json"

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    @property
    def readme(self) -> Path:
        return self.folder / README

    @property
    def readme_output(self) -> Output:
        """Its record tells the card that stainshift wrote from a file of the user's."""
        return Output(self.folder, README)

    def readme_files(self) -> list[Path]:
        """Return the card unless it is the user's, and its record."""
        output = self.readme_output
        return [output.record_file] if output.is_users(self.readme) else [self.readme, output.record_file]

    @property
    def history(self) -> Path:
        return self.folder / "history.csv"

    @property
    def log(self) -> Path:
        return self.folder / "train.log"

    @property
    def resume_folder(self) -> Path:
        return self.folder / "resume"

    @property
    def unfinished_file(self) -> Path:
        return self.folder / "unfinished.json"

    @property
    def encoder_folder(self) -> Path:
        return self.folder / "encoder"

    @property
    def onnx_folder(self) -> Path:
        return self.folder / "onnx"

    def network_files(self) -> list[Path]:
        """Those of a pretrained encoder or an exported network."""
        patterns = [*(f"encoder/{pattern}" for pattern in (*ENCODER_FILES, *ENCODER_NOTICES)), "onnx/**/*"]
        return [path for pattern in patterns for path in self.folder.glob(pattern) if path.is_file()]

    @property
    def trainer_file(self) -> Path:
        return self.folder / ".trainer"

    @property
    def users_folder(self) -> Path:
        return self.folder / ".used-by"

    @property
    def finished(self) -> bool:
        return self.card_file.is_file() and self.weights.is_file() and _is_whole(self.weights)

    @property
    def damaged(self) -> bool:
        """It was finished once, so it is not trained again unasked."""
        return self.card_file.is_file() and self.weights.is_file() and not _is_whole(self.weights)

    @property
    def has_learnt(self) -> bool:
        return self.finished or bool(self.checkpoint_steps())

    def snapshot(self, epoch: int) -> Path:
        return self.folder / "snapshots" / f"epoch-{epoch}.safetensors"

    def snapshot_epochs(self) -> list[int]:
        files = self.folder.glob("snapshots/epoch-*.safetensors")
        return sorted(int(file.stem.removeprefix("epoch-")) for file in files)

    def checkpoint(self, step: int) -> Path:
        return self.resume_folder / f"step-{step}.pt"

    def checkpoint_steps(self) -> list[int]:
        """Newest first."""
        files = self.resume_folder.glob("step-*.pt")
        return sorted((int(file.stem.removeprefix("step-")) for file in files), reverse=True)

    def card(self) -> ModelCard:
        if self.damaged:
            raise Problem(f"{self.weights} {DAMAGED}")
        if not self.finished:
            raise Problem(
                f"{self.folder} holds no finished model. Name a folder under models/, or run its study again."
            )
        try:
            content = json.loads(self.card_file.read_bytes())
            require_known_format(content["format"], self.card_file)
            if (kind := content["model"]["settings"]["kind"]) not in model_kinds():
                raise Problem(
                    f"{self.folder} holds a model of the unknown method '{kind}'. Install its plugin, or "
                    "name that with --plugin or under the study's `plugins`."
                )
            return ModelCard.model_validate(content)
        except (ValueError, KeyError, TypeError) as error:
            raise Problem(f"{self.card_file} is damaged ({error}). Restore it from a backup.") from None

    def spec_for(self, epoch: int | None) -> ModelSpec:
        """A snapshot can be applied before the model is finished."""
        if self.finished or self.damaged or not self.unfinished_file.is_file():
            return self.card().model
        if epoch is None:
            epochs = ", ".join(map(str, self.snapshot_epochs())) or "none yet"
            raise Problem(f"{self.folder} is not finished. Choose a snapshot with --epoch. It has: {epochs}.")
        return ModelSpec.model_validate_json(self.unfinished_file.read_bytes())

    def snapshot_flags(self) -> dict[int, list[list[str]]]:
        """By epoch, and then for each stain that it translates into, the quality checks that failed."""
        files = {epoch: self.snapshot(epoch).with_suffix(".json") for epoch in self.snapshot_epochs()}
        return {epoch: json.loads(file.read_bytes()) for epoch, file in files.items() if file.is_file()}

    def amend_card(self, **described: object) -> None:
        """Change what `model.json` says of the model, and leave its other keys as their writer had them."""
        content = json.loads(self.card_file.read_bytes())
        content["model"] |= described
        write_text(self.card_file, json.dumps(content, indent=2, ensure_ascii=False))

    def teachers(self) -> Teachers:
        try:
            return json.loads((self.folder / "learnt-from.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return {}

    def note_teachers(self, teachers: Teachers) -> None:
        write_text(self.folder / "learnt-from.json", json.dumps(teachers, indent=2))

    def own_files(self) -> list[Path]:
        """Those that stainshift writes, with `model.json` first."""
        names = [path.name for path in (self.card_file, self.weights, self.history, self.log)]
        patterns = [*names, "progress.json", "learnt-from.json", ".lock", ".trainer", ".used-by/*"]
        patterns += ["snapshots/epoch-*[0-9].safetensors", "resume/step-*[0-9].pt", f"**/{PARTIAL_PREFIX}*"]
        patterns += ["unfinished.json", "snapshots/epoch-*[0-9].json", "snapshots/epoch-*[0-9].png"]
        patterns += ["resume/tuned-step-failed.txt"]
        found = [*(path for pattern in patterns for path in self.folder.glob(pattern)), *self.network_files()]
        found += self.readme_files()
        return [path for path in dict.fromkeys(found) if path.is_file() and not path.parent.is_symlink()]

    def delete(self) -> None:
        """A half-deleted model never looks finished. A user's files stay, and the folder with them."""
        for path in self.own_files():
            path.unlink()
        subfolders = self.snapshot(1).parent, self.resume_folder, self.encoder_folder, self.users_folder
        for folder in (*subfolders, self.onnx_folder, self.folder / RECORDS, self.folder):
            with suppress(OSError):
                folder.rmdir()

    def progress(self) -> Progress:
        try:
            return Progress.model_validate_json((self.folder / "progress.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return Progress()

    def record(self, progress: Progress) -> None:
        write_text(self.folder / "progress.json", progress.model_dump_json())

    def lock(self, *, wait: bool) -> BinaryIO:
        """Be the only writer while the returned file is open, or raise `BlockingIOError`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return locks.lock(self.folder / ".lock", wait=wait)

    @property
    def in_training(self) -> bool:
        return locks.is_locked(self.folder / ".lock")


def has_key(folder: Path) -> bool:
    return re.search(f"-[0-9a-f]{{{KEY_LENGTH}}}$", folder.name) is not None


def models_in(store: Path) -> list[StoredModel]:
    """The folders that are named as models are. Some may be a user's."""
    return [StoredModel(path) for path in sorted(store.glob("*-*/")) if has_key(path)]


def stored_models(study_folder: Path) -> dict[str, StoredModel]:
    """Every model folder by its key. Of several with one key, a finished one is taken, and then no link."""
    by_key = defaultdict(list)
    for model in models_in(study_folder / STORE):
        by_key[model.key].append(model)
    for models in by_key.values():
        if len(models) > 1:
            models.sort(key=lambda model: (model.finished, not model.folder.is_symlink()))
    return {key: models[-1] for key, models in by_key.items()}
