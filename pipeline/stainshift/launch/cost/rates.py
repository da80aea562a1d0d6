"""Counting a model's operations, and timing them, without any slide or trained weights."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from stainshift.config.models import ModelSettings, SegmenterSettings
from stainshift.config.patches import EncoderFacts
from stainshift.networks.encoder import stand_in_encoder
from stainshift.networks.precision import fast_convolutions
from stainshift.training.recipe import Recipe
from stainshift.training.stand_ins import META, stand_in_recipe

LEAST_STEP_SECONDS = 0.005
"""However quick the device is, starting a step's operations takes this long."""
SUSTAINED = 1.15
"""A training's mean step over the quickest of a few, with the reading of patches and the checkpoints."""
TIMED_PX = 128**2
BESIDE_THE_STEP = "seeds", "stains", "pooled", "mpp", "windows", "epochs", "steps_per_epoch"
"""Models that differ only in these settings take equally long for a step, which is timed once."""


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
    """Return the least of a few timings. On a CPU, waiting for other programs does not count."""
    times = []
    for _ in range(3):
        started, computed = time.perf_counter(), time.process_time()
        work()
        torch.zeros(1, device=device).item()  # Waits for a GPU.
        times.append(time.perf_counter() - started)
        if device.type == "cpu":
            times.append(time.process_time() - computed)
    return min(times)


@contextmanager
def on_threads(threads: int) -> Iterator[None]:
    """In this block, torch computes on as many threads as a job will have."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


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
def encoder_seconds_per_px(
    encoder: EncoderFacts, side_px: int, device: torch.device, stated_rate: float | None
) -> float:
    """Return the time of a pass over a window of this side. One block is timed, since all are alike."""
    if stated_rate:
        return encoder.operations((side_px // encoder.token_px) ** 2) / side_px**2 / stated_rate
    block = stand_in_encoder(encoder.model_copy(update={"blocks": 1}), device)
    with torch.no_grad():
        tokens = torch.rand(1, (side_px // encoder.token_px) ** 2, encoder.width, device=device)
        with fast_convolutions(device):
            return encoder.blocks * _seconds(lambda: block.last_blocks(1)[0](tokens), device) / side_px**2


def _one_step(settings: ModelSettings) -> ModelSettings:
    """Return the settings with the defaults of those that have no bearing on a step."""
    fields = type(settings).model_fields
    optional = (name for name in BESIDE_THE_STEP if name in fields and not fields[name].is_required())
    return settings.model_copy(update={name: fields[name].default for name in optional})


@cache
def _unit_costs(
    settings: ModelSettings, device: torch.device, stated_rate: float | None
) -> tuple[float, float]:
    """Return the seconds per training step, and per pixel of inference."""
    side_px = settings.window_px if isinstance(settings, SegmenterSettings) else settings.input_px
    per_step = step_operations(settings)
    if stated_rate or per_step > settings.most_timed_operations:
        rate, timed = stated_rate or measured_rate(device), None
        step_seconds = max(per_step / rate, LEAST_STEP_SECONDS)
    else:
        timed = stand_in_recipe(settings, device)
        step_seconds = SUSTAINED * _seconds(lambda: timed.update(timed.batch(0)), device)
    if encoder := settings.shared_encoder:
        return step_seconds, encoder_seconds_per_px(encoder, side_px, device, stated_rate)
    if timed is None:
        return step_seconds, _operations(
            _inference(stand_in_recipe(settings, META), 1, side_px)
        ) / side_px**2 / rate
    count = max(1, TIMED_PX // side_px**2)
    return step_seconds, _seconds(_inference(timed, count, side_px), device) / (count * side_px**2)


@cache
def model_cost(
    settings: ModelSettings, patches: int, device: torch.device, stated_rate: float | None
) -> ModelCost:
    """Return what a model costs with so many training patches of each stain."""
    if settings.recipe is None:
        return ModelCost(0, 0, 0)
    recipe = stand_in_recipe(settings, META, patches)
    per_step, per_px = _unit_costs(_one_step(settings), device, stated_rate)
    weights = sum(parameter.numel() for parameter in recipe.product().parameters())
    return ModelCost(recipe.steps * per_step, per_px, 4 * weights)
