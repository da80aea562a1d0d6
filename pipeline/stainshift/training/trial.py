"""Comparing two ways of taking a recipe's step, on synthetic patches: what they change, and how quickly."""

import gc
import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from statistics import median

import torch
from torch import Tensor, nn

from stainshift.networks.precision import precision
from stainshift.study.base import Frozen
from stainshift.study.settings import ModelSettings
from stainshift.training.overlap import ahead, readers
from stainshift.training.recipe import Recipe
from stainshift.training.stand_ins import stand_in_recipe
from stainshift.training.updates import EagerUpdate, SavedState, Update, take_step

Tuner = Callable[[Recipe], Update]
Changes = dict[str, Tensor]
"""By name, such as `generators`: a sample of the values that some steps gave or added, in one vector."""

SETTLING_STEPS = 4
"""Adam's first steps follow only the gradients' signs, which rounding can flip."""
COMPARED_AT = (0.1, 0.6, 0.9)
"""Shares of the schedule, so that a rate or a weight that was recorded as a constant shows."""
MOST_VALUES = 1_000_000
TOLERANCES = {"float32": {"loss": 0.002, "change": 0.05}, "bfloat16": {"loss": 0.03, "change": 0.3}}
TIMED_ROUNDS, ROUND_SECONDS, MOST_TIMED_STEPS = 5, 0.25, 20


class Verdict(Frozen):
    accepted: bool
    reason: str


@dataclass(frozen=True)
class Behaviour:
    """What one way of taking the step does."""

    changes: Changes
    dropout_effect: dict[str, float]
    """How far other dropout masks move each of the changes. Empty for a recipe without dropout."""
    seconds: list[float]
    """Per step, in each of several rounds."""
    memory_mb: float | None

    @property
    def typical_seconds(self) -> float:
        return median(self.seconds)


def distances(found: Changes, wanted: Changes) -> dict[str, float]:
    """Each as a share of the length of what is wanted."""
    return {
        name: float((found[name] - values).norm() / values.norm().clamp(min=1e-30))
        for name, values in wanted.items()
    }


def disagreement(found: Behaviour, wanted: Behaviour, number_format: str) -> str | None:
    """What differs by more than rounding and dropout explain."""
    for name, distance in distances(found.changes, wanted.changes).items():
        allowed = TOLERANCES[number_format]["loss" if name.endswith(" loss") else "change"]
        allowed += 3 * wanted.dropout_effect.get(name, 0)
        if not distance <= allowed:  # NaN fails too.
            return f"{name} off by {distance:.1%}, where {allowed:.1%} is allowed"
    if wanted.dropout_effect:
        ratio = max(found.dropout_effect.values()) / max(wanted.dropout_effect.values())
        if not 1 / 3 < ratio < 3:
            return f"dropout has {ratio:.2f} times its effect"
    return None


def _state(recipe: Recipe) -> Changes:
    groups: dict[str, list[Tensor]] = {}
    for name, part in recipe.named_children():
        groups[f"weights of {name}"] = list(part.parameters())
        groups[f"buffers of {name}"] = list(part.buffers())
    for number, optimiser in enumerate(recipe.optimisers, start=1):
        for moments in optimiser.state.values():
            for name, values in moments.items():
                groups.setdefault(f"{name} of optimiser {number}", []).append(values)
    vectors = {
        name: torch.cat([tensor.detach().flatten() for tensor in tensors])
        for name, tensors in groups.items()
        if tensors
    }
    # An odd stride meets every channel.
    return {name: values[:: len(values) // MOST_VALUES | 1].double() for name, values in vectors.items()}


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def seconds_each(work: Callable[[], object], device: torch.device) -> list[float]:
    """The mean time of a call in each of several rounds. Within a round, nothing waits for the GPU."""

    def timed(calls: int) -> float:
        wait_for(device)
        started = time.perf_counter()
        for _ in range(calls):
            work()
        wait_for(device)
        return (time.perf_counter() - started) / calls

    calls = min(MOST_TIMED_STEPS, math.ceil(ROUND_SECONDS / timed(1)))
    return [timed(calls) for _ in range(TIMED_ROUNDS)]


def peak_mb(device: torch.device) -> float | None:
    return torch.cuda.max_memory_reserved(device) / 1e6 if device.type == "cuda" else None


def free_memory(device: torch.device) -> None:
    """Also starts `peak_mb` anew."""
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)


class Trial:
    """Sets up the tuned step. Each way of taking the step is then observed from the same state."""

    def __init__(self, settings: ModelSettings, device: torch.device, tuner: Tuner) -> None:
        self.recipe = stand_in_recipe(settings, device)
        self._tuned: Update | None = tuner(self.recipe)
        for step in range(SETTLING_STEPS):
            take_step(self.recipe, self._tuned, step % self.recipe.steps)
        self.start = SavedState(self.recipe)

    def _changes(self, update: Update, dropout_seed: int) -> Changes:
        recipe, found = self.recipe, []
        for share in COMPARED_AT:
            step = int(share * recipe.steps)
            self.start.restore()
            before = _state(recipe)
            torch.manual_seed(step)
            batch = recipe.batch(step)
            torch.manual_seed(dropout_seed + len(found))
            losses = update(batch, recipe.learning_rate(step))
            changes = {f"{name} loss": loss.double().reshape(1) for name, loss in losses.items()}
            found.append(changes | {name: after - before[name] for name, after in _state(recipe).items()})
        return {name: torch.cat([changes[name] for changes in found]) for name in found[0]}

    def step_seconds(self, update: Update) -> list[float]:
        """With reading and drawing, as in the training loop."""
        recipe, step = self.recipe, self.recipe.steps // 2
        steps = [step] * (1 + TIMED_ROUNDS * MOST_TIMED_STEPS)
        with closing(ahead(recipe.read, steps, readers(recipe.device))) as reads:
            return seconds_each(lambda: take_step(recipe, update, step, next(reads)), recipe.device)

    def observe(self, update: Update) -> Behaviour:
        changes, effect = self._changes(update, dropout_seed=0), {}
        if any(isinstance(layer, nn.Dropout) and layer.p for layer in self.recipe.modules()):
            effect = distances(self._changes(update, dropout_seed=100), changes)
        self.recipe.zero_grad()
        free_memory(self.recipe.device)
        return Behaviour(changes, effect, self.step_seconds(update), peak_mb(self.recipe.device))

    def tuned_and_eager(self) -> tuple[Behaviour, Behaviour]:
        """The tuned step is dropped before the eager one runs, so that the card need not hold both."""
        assert self._tuned is not None
        tuned, self._tuned = self.observe(self._tuned), None
        self.recipe.zero_grad()
        free_memory(self.recipe.device)
        return tuned, self.observe(EagerUpdate(self.recipe))


def judge(tuned: Behaviour, eager: Behaviour, device: torch.device) -> Verdict:
    if fault := disagreement(tuned, eager, precision(device)):
        return Verdict(accepted=False, reason=f"the tuned step disagrees with the eager one: {fault}")
    times = f"{1000 * tuned.typical_seconds:.1f} ms against {1000 * eager.typical_seconds:.1f} ms"
    if tuned.typical_seconds >= eager.typical_seconds:
        return Verdict(accepted=False, reason=f"the tuned step is no quicker than the eager one: {times}")
    return Verdict(accepted=True, reason=f"it agrees with the eager step and is quicker: {times}")
