"""Measuring the time and the GPU memory that some work takes."""

import gc
import math
import time
from collections.abc import Callable

import torch

ROUNDS = 5
ROUND_SECONDS = 0.25
MOST_CALLS = 20


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def seconds_each(work: Callable[[], object], device: torch.device, rounds: int = ROUNDS) -> list[float]:
    """The mean time of a call in each of several rounds. Within a round, nothing waits for the GPU."""

    def timed(calls: int) -> float:
        wait_for(device)
        started = time.perf_counter()
        for _ in range(calls):
            work()
        wait_for(device)
        return (time.perf_counter() - started) / calls

    calls = min(MOST_CALLS, math.ceil(ROUND_SECONDS / timed(1)))
    return [timed(calls) for _ in range(rounds)]


def peak_mb(device: torch.device) -> float | None:
    return torch.cuda.max_memory_reserved(device) / 1e6 if device.type == "cuda" else None


def free_memory(device: torch.device) -> None:
    """Give back the GPU's cached memory, and start `peak_mb` anew."""
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)
