"""CUDA graphs: a step's thousands of kernels are recorded once, and then launched as one.

`side_by_side` and `outside_graph` are for recipes. Where nothing is being recorded, they only do the work.
"""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Generic, TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
_recording: ContextVar["Graph[object] | None"] = ContextVar("recording", default=None)
_rehearsing = ContextVar("rehearsing", default=False)


class Graph(Generic[Result]):
    """The GPU's work in one call of a function. A replay reads and writes the same tensors as that call."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self.pieces: list[Callable[[], object]] = []
        self.branches: dict[int, torch.cuda.Stream] = defaultdict(torch.cuda.Stream)
        self._memory = torch.cuda.graph_pool_handle()
        gc.collect()  # An older graph that was collected while recording would spoil this one.
        with _on_a_side_stream():
            torch.cuda.empty_cache()
            self.begin_piece()
            token = _recording.set(self)  # type: ignore[arg-type]
            try:
                self._result = work()
            finally:
                _recording.reset(token)
                self.end_piece()

    def begin_piece(self) -> None:
        self._piece = torch.cuda.CUDAGraph()
        # Other threads, such as NCCL's watchdog, may go on using the GPU.
        self._piece.capture_begin(self._memory, capture_error_mode="thread_local")

    def end_piece(self) -> None:
        self._piece.capture_end()
        self.pieces.append(self._piece.replay)

    def replay(self) -> Result:
        for piece in self.pieces:
            piece()
        return self._result


@contextmanager
def _on_a_side_stream() -> Iterator[None]:
    torch.cuda.synchronize()
    try:
        with torch.cuda.stream(torch.cuda.Stream()):
            yield
    finally:
        torch.cuda.synchronize()


@contextmanager
def rehearsing(device: torch.device) -> Iterator[None]:
    """A context for warm-up steps, whose results are thrown away. They wait for no other process.

    Autograd remembers the stream on which a weight was used, and a graph cannot involve the default one.
    """
    token = _rehearsing.set(True)
    try:
        with _on_a_side_stream() if device.type == "cuda" else nullcontext():
            yield
    finally:
        _rehearsing.reset(token)


def outside_graph(work: Callable[[], object]) -> None:
    """Do work that a graph cannot record, such as communication between processes.

    The graph is cut in two here, and each replay calls `work` between the pieces.
    """
    if graph := _recording.get():
        graph.end_piece()
        graph.pieces.append(work)
        graph.begin_piece()
    elif not _rehearsing.get():
        work()


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map` over independent items. In a graph each is a branch, so that their small kernels overlap.

    The caller keeps the inputs and results alive until its backward pass is over: a tensor's memory is
    reused by the branch that made it, without waiting for the others.
    """
    graph = _recording.get()
    if graph is None:
        return [work(item) for item in items]
    trunk, results = torch.cuda.current_stream(), []
    for number, item in enumerate(items):
        branch = graph.branches[number]
        branch.wait_stream(trunk)
        with torch.cuda.stream(branch):
            results.append(work(item))
    for number in range(len(items)):
        trunk.wait_stream(graph.branches[number])
    return results
