"""Talking to Slurm, PBS, LSF or SGE about a job. A reply counts only if it is definite.

Snakemake asks about every job every few seconds, so this module needs the standard library alone.
"""

import re
import subprocess
from collections.abc import Sequence
from typing import Literal, NamedTuple

State = Literal["active", "ended", "preempted", "unanswered"]
REPLY_SECONDS = 120


class Dialect(NamedTuple):
    """The commands and replies of one scheduler."""

    ping: list[str]
    """A command that succeeds if the scheduler answers at all."""
    submitted: str
    """A pattern that finds the job's number in the reply to a submission."""
    ask: list[str]
    """The command that asks for a job's state. The job's number is appended."""
    replies: dict[State, str]
    """The first of these patterns that a line of the reply matches gives the state."""
    cancel: str


SLURM_ENDS = "COMPLETED|FAILED|CANCELLED|TIMEOUT|OUT_OF_MEMORY|NODE_FAIL|BOOT_FAIL|DEADLINE"
DIALECTS = {
    "slurm": Dialect(
        ping=["squeue", "--noheader", "--name=stainshift"],
        submitted=r"^(\d+)(?:;\S+)?$",
        ask=["squeue", "--noheader", "--states=all", "--format=%T", "--jobs"],
        replies={
            "preempted": "^PREEMPTED$",
            "ended": f"^({SLURM_ENDS})$|Invalid job id specified",
            "active": "^[A-Z_]+$",
        },
        cancel="scancel",
    ),
    "pbs": Dialect(
        ping=["qstat", "-B"],
        submitted=r"^(\d+\S*)$",
        ask=["qstat", "-f"],
        replies={
            "ended": "job_state = [CF]$|Unknown Job Id|Job has finished",
            "active": "job_state = [A-Z]$",
        },
        cancel="qdel",
    ),
    "sge": Dialect(
        ping=["qstat"],
        submitted=r"^(\d+)$",
        ask=["qstat", "-j"],
        replies={"ended": "^Following jobs do not exist", "active": "^job_number:"},
        cancel="qdel",
    ),
    "lsf": Dialect(
        ping=["lsid"],
        submitted=r"Job <(\d+)>",
        ask=["bjobs", "-noheader", "-o", "stat"],
        replies={"ended": r"^(DONE|EXIT)$|Job <\d+> is not found", "active": "^[A-Z]+$"},
        cancel="bkill",
    ),
}


class Refused(Exception):
    """A submission failed. Holds the scheduler's own words."""


def call(command: Sequence[str], script: str = "") -> tuple[bool, str]:
    """Run a command. Returns whether it succeeded, and what it printed on either stream."""
    try:
        reply = subprocess.run(
            command, input=script, capture_output=True, text=True, errors="replace", timeout=REPLY_SECONDS
        )
    except subprocess.TimeoutExpired:
        return False, f"{command[0]} gave no reply in {REPLY_SECONDS} s."
    lines = [*reply.stdout.splitlines(), *reply.stderr.splitlines()]
    return reply.returncode == 0, "\n".join(line.strip() for line in lines)


def answers(scheduler: str) -> bool:
    return call(DIALECTS[scheduler].ping)[0]


def submit(scheduler: str, command: Sequence[str], script: str) -> str:
    """Submit the script, and return the job's number."""
    succeeded, reply = call(command, script)
    number = re.search(DIALECTS[scheduler].submitted, reply, re.MULTILINE)
    if not (succeeded and number):
        raise Refused(reply)
    return number[1]


def state(scheduler: str, number: str) -> State:
    dialect = DIALECTS[scheduler]
    _, reply = call([*dialect.ask, number])
    for found, pattern in dialect.replies.items():
        if re.search(pattern, reply, re.MULTILINE):
            return found
    return "unanswered"


def cancel(scheduler: str, numbers: Sequence[str]) -> None:
    call([DIALECTS[scheduler].cancel, *numbers])
