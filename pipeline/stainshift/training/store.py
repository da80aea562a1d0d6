"""The model store: a folder per model, which only `stainshift prune --yes` deletes. Imports no torch.

model.json              written last, so a model that has one is finished
weights.safetensors
history.csv, train.log
snapshots/epoch-N.safetensors
resume/step-N.pt        the two newest checkpoints, until the model is finished
progress.json           how far the last job got, and why it failed
"""

import fcntl
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from stainshift.study.base import KEY_LENGTH, Frozen, Problem
from stainshift.study.files import write_bytes, write_text
from stainshift.study.model_spec import STORE, ModelSpec

FORMAT = 1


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


@dataclass(frozen=True)
class StoredModel:
    folder: Path

    @property
    def card_file(self) -> Path:
        return self.folder / "model.json"

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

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
    def finished(self) -> bool:
        return self.card_file.is_file() and self.weights.is_file()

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
        if not self.finished:
            raise Problem(
                f"{self.folder} holds no finished model. Name a folder under models/, or run its study again."
            )
        try:
            content = json.loads(self.card_file.read_bytes())
            require_known_format(content["format"], self.card_file)
            return ModelCard.model_validate(content)
        except (ValueError, KeyError, TypeError) as error:
            raise Problem(f"{self.card_file} is damaged ({error}). Restore it from a backup.") from None

    def copy_from(self, other: "StoredModel") -> None:
        for path in (other.history, other.weights, other.card_file):
            write_bytes(self.folder / path.name, path.read_bytes())

    def progress(self) -> Progress:
        try:
            return Progress.model_validate_json((self.folder / "progress.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return Progress()

    def record(self, progress: Progress) -> None:
        write_text(self.folder / "progress.json", progress.model_dump_json())

    @contextmanager
    def lock(self, *, wait: bool) -> Iterator[None]:
        """Be the only writer, or raise `BlockingIOError`. The system frees the lock of a killed job."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / ".lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            yield

    @property
    def in_training(self) -> bool:
        try:
            with (self.folder / ".lock").open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False


def stored_models(study_folder: Path) -> dict[str, StoredModel]:
    """Every model folder by its key. Of two folders with one key, a finished one is taken."""
    folders = sorted((study_folder / STORE).glob("*-*/"))
    models = [StoredModel(path) for path in folders if re.search(f"-[0-9a-f]{{{KEY_LENGTH}}}$", path.name)]
    return {model.folder.name[-KEY_LENGTH:]: model for model in sorted(models, key=lambda m: m.finished)}
