"""Work in a process of its own, which may crash, hang or spoil its CUDA context without harming this one."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any, Self

from stainshift.core.errors import Paused

PATIENCE_SECONDS = 1200


class WorkerFailed(Exception):
    """A worker crashed, hung or raised an error. The message says which, in one line."""


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"


def _serve(pipe: Connection, stages: Callable[..., Iterator[Any]], arguments: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets Ctrl-C too, and ends this process.
    try:
        for result in stages(*arguments):
            pipe.send(result)
            pipe.recv()
    except (EOFError, BrokenPipeError):  # The parent is gone.
        return
    except Exception as error:
        pipe.send(WorkerFailed(first_line(error)))
        raise


class Worker:
    """Runs a generator function. Its first stage starts at once, and each later one when it is asked for."""

    def __init__(self, stages: Callable[..., Iterator[Any]], *arguments: Any) -> None:
        spawn = multiprocessing.get_context("spawn")
        self._pipe, theirs = spawn.Pipe()
        self._process = spawn.Process(target=_serve, args=(theirs, stages, arguments))
        self._process.start()
        theirs.close()
        self._started = True

    def next(self, stop_requested: Callable[[], bool] = lambda: False) -> Any:
        """What the next stage yields."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        try:
            if not self._started:
                self._pipe.send(None)
            self._started = False
            while not self._pipe.poll(0.1):
                if stop_requested():
                    raise Paused("Stopped before the next step. Run again to go on.")
                if time.monotonic() > deadline:
                    raise WorkerFailed(f"no answer in {PATIENCE_SECONDS} s")
            result = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise WorkerFailed(f"its process ended with status {self._process.exitcode}") from None
        if isinstance(result, WorkerFailed):
            self._process.join(timeout=5)  # It is printing its traceback.
            raise result
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()
