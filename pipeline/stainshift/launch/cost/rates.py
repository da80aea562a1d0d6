"""Counting a model's operations, and timing them, without any slide or trained weights."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from stainshift.config.models import ModelSettings, SegmenterSettings
from stainshift.networks.precision import fast_convolutions
from stainshift.training.recipe import Recipe
from stainshift.training.stand_ins import META, stand_in_recipe

QUICK_STEP = 30e9
"""A step of fewer operations is timed. So small a network runs far below the rate of large ones."""
LEAST_STEP_SECONDS = 0.005
"""A head's step has so few operations that starting them takes most of its time."""
TIMED_PX = 128**2


@dataclass(frozen=True)
class ModelCost:
    training_seconds: float
    seconds_per_px: float
    """The time that applying it takes."""
    weights_bytes: int


def _inference(recipe: Recipe, count: int, side_px: int) -> Callable[[], object]:
    product = recipe.product().eval()
    network = product[0] if isinstance(product, nn.ModuleList) else product
    return torch.no_grad()(lambda: network(torch.rand(count, 3, side_px, side_px, device=recipe.device)))


def _operations(work: Callable[[], object]) -> int:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        torch.zeros(1, device=device).item()  # Waits for a GPU.
        times.append(time.perf_counter() - started)
    return min(times)


@cache
def measured_rate(device: torch.device) -> float:
    """Return the operations per second of a wide convolution with its activation, forwards and backwards."""
    layers = nn.Sequential(nn.Conv2d(128, 128, 3), nn.ReLU()).to(device)
    shape = 1 if device.type == "cpu" else 32, 64, 64, 128
    images = torch.rand(shape, device=device).movedim(-1, 1).requires_grad_()

    def work() -> None:
        with fast_convolutions(device):
            layers(images).sum().backward()

    return _operations(work) / _seconds(work, device)


@cache
def step_operations(settings: ModelSettings) -> int:
    """Return the floating-point operations of a training step, without the optimiser's."""
    recipe = stand_in_recipe(settings, META)
    for optimiser in recipe.optimisers:  # Fused Adam has no kernel for tensors without data.
        vars(optimiser)["step"] = lambda: None
    return _operations(lambda: recipe.update(recipe.batch(0)))


@cache
def _unit_costs(
    settings: ModelSettings, device: torch.device, stated_rate: float | None
) -> tuple[float, float]:
    """Return the seconds per training step, and per pixel of inference."""
    side_px, counted, per_step = settings.input_px, stand_in_recipe(settings, META), step_operations(settings)
    if stated_rate or per_step > QUICK_STEP:
        rate = stated_rate or measured_rate(device)
        return per_step / rate, _operations(_inference(counted, 1, side_px)) / side_px**2 / rate
    timed, count = stand_in_recipe(settings, device), max(1, TIMED_PX // side_px**2)
    per_step_seconds = _seconds(lambda: timed.update(timed.batch(0)), device)
    return per_step_seconds, _seconds(_inference(timed, count, side_px), device) / (count * side_px**2)


@cache
def model_cost(
    settings: ModelSettings, patches: int, device: torch.device, stated_rate: float | None
) -> ModelCost:
    """Return what a model costs with so many training patches of each stain."""
    if settings.recipe is None:
        return ModelCost(0, 0, 0)
    recipe = stand_in_recipe(settings, META, patches)
    if encoder := settings.frozen_encoder:  # Its operations dwarf those of the head, except in training.
        assert isinstance(settings, SegmenterSettings)
        rate, tokens = stated_rate or measured_rate(device), (settings.window_px // encoder.token_px) ** 2
        per_step = max(step_operations(settings) / rate, LEAST_STEP_SECONDS)
        per_px = encoder.operations(tokens) / (tokens * encoder.token_px**2) / rate
        return ModelCost(recipe.steps * per_step, per_px, 0)
    per_step, per_px = _unit_costs(settings, device, stated_rate)
    weights = sum(parameter.numel() for parameter in recipe.product().parameters())
    return ModelCost(recipe.steps * per_step, per_px, 4 * weights)
