"""The two ways to take a recipe's `update`: eagerly, and tuned. Both leave the same state behind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from stainshift.networks.compiling import compiling
from stainshift.training.graphs import Graph, rehearsing
from stainshift.training.recipe import Batch, Losses, Recipe

Update = Callable[[Batch, float], Losses]
"""Takes a step on a batch at a learning rate. The losses that it returns are valid until the next call."""
WARM_UP_STEPS = 2


def take_step(recipe: Recipe, update: Update, step: int, patches: Batch | None = None) -> Losses:
    """Seed torch and take one step. `patches` is what `recipe.read` gave for it, if it was read ahead."""
    torch.manual_seed(recipe.seed_of(step))
    return update(recipe.batch(step, patches), recipe.learning_rate(step))


def _set_options(recipe: Recipe, **options: Any) -> None:
    for optimiser in recipe.optimisers:
        for group in optimiser.param_groups:
            group.update(options)


def _set_rate(recipe: Recipe, rate: float | Tensor) -> None:
    """A group of parameters that states a `rate_share` learns at that share of the rate."""
    for optimiser in recipe.optimisers:
        for group in optimiser.param_groups:
            group["lr"] = rate * group["rate_share"] if "rate_share" in group else rate


def _detached(losses: Losses) -> Losses:
    return {name: loss.detach() for name, loss in losses.items()}


class EagerUpdate:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    def __call__(self, batch: Batch, rate: float) -> Losses:
        _set_rate(self.recipe, rate)
        return _detached(self.recipe.update(batch))


class SavedState:
    """A copy of all that a step changes. It is put back into the same tensors, which a graph may hold."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.copies = {tensor: tensor.detach().clone() for tensor in self._tensors()}

    def _tensors(self) -> Iterator[Tensor]:
        yield from (*self.recipe.parameters(), *self.recipe.buffers())
        for optimiser in self.recipe.optimisers:
            for moments in optimiser.state.values():
                yield from moments.values()

    @torch.no_grad()
    def restore(self) -> None:
        for tensor in self._tensors():
            if tensor in self.copies:
                tensor.copy_(self.copies[tensor])
            else:  # Adam makes its moments and its count at its first step, as zeros.
                tensor.zero_()


class TunedUpdate:
    """The update with its networks compiled and, on a GPU, as a CUDA graph. Setting it up trains nothing."""

    def __init__(self, recipe: Recipe, backend: Any = "inductor") -> None:
        self.recipe, self.backend = recipe, backend
        self.batch = {name: value.clone() for name, value in recipe.batch(0).items()}
        self.rate = torch.full((), recipe.learning_rate(0), device=recipe.device)
        self.graph: Graph[Losses] | None = None
        before = SavedState(recipe)
        try:
            self._warm_up()
            if recipe.device.type == "cuda":
                self.graph = Graph(lambda: self._update(capturable=True))
        finally:
            before.restore()

    def _warm_up(self) -> None:
        """Do what a graph cannot record: compiling, cuDNN's search for algorithms and Adam's first step."""
        with rehearsing(self.recipe.device):
            for _ in range(WARM_UP_STEPS):
                self._update()
        self.recipe.zero_grad()

    @contextmanager
    def _rate_as_tensor(self, capturable: bool) -> Iterator[None]:
        """Give the optimisers their rate as a tensor for a while. Their options are part of a checkpoint."""
        _set_rate(self.recipe, self.rate)
        _set_options(self.recipe, capturable=capturable)
        try:
            yield
        finally:
            _set_options(self.recipe, lr=0.0, capturable=False)

    def _update(self, *, capturable: bool = False) -> Losses:
        with self._rate_as_tensor(capturable), compiling(self.backend):
            return _detached(self.recipe.update(self.batch))

    def __call__(self, batch: Batch, rate: float) -> Losses:
        for name, fixed in self.batch.items():
            fixed.copy_(batch[name])
        self.rate.fill_(rate)
        losses = self.graph.replay() if self.graph else self._update()
        _set_rate(self.recipe, rate)
        return losses
