"""What the training loop asks of each kind of model."""

import math
import pkgutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from stainshift.config.models import ModelSettings
from stainshift.core.hashing import seed_from
from stainshift.training import distributed
from stainshift.training.overlap import send
from stainshift.training.patches import Patches

Batch = dict[str, Tensor]
"""All that differs from one step to the next, but the learning rate. Its names and shapes never change."""
Losses = dict[str, Tensor]


@dataclass(frozen=True)
class TrainingData:
    train: list[Patches]
    """One for each of the model's stains."""
    val: Patches | None
    """Without it, the last epoch is kept."""
    start: Path | None = None
    """The weights of another model to go on from."""
    encoder: Path | None = None
    """The folder of its pretrained encoder. A trial has none, and takes one with random weights."""


class Recipe(nn.Module):
    """The networks, optimisers and losses of one training.

    Whatever changes during training must be a parameter, a buffer or part of an optimiser: those make up
    the resume state. The loop seeds torch before it builds a recipe and before each step, so a recipe
    draws its random numbers from torch and keeps no generator of its own.

    A step has three parts: `read`, `draw` and `update`.
    """

    optimisers: list[torch.optim.Optimizer]
    epochs: int
    steps_per_epoch: int
    snapshot_epochs: int | None = None

    def __init__(self, data: TrainingData, seed: int, device: torch.device) -> None:
        super().__init__()
        self.data = data
        self.seed = seed
        self.device = device

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def seed_of(self, step: int) -> int:
        return seed_from(self.seed, step, distributed.rank())

    def cosine_share(self, step: int) -> float:
        """Falls from 1 to 0 over the training."""
        return (1 + math.cos(math.pi * step / self.steps)) / 2

    def learning_rate(self, step: int) -> float:
        raise NotImplementedError

    def read(self, step: int) -> Batch:
        """The patches of the step with this number, counted from 0, on the host.

        It runs ahead in other threads, so it changes nothing and leaves torch's random numbers alone.
        """
        raise NotImplementedError

    def draw(self, step: int) -> Batch:
        """The step's random choices, and any weights that follow a schedule."""
        return {}

    def batch(self, step: int, patches: Batch | None = None) -> Batch:
        """Both, on the device. `patches` is what `read` gave, if it ran ahead."""
        parts = (patches or self.read(step)) | self.draw(step)
        return {name: send(values, self.device) for name, values in parts.items()}

    def update(self, batch: Batch) -> Losses:
        """Compute the losses and descend. Dropout is its only randomness.

        On a GPU it is recorded once and replayed, so it must do the same operations every time: it reads
        no value back, copies nothing from the host, and changes the state only in place.
        """
        raise NotImplementedError

    def validation_loss(self, patches: Patches) -> float:
        """Called in evaluation mode and without gradients, if the recipe asked for validation patches."""
        raise NotImplementedError

    def product(self) -> nn.Module:
        """The network whose weights are stored."""
        raise NotImplementedError


def recipe_class(settings: ModelSettings) -> Callable[[Any, TrainingData, int, torch.device], Recipe]:
    assert settings.recipe is not None
    return pkgutil.resolve_name(settings.recipe)


def adam(
    parameters: Iterable[Tensor] | Iterable[dict[str, Any]], betas: tuple[float, float] = (0.9, 0.999)
) -> torch.optim.Optimizer:
    """The loop sets the rate before each step."""
    return torch.optim.Adam(parameters, betas=betas, fused=True)


@contextmanager
def frozen(network: nn.Module) -> Iterator[None]:
    """A compiled network would otherwise compute its weights' gradients, whether they are wanted or not."""
    network.requires_grad_(False)
    try:
        yield
    finally:
        network.requires_grad_(True)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    """One step on the optimiser's own parameters. Other networks in the loss get no gradient."""
    optimiser.zero_grad()
    loss.backward(inputs=[parameter for group in optimiser.param_groups for parameter in group["params"]])
    optimiser.step()
