"""Timing our code and a baseline in turn."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from statistics import median

import torch
from torch.utils.flop_counter import FlopCounterMode

from stainshift.networks.precision import precision
from stainshift.training.devices import choose_device

DEVICE = choose_device(gpu_required=False)
Work = Callable[[], object]


@dataclass(frozen=True)
class Race:
    name: str
    goal: float
    ours: Work
    baseline: Work
    is_network: bool = True


def seconds(work: Work) -> float:
    started = time.perf_counter()
    work()
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started


@cache
def peak() -> float:
    """Operations per second of the best matrix product in our number format, also as a 1 × 1 convolution."""
    dtype, rates = getattr(torch, precision(DEVICE)), []
    for size in (1024, 2048) if DEVICE.type == "cpu" else (4096, 8192):
        matrix = torch.randn(size, size, dtype=dtype, device=DEVICE)
        image, kernel = matrix.view(1, 32, -1, size).permute(0, 3, 1, 2), matrix[..., None, None]
        for product in (lambda: matrix @ matrix, lambda: torch.conv2d(image, kernel)):  # noqa: B023
            rates += [2 * size**3 / seconds(product) for _ in range(8)]
    return max(rates)


def operations(work: Work) -> int:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def run(race: Race, rounds: int) -> str:
    """A row of the table. The first call of each is a warm-up, and counts the operations that are needed."""
    counted = min(operations(race.ours), operations(race.baseline))
    times = [(seconds(race.ours), seconds(race.baseline)) for _ in range(rounds)]
    ratios = [baseline / ours for ours, baseline in times]
    ours, baseline = map(median, zip(*times, strict=True))
    share = f"{counted / ours / peak():.0%}" if race.is_network else ""
    spread = f"{median(ratios):.1f}× ({min(ratios):.1f}–{max(ratios):.1f})"
    return f"| {race.name} | {ours:.3g} s | {baseline:.3g} s | {spread} | {race.goal:g}× | {share} |"
