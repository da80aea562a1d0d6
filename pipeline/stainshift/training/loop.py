"""The one training loop.

A single step counter decides the learning rate, the patches and the random numbers. A resumed training
therefore equals an unbroken one, bit for bit on the same CPU.
"""

import csv
import io
import logging
import math
import shutil
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from datetime import timedelta

import torch
from torch import Tensor

from stainshift.config.model_spec import ModelSpec
from stainshift.core.errors import Paused, Problem
from stainshift.core.files import write_text
from stainshift.networks.precision import precision
from stainshift.store.models import ModelCard, Progress, StoredModel
from stainshift.training import distributed
from stainshift.training.devices import device_name
from stainshift.training.overlap import ahead, readers
from stainshift.training.recipe import Recipe
from stainshift.training.updates import EagerUpdate, Update, take_step
from stainshift.training.weights import copy_weights, newest_checkpoint, save_checkpoint, save_weights

HISTORY_POINTS = 200
LOG_SECONDS = 10
log = logging.getLogger(__name__)


@dataclass
class Record:
    """What a checkpoint holds besides the networks and optimisers."""

    step: int = 0
    history: list[tuple[int, float, str, float]] = field(default_factory=list)
    """Step, epoch, quantity and value."""
    losses: dict[str, Tensor] = field(default_factory=dict)
    """Sums over the steps since `losses_from`. They stay on the device, so that a step waits for nothing."""
    losses_from: int = 0
    best_loss: float | None = None
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    seconds: float = 0
    devices: list[str] = field(default_factory=list)


class Trainer:
    """Takes a recipe from its newest checkpoint to a finished model. The caller holds the model's lock."""

    def __init__(
        self,
        recipe: Recipe,
        spec: ModelSpec,
        stored: StoredModel,
        make_update: Callable[[Recipe], Update] = EagerUpdate,
        on_snapshot: Callable[[int], None] | None = None,
    ) -> None:
        self.on_snapshot = on_snapshot
        self.recipe = recipe
        self.spec = spec
        self.stored = stored
        self.leads = distributed.rank() == 0
        self.record = self._resume()
        self.update = make_update(recipe)  # Only now: resuming replaces tensors that a graph would hold.
        self.first_step = self.record.step
        self.reads = ahead(recipe.read, range(self.first_step, recipe.steps), readers(recipe.device))
        self.earlier_seconds = self.record.seconds
        self.started = time.monotonic()
        self.logged = -math.inf

    def _resume(self) -> Record:
        state = newest_checkpoint(self.stored)
        record = Record(**state["record"]) if state else Record()
        if state:
            self.recipe.load_state_dict(state["recipe"])
            for optimiser, saved in zip(self.recipe.optimisers, state["optimisers"], strict=True):
                optimiser.load_state_dict(saved)
        record.losses = {name: value.to(self.recipe.device) for name, value in record.losses.items()}
        device = f"{device_name(self.recipe.device)} in {precision(self.recipe.device)}"
        record.devices = sorted({*record.devices, device})
        verb = "Resuming" if state else "Starting"
        log.info(
            "%s at step %d of %d on %d × %s", verb, record.step, self.recipe.steps, distributed.size(), device
        )
        return record

    def run(self, *, checkpoint_seconds: float, stop_requested: Callable[[], bool]) -> None:
        with closing(self.reads):
            self._take_steps(checkpoint_seconds, stop_requested)
        if self.leads:
            self._finish()

    def _take_steps(self, checkpoint_seconds: float, stop_requested: Callable[[], bool]) -> None:
        recipe, record = self.recipe, self.record
        saved = time.monotonic()
        while record.step < recipe.steps:
            self._step()
            epoch, into_epoch = divmod(record.step, recipe.steps_per_epoch)
            if not into_epoch or record.step % math.ceil(recipe.steps / HISTORY_POINTS) == 0:
                self._note_losses()
            if not into_epoch:
                self._end_epoch(epoch)
            overdue = time.monotonic() - saved >= checkpoint_seconds
            stop, due = distributed.anyone(stop_requested(), overdue, device=recipe.device)
            if (stop or due) and record.step < recipe.steps:
                self._checkpoint()
                saved = time.monotonic()
                if stop:
                    raise Paused(f"Saved at step {record.step} of {recipe.steps}. Run again to go on.")

    def _step(self) -> None:
        record = self.record
        for name, loss in take_step(self.recipe, self.update, record.step, next(self.reads)).items():
            record.losses[name] = record.losses.get(name, 0) + loss
        record.step += 1

    def _note(self, quantity: str, value: float) -> None:
        if not math.isfinite(value):
            raise self._diverged(f"The {quantity} loss is {value}")
        step = self.record.step
        self.record.history.append((step, step / self.recipe.steps_per_epoch, quantity, value))

    def _diverged(self, symptom: str) -> Problem:
        kept = self.stored.checkpoint_steps()
        checkpoint = f"The checkpoint of step {kept[0]} is kept." if kept else "No checkpoint was due yet."
        return Problem(
            f"{symptom} at step {self.record.step} of {self.spec.name}: training has become non-finite. "
            f"{checkpoint} Try a lower learning_rate."
        )

    def _note_losses(self) -> None:
        record = self.record
        count = (record.step - record.losses_from) * distributed.size()
        means = {name: float(distributed.total(value)) / count for name, value in record.losses.items()}
        means["learning_rate"] = self.recipe.learning_rate(record.step - 1)
        for name, value in means.items():
            self._note(name, value)
        record.losses, record.losses_from = {}, record.step
        if self.leads and (time.monotonic() - self.logged > LOG_SECONDS or record.step == self.recipe.steps):
            self.logged = time.monotonic()
            left = self._record_progress()
            values = ", ".join(f"{name} {value:.4g}" for name, value in means.items())
            log.info("step %d of %d: %s, %s left", record.step, self.recipe.steps, values, left)

    def _record_progress(self) -> timedelta:
        step, steps = self.record.step, self.recipe.steps
        seconds_left = (time.monotonic() - self.started) / (step - self.first_step) * (steps - step)
        self.stored.record(Progress(step=step, steps=steps, seconds_left=seconds_left))
        self._write_history()
        return timedelta(seconds=round(seconds_left))

    def _write_history(self) -> None:
        history = io.StringIO()
        csv.writer(history).writerows([("step", "epoch", "quantity", "value"), *self.record.history])
        write_text(self.stored.history, history.getvalue())

    def _end_epoch(self, epoch: int) -> None:
        recipe, record = self.recipe, self.record
        if recipe.data.val is not None:
            recipe.eval()
            with torch.no_grad():
                loss = recipe.validation_loss(recipe.data.val)
            recipe.train()
            self._note("validation", loss)
            log.info("epoch %d of %d: validation %.4g", epoch, recipe.epochs, loss)
            if record.best_loss is None or loss < record.best_loss:
                record.best_loss, record.best_epoch = loss, epoch
                record.best_weights = copy_weights(recipe.product())
        if recipe.snapshot_epochs and epoch % recipe.snapshot_epochs == 0 and self.leads:
            self._require_finite()
            self._write_history()
            write_text(self.stored.unfinished_file, self.spec.model_dump_json())
            save_weights(self.stored.snapshot(epoch), copy_weights(recipe.product()))
            if self.on_snapshot:
                self.on_snapshot(epoch)

    def _require_finite(self) -> None:
        values = [*self.recipe.state_dict().values(), *self.record.losses.values()]
        if not all(value.isfinite().all() for value in values):
            raise self._diverged("A weight or loss is infinite or NaN")

    def _seconds(self) -> float:
        """The training's time so far, summed over the jobs and devices that took part."""
        return self.earlier_seconds + (time.monotonic() - self.started) * distributed.size()

    def _checkpoint(self) -> None:
        self._require_finite()
        record = self.record
        record.losses = {
            name: distributed.total(value) / distributed.size() for name, value in record.losses.items()
        }
        if self.leads:
            record.seconds = self._seconds()
            state = {
                "recipe": self.recipe.state_dict(),
                "optimisers": [optimiser.state_dict() for optimiser in self.recipe.optimisers],
                "record": vars(record),
            }
            save_checkpoint(self.stored, record.step, state)
            self._record_progress()

    def _finish(self) -> None:
        record, stored = self.record, self.stored
        self._require_finite()
        self._write_history()
        save_weights(stored.weights, record.best_weights or copy_weights(self.recipe.product()))
        card = ModelCard(
            model=self.spec,
            steps=record.step,
            kept_epoch=record.best_epoch or self.recipe.epochs,
            validation_loss=record.best_loss,
            seconds=round(self._seconds(), 1),
            devices=tuple(record.devices),
        )
        write_text(stored.card_file, card.model_dump_json(indent=2))
        stored.unfinished_file.unlink(missing_ok=True)
        shutil.rmtree(stored.resume_folder, ignore_errors=True)
        log.info("Finished, keeping epoch %d of %d", card.kept_epoch, self.recipe.epochs)
