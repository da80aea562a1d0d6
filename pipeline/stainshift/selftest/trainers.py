"""Trying each trainer in a process of its own, as a training job would, and holding it against float32."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import torch

from stainshift.config.models import ModelSettings
from stainshift.networks.precision import in_float32, precision
from stainshift.training.devices import prepare_for_training
from stainshift.training.timing import free_memory
from stainshift.training.trial import Changes, Trial, Verdict, disagreement, distances
from stainshift.training.tuning import CACHE_VARIABLE
from stainshift.training.updates import EagerUpdate, TunedUpdate
from stainshift.training.worker import Worker, WorkerFailed

Case = TypeVar("Case")
CORES_PER_WORKER = 1.5
MB_PER_WORKER = 12_000
MOST_LOSS_ERROR = 0.1
"""The most by which a loss may differ from float32, however noisy the eager step is by itself."""


@dataclass(frozen=True)
class Tried:
    verdict: Verdict | None
    """None if the tuned step was not tried."""
    seconds: float
    """The time of a step of the kind that a training would take, tuned or eager."""
    eager_seconds: float
    memory_mb: float | None
    loss_error: float | None
    """The largest error of a loss, as a share of that loss in float32. None if nothing was compared."""
    fault: str | None


def workers_at_once(device: torch.device) -> int:
    """How many trainers to prepare together. Compiling takes most of the time and leaves the GPU idle."""
    by_cores = int(len(os.sched_getaffinity(0)) / CORES_PER_WORKER)
    if device.type != "cuda":
        return max(1, by_cores)
    return max(
        1, min(by_cores, torch.cuda.get_device_properties(device).total_memory // 10**6 // MB_PER_WORKER)
    )


def together_then_alone(
    stages: Callable[..., Iterator[Any]], cases: Sequence[Case], at_once: int, *arguments: Any
) -> Iterator[tuple[Case, Any]]:
    """Each case with the result of its second stage, or a `WorkerFailed`.

    Several cases go through their first stage together. In the second, each has the device to itself.
    One that fails beside others is tried again alone, since it may only have lacked memory.
    """
    for start in range(0, len(cases), at_once):
        group, failed = cases[start : start + at_once], []
        with ExitStack() as running:
            workers = [running.enter_context(Worker(stages, case, *arguments)) for case in group]
            prepared = list(map(_next_or_failure, workers))
            for case, worker, result in zip(group, workers, prepared, strict=True):
                result = result if isinstance(result, WorkerFailed) else _next_or_failure(worker)
                worker.close()
                if isinstance(result, WorkerFailed) and len(group) > 1:
                    failed.append(case)
                else:
                    yield case, result
        yield from together_then_alone(stages, failed, 1, *arguments)


def _next_or_failure(worker: Worker) -> Any:
    try:
        return worker.next()
    except WorkerFailed as failure:
        return failure


def prepared_trial(settings: ModelSettings, device: torch.device, cache: Path | None) -> Trial:
    """A trial that is ready to run. Without a folder for compiled code, it has only the eager step."""
    prepare_for_training(device)
    if cache:
        os.environ[CACHE_VARIABLE] = str(cache)
    trial = Trial(settings, device, TunedUpdate if cache else EagerUpdate)
    free_memory(device)
    return trial


def _against_float32(
    trial: Trial, used: Changes, allowed: dict[str, float]
) -> tuple[float | None, str | None]:
    """The largest error of a loss, and any fault."""
    if not all(values.isfinite().all() for values in used.values()):
        return None, "a loss or a weight is not finite"
    if precision(trial.recipe.device) == "float32":
        return None, None
    trial.free_memory()
    with in_float32():
        try:
            exact = trial.changes(EagerUpdate(trial.recipe))
        except torch.OutOfMemoryError:  # It takes twice the memory, which a training will not need.
            return None, None
    losses = {name: error for name, error in distances(used, exact).items() if name.endswith(" loss")}
    fault = disagreement(
        used, exact, allowed | {name: min(allowed[name], MOST_LOSS_ERROR) for name in losses}
    )
    return max(losses.values()), f"it disagrees with float32: {fault}" if fault else None


def _stages(settings: ModelSettings, device: torch.device, cache: Path | None) -> Iterator[Tried | None]:
    trial = prepared_trial(settings, device, cache)
    yield None
    if cache:
        outcome = trial.run()
        verdict, eager, allowed = outcome.verdict(), outcome.eager, outcome.allowed
        used = outcome.tuned if verdict.accepted else eager
    else:
        used = eager = trial.observe(EagerUpdate(trial.recipe))
        verdict, allowed = None, trial.allowed_around(eager.changes)
    loss_error, fault = _against_float32(trial, used.changes, allowed)
    yield Tried(verdict, used.typical_seconds, eager.typical_seconds, used.memory_mb, loss_error, fault)


def try_trainers(
    trainers: Sequence[ModelSettings], device: torch.device, cache: Path | None
) -> Iterator[tuple[ModelSettings, Tried | WorkerFailed]]:
    """Each trainer with its result.

    Where the tuned step fails, as without a compiler, the eager one is tried, since a training would take it.
    """
    untuned = {}
    for settings, result in together_then_alone(_stages, trainers, workers_at_once(device), device, cache):
        if cache and isinstance(result, WorkerFailed):
            untuned[settings] = Verdict(
                accepted=False, reason=f"the trial of the tuned step failed: {result}"
            )
        else:
            yield settings, result
    if not untuned:
        return
    for settings, result in try_trainers(list(untuned), device, None):
        if isinstance(result, Tried):
            yield settings, replace(result, verdict=untuned[settings])
        else:
            yield settings, result
