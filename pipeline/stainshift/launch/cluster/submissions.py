"""Following a submitted job to its end, for Snakemake's cluster-generic executor.

    python -m stainshift.launch.cluster.submissions status HANDLE
    python -m stainshift.launch.cluster.submissions cancel HANDLE...

A job leaves its exit status in a file. So its success is known even when the scheduler is down, or has
forgotten it. It has failed only if the scheduler says that it has ended without that success.
"""

import atexit
import json
import os
import shlex
import sys
import time
import uuid
from collections import defaultdict
from contextlib import chdir
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

from stainshift.core.files import last_lines
from stainshift.launch.cluster import queues
from stainshift.launch.events import notify, record

Status = Literal["running", "success", "failed"]
FOLDER = Path("work", "logs", "cluster")
FILE_LATENCY_SECONDS = 60
"""How long a file that a node has written may take to show here."""
LEAST_PAUSE_SECONDS, MOST_PAUSE_SECONDS = 5, 180
"""The pause between two questions about one job. It grows with the job's age, which spares the scheduler."""
SHOWN_LINES = 4
CONTROLLER_VARIABLE = "STAINSHIFT_CONTROLLER"


def log_of(handle: str) -> Path:
    """The file with what the job and its scheduler printed."""
    return FOLDER.absolute() / f"{handle}.log"


@dataclass
class Submission:
    handle: str
    scheduler: str
    command: list[str]
    script: str
    """The job's bash script, whose argument is the file for its exit status."""
    controller: str = ""
    """A token of the Snakemake that follows the job."""
    number: str = ""
    cluster: str = ""
    """The Slurm cluster that has taken the job, unless it is the default one."""
    attempt: str = ""
    """The name of the script and the exit file of the latest attempt to submit it."""
    sent_at: float = 0
    asked_at: float = 0
    ended_at: float | None = None
    awaits_room: bool = False
    """Whether the job was pre-empted, and the queue was too full to take it again."""
    why_stuck: str = ""
    """The scheduler's reason, if the job was cancelled because it could never start."""

    @classmethod
    def load(cls, handle: str) -> Self:
        return cls(**json.loads((FOLDER / f"{handle}.json").read_bytes()))

    def _save(self) -> None:
        partial = FOLDER / f"{self.handle}.partial"
        partial.write_text(json.dumps(asdict(self)))
        partial.replace(FOLDER / f"{self.handle}.json")

    def send(self) -> None:
        """Submit the job.

        A submission that seemed to fail may be queued all the same. That job then finds no script.
        """
        attempt = f"{self.handle}-{uuid.uuid4().hex[:6]}"
        script, exit_file = (FOLDER.absolute() / f"{attempt}.{ending}" for ending in ("sh", "exit"))
        FOLDER.mkdir(parents=True, exist_ok=True)
        script.write_text(self.script)
        start = f"#!/bin/sh\nexec bash {shlex.join([str(script), str(exit_file)])}\n"
        try:
            self.number, self.cluster = queues.submit(self.scheduler, self.command, start)
        except BaseException:
            script.unlink()
            raise
        self.attempt = attempt
        self.controller = os.environ.get(CONTROLLER_VARIABLE, "")
        self.sent_at = time.time()
        self.ended_at = None
        self.awaits_room = False
        self._save()

    def _exit_status(self) -> int | None:
        try:
            return int((FOLDER / f"{self.attempt}.exit").read_text())
        except (FileNotFoundError, ValueError):
            return None

    @property
    def may_be_queued(self) -> bool:
        """Whether the job is not known to have ended."""
        return self.ended_at is None and self._exit_status() != 0

    def _is_due(self) -> bool:
        pause = min(max((self.asked_at - self.sent_at) / 4, LEAST_PAUSE_SECONDS), MOST_PAUSE_SECONDS)
        return time.time() - self.asked_at >= pause

    def status(self) -> Status:
        exit_status = self._exit_status()
        if exit_status == 0:
            return "success"
        # A job that has stopped may be put back into the queue, so even then the scheduler has the last word.
        has_just_stopped = exit_status is not None and not self.awaits_room
        if self.ended_at is None and (has_just_stopped or self._is_due()):
            self._ask()
        if self.ended_at is None:
            return "running"
        waited = time.time() - self.ended_at >= FILE_LATENCY_SECONDS
        return "failed" if exit_status is not None or waited or self.why_stuck else "running"

    def end_of_log(self) -> str:
        """The end of the job's log. A time limit, a lack of memory or a failed setup shows only there."""
        if self.why_stuck:
            return self._stuck_message()
        log = log_of(self.handle)
        if not log.is_file():
            return f"Job {self.number} left no log. Either it never started, or its node cannot write {log}."
        lines = last_lines(log, SHOWN_LINES)
        return "\n    ".join([f"The log of job {self.number}, {log}, ends with:", *lines])

    def _stuck_message(self) -> str:
        return f"Job {self.number} cannot start, and is cancelled. The scheduler says: {self.why_stuck}"

    def _ask(self) -> None:
        state = "preempted" if self.awaits_room else queues.state(self.scheduler, self.number, self.cluster)
        self.asked_at = time.time()
        if state == "ended":
            self.ended_at = self.asked_at
        elif state == "preempted":
            self._send_again()
        elif state == "stuck":
            self.why_stuck = queues.why_stuck(self.scheduler, self.number, self.cluster)
            self.ended_at = self.asked_at
            cancel([self])
            record("notice", [], self._stuck_message())
        self._save()

    def _send_again(self) -> None:
        """Submit a pre-empted job again. It is not at fault, so it uses up none of Snakemake's retries."""
        if not self.awaits_room:
            notify(f"Job {self.number} ({self.handle}) was pre-empted. Submitting it again.")
        try:
            self.send()
        except queues.QueueFull:
            self.awaits_room = True
        except queues.Refused:
            self.ended_at = self.asked_at


def cancel(submissions: list[Submission]) -> None:
    numbers = defaultdict(list)
    for submission in submissions:
        numbers[submission.scheduler, submission.cluster].append(submission.number)
    for (scheduler, cluster), of_cluster in numbers.items():
        queues.cancel(scheduler, of_cluster, cluster)


def cancel_at_exit(folder: Path) -> None:
    """Leave none of this process's jobs in the queue when it ends, unless it is killed.

    Snakemake's own list of jobs to cancel lacks all those that it is asking about at that moment.
    """
    os.environ[CONTROLLER_VARIABLE] = token = uuid.uuid4().hex

    @atexit.register
    def cancel_the_rest() -> None:
        with chdir(folder):
            every = (Submission.load(path.stem) for path in FOLDER.glob("*.json"))
            cancel([job for job in every if job.controller == token and job.may_be_queued])


def main(action: str, *handles: str) -> None:
    submissions = [Submission.load(handle) for handle in handles]
    if action == "cancel":
        cancel(submissions)
        return
    status = submissions[0].status()
    if status == "failed":
        print(submissions[0].end_of_log(), file=sys.stderr)
    print(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
