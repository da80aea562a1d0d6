"""Talking to Slurm, PBS, LSF or SGE about a job. A reply counts only if it is definite.

Snakemake asks about every job every few seconds, so this module needs the standard library alone.
"""

import os
import re
import subprocess
from collections.abc import Sequence
from typing import Literal, NamedTuple

State = Literal["active", "ended", "preempted", "stuck", "unanswered"]
"""A stuck job stays in the queue, but will never start."""
REPLY_SECONDS = 120
CANCELLED_AT_ONCE = 50
WITHOUT_RETRIES = {"LSB_NTRIES": "1"}
"""LSF's commands would otherwise try again for ever, and never give their reason."""


class Dialect(NamedTuple):
    """The commands and replies of one scheduler."""

    ping: list[str]
    """A command that succeeds if the scheduler answers at all."""
    submitted: str
    """A pattern that finds the job's number in the reply to a submission, and any cluster."""
    full: str
    """A pattern for a refusal because too many jobs are in the queue, which passes as they end."""
    ask: list[str]
    """The command that asks for a job's state. The job's number is appended."""
    replies: dict[State, str]
    """The first of these patterns that a line of the reply matches gives the state."""
    cancel: str


SLURM_ENDS = "COMPLETED|FAILED|CANCELLED|TIMEOUT|OUT_OF_MEMORY|NODE_FAIL|BOOT_FAIL|DEADLINE"
SLURM_OBSTACLES = r"PartitionTimeLimit|\w+Max\w+PerJob\w*|BadConstraints|DependencyNeverSatisfied"
"""Slurm's reasons that no waiting removes. They may hold for only one of a job's several partitions."""
DIALECTS = {
    "slurm": Dialect(
        ping=["squeue", "--noheader", "--name=stainshift"],
        submitted=r"^(\d+)(?:;(?P<cluster>\S+))?$",
        full=r"(Max|Grp)SubmitJob|temporarily unable to accept job|Resource temporarily unavailable",
        ask=["squeue", "--noheader", "--states=all", "--format=%T %r in %P", "--jobs"],
        replies={
            "preempted": r"^PREEMPTED\b",
            "ended": rf"^({SLURM_ENDS})\b|Invalid job id specified",
            "stuck": rf"^PENDING (({SLURM_OBSTACLES}) in [^,\s]+|.*failed.requeued.held.*)$|^SPECIAL_EXIT.*",
            "active": r"^[A-Z_]+( .* in \S+)?$",
        },
        cancel="scancel",
    ),
    "pbs": Dialect(
        ping=["qstat", "-B"],
        submitted=r"^(\d+\S*)$",
        full=r"would exceed .*limit|Maximum number of jobs",
        ask=["qstat", "-f"],
        replies={
            "ended": "job_state = [CF]$|Unknown Job Id|Job has finished",
            "stuck": "^comment = (job held, too many failed attempts|Can Never Run).*",
            "active": "job_state = [A-Z]$",
        },
        cancel="qdel",
    ),
    "sge": Dialect(
        ping=["qstat"],
        submitted=r"^(\d+)$",
        full=r"(?i)only \d+ jobs are allowed",
        ask=["qstat", "-j"],
        replies={
            "ended": "^Following jobs do not exist",
            "stuck": "^error reason.*|Job is in error state",
            "active": "^job_number:",
        },
        cancel="qdel",
    ),
    "lsf": Dialect(
        ping=["lsid"],
        submitted=r"Job <(\d+)>",
        full=r"(?i)pending (job|slot)s? threshold reached",
        ask=["bjobs", "-noheader", "-o", "stat"],
        replies={"ended": r"^(DONE|EXIT)$|Job <\d+> is not found", "active": "^[A-Z]+$"},
        cancel="bkill",
    ),
}


class Refused(Exception):
    """A submission failed. Holds the scheduler's own words."""


class QueueFull(Refused):
    """A submission failed only because too many jobs are in the queue."""


def call(command: Sequence[str], script: str = "") -> tuple[bool, str]:
    """Run a command. Returns whether it succeeded, and what it printed on either stream."""
    try:
        reply = subprocess.run(
            command,
            input=script,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=REPLY_SECONDS,
            env=os.environ | WITHOUT_RETRIES,
        )
    except subprocess.TimeoutExpired as expired:
        said = (expired.stderr or b"").decode(errors="replace")
        return False, f"{said}{command[0]} gave no reply in {REPLY_SECONDS} s."
    lines = [*reply.stdout.splitlines(), *reply.stderr.splitlines()]
    return reply.returncode == 0, "\n".join(line.strip() for line in lines)


def clusters_in(words: Sequence[str]) -> str:
    """Return the clusters that these arguments of sbatch name, or an empty string."""
    named = re.findall(r"(?:^|\0)(?:--clusters?[=\0]|-M\0?)([^\0]+)", "\0".join(words))
    return named[-1] if named else ""


def _on_cluster(command: Sequence[str], cluster: str) -> list[str]:
    """Address one of a site's Slurm clusters. Each numbers its jobs by itself."""
    return [command[0], *([f"--clusters={cluster}"] if cluster else []), *command[1:]]


def answers(scheduler: str, submit_command: Sequence[str]) -> bool:
    """Return whether the scheduler to which this command submits is up."""
    cluster = clusters_in(submit_command) if scheduler == "slurm" else ""
    return call(_on_cluster(DIALECTS[scheduler].ping, cluster))[0]


def submit(scheduler: str, command: Sequence[str], script: str) -> tuple[str, str]:
    """Submit the script. Return the job's number, and its cluster unless that is the default one."""
    dialect = DIALECTS[scheduler]
    succeeded, reply = call(command, script)
    found = re.search(dialect.submitted, reply, re.MULTILINE)
    if not (succeeded and found):
        raise QueueFull(reply) if re.search(dialect.full, reply) else Refused(reply)
    return found[1], found.groupdict().get("cluster") or ""


def question(scheduler: str, number: str, cluster: str = "") -> list[str]:
    """Return the command that asks for a job's state."""
    return _on_cluster([*DIALECTS[scheduler].ask, number], cluster)


def state(scheduler: str, number: str, cluster: str = "") -> State:
    _, reply = call(question(scheduler, number, cluster))
    for found, pattern in DIALECTS[scheduler].replies.items():
        if re.search(pattern, reply, re.MULTILINE):
            return found
    return "unanswered"


def why_stuck(scheduler: str, number: str, cluster: str = "") -> str:
    """Return the scheduler's own words on why a stuck job cannot start."""
    _, reply = call(question(scheduler, number, cluster))
    found = re.search(DIALECTS[scheduler].replies["stuck"], reply, re.MULTILINE)
    return " ".join((found[0] if found else reply).split())


def cancel(scheduler: str, numbers: Sequence[str], cluster: str = "") -> None:
    for first in range(0, len(numbers), CANCELLED_AT_ONCE):
        call(_on_cluster([DIALECTS[scheduler].cancel, *numbers[first : first + CANCELLED_AT_ONCE]], cluster))
