"""Timing our code and its baselines in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median

import plain
from measuring import times

from stainshift.training.devices import choose_device
from stainshift.training.timing import seconds_each

DEVICE = choose_device(gpu_required=False)
ROUNDS = 3
Work = Callable[[], object]


@dataclass(frozen=True)
class Comparison:
    name: str
    ours: Work
    baselines: dict[str, Work]


def in_each_format(work: Work) -> dict[str, Work]:
    """The baselines that a piece of plain PyTorch gives."""

    def run_in(number_format: str) -> None:
        with plain.computing_in(number_format):
            work()

    formats = ("float32", "TF32", "autocast") if DEVICE.type == "cuda" else ("float32", "autocast")
    return {number_format: partial(run_in, number_format) for number_format in formats}


def compare(comparison: Comparison) -> str:
    """A line with our time, and how many times as long each baseline takes: the median, and the range."""
    works = [comparison.ours, *comparison.baselines.values()]
    for work in works:
        work()
    rounds = [[seconds_each(work, DEVICE, rounds=1)[0] for work in works] for _ in range(ROUNDS)]
    cells = [f"{1000 * median(seconds[0] for seconds in rounds):.1f} ms"]
    for at, name in enumerate(comparison.baselines, start=1):
        cells.append(f"{name} {times([seconds[at] / seconds[0] for seconds in rounds])}")
    return f"{comparison.name}: {', '.join(cells)}"
