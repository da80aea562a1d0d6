"""Deciding whether a training takes the tuned step, by a trial that a study makes once and remembers.

FOLDER/KEY/verdict.json     for one kind of training on one kind of GPU, with one torch
FOLDER/KEY/compiled/        what the trial compiled, which the trainings reuse
"""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from pydantic import ValidationError

from stainshift.config.models import ModelSettings
from stainshift.core.code_keys import code_key
from stainshift.core.errors import NeedsNewProcess, Paused
from stainshift.core.files import write_text
from stainshift.core.hashing import digest
from stainshift.core.locks import lock
from stainshift.networks.precision import precision
from stainshift.training import distributed
from stainshift.training.devices import device_name, prepare_for_training
from stainshift.training.recipe import Recipe
from stainshift.training.trial import Trial, Tuner, Verdict
from stainshift.training.updates import EagerUpdate, TunedUpdate, Update
from stainshift.training.worker import Worker, WorkerFailed, first_line

CACHE_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"
log = logging.getLogger(__name__)


def _trial(settings: ModelSettings, device: torch.device, tuner: Tuner, cache: Path) -> Iterator[Verdict]:
    os.environ[CACHE_VARIABLE] = str(cache)
    prepare_for_training(device)
    yield Trial(settings, device, tuner).run().verdict()


@contextmanager
def _in_turn(folder: Path, stop_requested: Callable[[], bool]) -> Iterator[None]:
    """Hold the folder's lock, so that jobs that start together wait for the first one's trial."""
    folder.mkdir(parents=True, exist_ok=True)
    while not stop_requested():
        try:
            held = lock(folder / ".lock", wait=False)
        except BlockingIOError:
            time.sleep(0.2)
        else:
            with held:
                yield
            return
    raise Paused("Stopped before the next step. Run again to go on.")


def _eager(reason: str, recipe: Recipe) -> Update:
    log.info("Taking eager steps, because %s.", reason)
    return EagerUpdate(recipe)


def _failed_anywhere(failed_here: bool) -> bool:
    """Return whether any of the training's processes has failed or died. Their GPUs may be past asking."""
    try:
        return distributed.anyone(failed_here, device=torch.device("cpu"))[0]
    except RuntimeError:
        return True


def _tuned(reason: str, tuner: Tuner, cache: Path, failure_note: Path, recipe: Recipe) -> Update:
    """Set up the tuned step. If that fails, the note says why and makes the next start eager.

    The note is written beforehand, since a failed recording can also end the process.
    """
    os.environ[CACHE_VARIABLE] = str(cache)
    leads, update = distributed.rank() == 0, None
    fault = "a process failed or was killed meanwhile"
    if leads:
        write_text(failure_note, fault)
    try:
        update = tuner(recipe)
    except Exception as error:
        log.exception("Setting up the tuned step failed.")
        fault = first_line(error)
    if _failed_anywhere(update is None) or update is None:
        if leads:
            write_text(failure_note, fault)
        raise NeedsNewProcess("Starting afresh in a new process, without the tuned step.")
    if leads:
        failure_note.unlink(missing_ok=True)
    log.info("Taking tuned steps, because %s.", reason)
    return update


@dataclass(frozen=True)
class Tuning:
    folder: Path
    tuner: Tuner = TunedUpdate
    least_steps: int = 2000
    """A shorter training would be over before its networks were compiled."""

    def select_update(
        self,
        settings: ModelSettings,
        steps: int,
        device: torch.device,
        stop_requested: Callable[[], bool],
        failure_note: Path,
    ) -> Tuner:
        """Return a function that sets up the tuned or the eager step for a recipe, and logs why.

        It can be handed to other processes. `failure_note` is a file of this training. It counts for one
        start, since the cause may pass, and a later job may get another GPU.
        """
        if failure_note.exists():
            fault = failure_note.read_text("utf-8")
            failure_note.unlink()
            return partial(_eager, f"the tuned step passed its trial, but cannot be set up here: {fault}")
        if steps < self.least_steps:
            return partial(_eager, f"compiling does not pay for fewer than {self.least_steps:,} steps")
        code = code_key(__name__, *settings.code_modules())
        key = digest(settings.keyed(), device_name(device), precision(device), torch.__version__, code)
        folder = self.folder.absolute() / f"{settings.kind}-{key}"
        with _in_turn(folder, stop_requested):
            verdict = self._verdict(folder, settings, device, stop_requested)
        if verdict.accepted:
            return partial(_tuned, verdict.reason, self.tuner, folder / "compiled", failure_note)
        return partial(_eager, verdict.reason)

    def _verdict(
        self, folder: Path, settings: ModelSettings, device: torch.device, stop_requested: Callable[[], bool]
    ) -> Verdict:
        """The remembered verdict, or that of a new trial.

        A trial that crashes is not remembered, since the cause may pass: a full GPU, a node's compiler.
        """
        with suppress(FileNotFoundError, ValidationError):
            return Verdict.model_validate_json((folder / "verdict.json").read_bytes())
        log.info("Trying the tuned step on this %s. That takes a few minutes, once.", device_name(device))
        try:
            with Worker(_trial, settings, device, self.tuner, folder / "compiled") as worker:
                verdict = worker.next(stop_requested)
        except WorkerFailed as failure:
            return Verdict(accepted=False, reason=f"the trial of the tuned step failed: {failure}")
        write_text(folder / "verdict.json", verdict.model_dump_json())
        return verdict
