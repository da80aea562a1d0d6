"""The order in which a graph is recorded and replayed, with stand-ins for CUDA's streams and graphs."""

from contextlib import contextmanager
from itertools import count

import pytest
import torch

from stainshift.training.graphs import Graph, outside_graph, rehearsing, side_by_side


@pytest.fixture
def events(monkeypatch):
    """What CUDA was asked to do. Streams and graphs are numbered as they are made."""
    log, current, streams, graphs = [], [], count(), count()

    class Stream:
        def __init__(self):
            self.number = next(streams)

        def wait_stream(self, other):
            log.append(f"{self.number} waits for {other.number}")

    class CUDAGraph:
        def __init__(self):
            self.number = next(graphs)

        def capture_begin(self, pool, capture_error_mode):
            log.append(f"begin {self.number} in {pool}")

        def capture_end(self):
            log.append(f"end {self.number}")

        def replay(self):
            log.append(f"replay {self.number}")

    @contextmanager
    def stream(chosen):
        current.append(chosen)
        try:
            yield
        finally:
            current.pop()

    stand_ins = {"Stream": Stream, "CUDAGraph": CUDAGraph, "stream": stream}
    stand_ins |= {"current_stream": lambda: current[-1], "graph_pool_handle": lambda: "one pool"}
    for name, value in (stand_ins | dict.fromkeys(("synchronize", "empty_cache"), list)).items():
        monkeypatch.setattr(torch.cuda, name, value)
    return log


def test_communication_waits_for_a_replay_and_runs_between_its_two_pieces(events):
    def work():
        outside_graph(lambda: events.append("exchange"))
        return "losses"

    with rehearsing(torch.device("cuda")):
        work()
    graph = Graph(work)
    assert events == ["begin 0 in one pool", "end 0", "begin 1 in one pool", "end 1"]
    events.clear()
    assert graph.replay() == "losses"
    work()
    assert events == ["replay 0", "exchange", "replay 1", "exchange"]


def test_branches_fork_from_the_trunk_join_it_and_keep_their_streams(events):
    def streams():
        return side_by_side(lambda _: torch.cuda.current_stream().number, "ab")

    assert Graph(lambda: (streams(), streams())).replay() == ([1, 2], [1, 2])
    assert events[1:5] == ["1 waits for 0", "2 waits for 0", "0 waits for 1", "0 waits for 2"]


def test_a_failed_recording_is_ended_and_leaves_later_steps_eager(events):
    with pytest.raises(ZeroDivisionError):
        Graph(lambda: 1 / 0)
    outside_graph(lambda: events.append("exchange"))
    assert events[1:] == ["end 0", "exchange"]
