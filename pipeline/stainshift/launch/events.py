"""What a running workflow tells `stainshift run`, through a file with one line of JSON for each event."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Literal, NamedTuple

EVENTS_VARIABLE = "STAINSHIFT_EVENTS"
Kind = Literal["planned", "started", "finished", "failed", "notice", "refused"]


class Event(NamedTuple):
    kind: Kind
    at: float
    """In seconds since 1970."""
    jobs: list[str]
    """Their names in the plan. Of planned jobs, Snakemake tells only each one's rule."""
    text: str
    """The words of a notice or a refusal, or the path of a failed job's log."""


def record(kind: Kind, jobs: list[str], text: str = "") -> None:
    """Does nothing in a workflow that `stainshift run` does not follow."""
    if path := os.environ.get(EVENTS_VARIABLE):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(json.dumps(Event(kind, time.time(), jobs, text)) + "\n")


def notify(message: str, kind: Kind = "notice") -> None:
    """Put a message into the log, and before the user."""
    print(message, file=sys.stderr)
    record(kind, [], message)


class EventReader:
    def __init__(self, path: Path) -> None:
        self.path, self._read_bytes = path, 0
        path.write_bytes(b"")

    def new(self) -> list[Event]:
        """Those since the last call. A line that is still being written waits for the next."""
        with self.path.open("rb") as file:
            file.seek(self._read_bytes)
            lines = [line for line in file if line.endswith(b"\n")]
        self._read_bytes += sum(map(len, lines))
        return [Event(*json.loads(line)) for line in lines]
