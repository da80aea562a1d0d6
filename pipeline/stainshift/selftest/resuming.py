"""Killing a training, and holding what its checkpoint leads to against an unbroken run."""

import math
import os
import signal
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

import torch

from stainshift.config.model_spec import ModelSpec
from stainshift.config.models import ModelSettings
from stainshift.core.errors import Problem
from stainshift.store.models import StoredModel
from stainshift.training.devices import open_device, prepare_for_training
from stainshift.training.loop import Trainer
from stainshift.training.stand_ins import stand_in_recipe
from stainshift.training.trial import Tuner
from stainshift.training.tuning import CACHE_VARIABLE
from stainshift.training.updates import EagerUpdate, TunedUpdate
from stainshift.training.worker import Worker, WorkerFailed

STEPS, KILLED_AT = 6, 4
GPU_LOSS_ERROR = 0.1
"""A GPU does not add up in the same order twice, and a GAN's first steps magnify that."""


def _trainer(
    settings: ModelSettings, device: torch.device, folder: Path, tuner: Tuner = EagerUpdate
) -> Trainer:
    short = settings.model_copy(update={"epochs": 1, "patches": STEPS, "batch_size": 1, "pool_size": 2})
    spec = ModelSpec(name="selftest", key="", settings=short, seed=1, stains=("A", "B"), mpp=1)
    return Trainer(stand_in_recipe(short, device), spec, StoredModel(folder), tuner)


def _killing_after(steps: int) -> Callable[[], bool]:
    taken = count(1)

    def stop_requested() -> bool:
        if next(taken) == steps:
            os.kill(os.getpid(), signal.SIGKILL)
        return False

    return stop_requested


def _killed(
    settings: ModelSettings, device: torch.device, folder: Path, cache: Path | None
) -> Iterator[None]:
    prepare_for_training(device)
    if cache:
        os.environ[CACHE_VARIABLE] = str(cache)
    trainer = _trainer(settings, device, folder, TunedUpdate if cache else EagerUpdate)
    trainer.run(checkpoint_seconds=0, stop_requested=_killing_after(KILLED_AT))
    yield None


def kill_and_resume(settings: ModelSettings, device: torch.device, folder: Path, cache: Path | None) -> str:
    """Kill a CycleGAN's training and resume it. Returns a line that says how it went, or raises `Problem`.

    With a cache for compiled code, it takes tuned steps until the kill.
    """
    try:
        with Worker(_killed, settings, device, folder / "broken", cache) as worker:
            worker.next()
    except WorkerFailed as failure:
        ending = str(failure)
    else:
        ending = "it was not killed"
    open_device(device)
    broken, whole = (_trainer(settings, device, folder / name) for name in ("broken", "whole"))
    if broken.first_step != KILLED_AT - 1:
        raise Problem(f"The killed training went on from step {broken.first_step}: {ending}.")
    for trainer in (broken, whole):
        trainer.run(checkpoint_seconds=math.inf, stop_requested=lambda: False)
    told = f"Killed in step {KILLED_AT}{', which was tuned' if cache else ''}, and resumed eagerly"
    if device.type == "cpu":
        if broken.stored.weights.read_bytes() != whole.stored.weights.read_bytes():
            raise Problem(f"{told}: the weights differ from an unbroken run's.")
        return f"{told}: the weights equal an unbroken run's."
    # Unlike the discriminators' losses, these two do not leap about in the first steps.
    errors = []
    for resumed, unbroken in zip(broken.record.history, whole.record.history, strict=True):
        *_, quantity, value = resumed
        *_, wanted = unbroken
        if quantity in ("cycle", "identity"):
            errors.append(abs(value / wanted - 1))
    error = max(errors)
    told += f": the reconstruction losses differ from an unbroken run's by up to {error:.1%}."
    if not error <= GPU_LOSS_ERROR:
        raise Problem(told)
    return told
