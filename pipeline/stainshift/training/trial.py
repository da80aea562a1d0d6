"""Comparing two ways of taking a recipe's step, on synthetic patches: what they change, and how quickly."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import repeat
from statistics import median

import torch
from torch import Tensor, nn

from stainshift.config.models import ModelSettings
from stainshift.core.records import Frozen
from stainshift.networks.precision import precision
from stainshift.training.overlap import ahead, readers
from stainshift.training.recipe import Recipe
from stainshift.training.stand_ins import stand_in_recipe
from stainshift.training.timing import free_memory, peak_mb, seconds_each
from stainshift.training.updates import EagerUpdate, SavedState, Update, take_step

Tuner = Callable[[Recipe], Update]
"""Sets up one way of taking a recipe's step."""
Changes = dict[str, Tensor]
"""By name, such as `generators`: a sample of the values that some steps gave or added, in one vector."""

SETTLING_STEPS = 4
"""Adam's first steps follow only the gradients' signs, which rounding can flip."""
COMPARED_AT = (0.1, 0.6, 0.9)
"""Shares of the schedule, so that a rate or a weight that was recorded as a constant shows."""
OTHER_SEED = 100
MOST_VALUES = 1_000_000
ROUNDING = {"float32": 2**-16, "bfloat16": 2**-9}
"""Relative errors of a convolution's output. For float32, that of cuDNN's least exact algorithms."""
ALWAYS_ALLOWED = {"float32": 0.005, "bfloat16": 0.03}
NOISE_ALLOWED = 2


class Verdict(Frozen):
    accepted: bool
    reason: str


@dataclass(frozen=True)
class Behaviour:
    """What one way of taking the step does."""

    changes: Changes
    dropout_effect: float | None
    """How far another seed of dropout moves the changes, at most. None for a recipe without dropout."""
    seconds: list[float]
    """The time of a step, in each of several rounds."""
    memory_mb: float | None

    @property
    def typical_seconds(self) -> float:
        return median(self.seconds)


def distances(found: Changes, wanted: Changes) -> dict[str, float]:
    """How far each vector is from the wanted one, as a share of the wanted one's length."""
    return {
        name: float((found[name] - values).norm() / values.norm().clamp(min=1e-30))
        for name, values in wanted.items()
    }


def disagreement(found: Changes, wanted: Changes, allowed: dict[str, float]) -> str | None:
    for name, distance in distances(found, wanted).items():
        if not distance <= allowed[name]:  # NaN fails too.
            return f"{name} off by {distance:.1%}, where {allowed[name]:.1%} is allowed"
    return None


@dataclass(frozen=True)
class Outcome:
    tuned: Behaviour
    eager: Behaviour
    allowed: dict[str, float]

    def _fault(self) -> str | None:
        found, wanted = self.tuned.dropout_effect, self.eager.dropout_effect
        if found is not None and wanted and not wanted / 3 < found < 3 * wanted:
            return f"the seed of its dropout has {found / wanted:.2f} times the effect"
        return disagreement(self.tuned.changes, self.eager.changes, self.allowed)

    def verdict(self) -> Verdict:
        if fault := self._fault():
            return Verdict(accepted=False, reason=f"the tuned step disagrees with the eager one: {fault}")
        tuned, eager = self.tuned.typical_seconds, self.eager.typical_seconds
        times = f"{1000 * tuned:.1f} ms against {1000 * eager:.1f} ms"
        if tuned >= eager:
            return Verdict(accepted=False, reason=f"the tuned step is no quicker than the eager one: {times}")
        return Verdict(accepted=True, reason=f"it agrees with the eager step and is quicker: {times}")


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


@torch.no_grad()
def _disturb(recipe: Recipe, share: float) -> None:
    """Change each weight at random by about this share.

    Weights of one shape are disturbed alike, so that a running average stays as near to its network.
    """
    random = torch.Generator(recipe.device)
    for weight in recipe.parameters():
        noise = torch.randn(weight.shape, generator=random.manual_seed(0), device=weight.device)
        weight.mul_(1 + share * noise)


class Trial:
    """Sets up the tuned step. Each way of taking the step is then observed from the same state."""

    def __init__(self, settings: ModelSettings, device: torch.device, tuner: Tuner) -> None:
        self.recipe = stand_in_recipe(settings, device)
        self.tuned: Update | None = tuner(self.recipe)
        for step in range(SETTLING_STEPS):
            take_step(self.recipe, self.tuned, step % self.recipe.steps)
        self.start = SavedState(self.recipe)

    def changes(self, update: Update, dropout_seed: int = 0, jitter: float = 0) -> Changes:
        recipe = self.recipe
        found: list[Changes] = []
        for share in COMPARED_AT:
            step = int(share * recipe.steps)
            self.start.restore()
            if jitter:
                _disturb(recipe, jitter)
            before = _state(recipe)
            torch.manual_seed(step)
            batch = recipe.batch(step)
            torch.manual_seed(dropout_seed + len(found))
            losses = update(batch, recipe.learning_rate(step))
            changes = {f"{name} loss": loss.double().reshape(1) for name, loss in losses.items()}
            found.append(changes | {name: after - before[name] for name, after in _state(recipe).items()})
        return {name: torch.cat([changes[name] for changes in found]) for name in found[0]}

    def step_seconds(self, update: Update) -> list[float]:
        """The time of a step in each of several rounds, with reading and drawing as in the training loop."""
        recipe, step = self.recipe, self.recipe.steps // 2
        steps = repeat(step)
        with closing(ahead(recipe.read, steps, readers(recipe.device))) as reads:
            return seconds_each(lambda: take_step(recipe, update, step, next(reads)), recipe.device)

    def allowed_around(self, eager: Changes) -> dict[str, float]:
        """How far a right step may be from these changes of the eager one.

        Rounding moves a GAN's gradient by a fifth and a U-Net's by a hundredth, so no one limit would do.
        The eager step shows its own noise, with other dropout and the weights disturbed as by rounding.
        """
        number_format = precision(self.recipe.device)
        disturbed = self.changes(EagerUpdate(self.recipe), OTHER_SEED, jitter=ROUNDING[number_format])
        noise = distances(disturbed, eager)
        return {name: ALWAYS_ALLOWED[number_format] + NOISE_ALLOWED * own for name, own in noise.items()}

    def observe(self, update: Update) -> Behaviour:
        changes = self.changes(update)
        effect = None
        if any(isinstance(layer, nn.Dropout) and layer.p for layer in self.recipe.modules()):
            effect = max(distances(self.changes(update, OTHER_SEED), changes).values())
        self.free_memory()
        return Behaviour(changes, effect, self.step_seconds(update), peak_mb(self.recipe.device))

    def free_memory(self) -> None:
        self.recipe.zero_grad()
        free_memory(self.recipe.device)

    def run(self) -> Outcome:
        """Observe both ways. The tuned step is dropped first, so that the GPU need not hold both."""
        assert self.tuned is not None
        tuned = self.observe(self.tuned)
        self.tuned = None
        self.free_memory()
        eager = self.observe(EagerUpdate(self.recipe))
        return Outcome(tuned, eager, self.allowed_around(eager.changes))
