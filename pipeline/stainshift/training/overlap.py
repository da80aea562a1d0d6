"""Keeping a device busy: reading ahead of it in threads, and copying to and from it without waiting."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_READERS = 8


def readers(device: torch.device) -> int:
    """How many threads read ahead. Beside a GPU the job's cores are free to, and on a CPU they compute."""
    return min(torch.get_num_threads(), MOST_READERS) if device.type == "cuda" else 1


def ahead(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = 1
) -> Generator[Result, None, None]:
    """`map`, with the work done in the background and at most two items per thread ahead.

    One thread works through the items in their order. `work` must not draw from torch's random numbers.
    """
    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def one_behind(items: Iterable[Item]) -> Iterator[Item]:
    """Each item once the next has been made, so that a GPU has that one to work on meanwhile."""
    held: list[Item] = []
    for item in items:
        yield from held
        held = [item]
    yield from held


def stacked(images: Sequence[NDArray[np.uint8]], device: torch.device) -> Tensor:
    """(H, W, C) images as one (N, C, H, W) tensor on the host, in memory from which `send` is quickest."""
    shape = len(images), *images[0].shape
    if device.type == "cuda":
        with torch.cuda.device(device):  # A new thread would otherwise open the first GPU.
            stack = torch.empty(shape, dtype=torch.uint8, pin_memory=True)
    else:
        stack = torch.empty(shape, dtype=torch.uint8)
    np.stack(images, out=stack.numpy())
    return stack.permute(0, 3, 1, 2)


def send(values: Tensor, device: torch.device) -> Tensor:
    """Copy to the device. From pinned memory that waits for nothing, so the CPU goes on meanwhile."""
    if device.type == "cuda" and values.is_cpu:
        return values.pin_memory().to(device, non_blocking=True)
    return values.to(device)


def fetch(values: Tensor) -> Callable[[], NDArray[Any]]:
    """Start a copy to the host. The returned function waits for that copy, and for no later work."""
    if not values.is_cuda:
        return values.numpy
    copy, done = values.contiguous().to("cpu", non_blocking=True), torch.cuda.Event()
    done.record()

    def wait() -> NDArray[Any]:
        done.synchronize()
        return copy.numpy()

    return wait
