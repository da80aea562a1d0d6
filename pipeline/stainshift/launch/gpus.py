"""Sharing one machine's GPUs among the jobs that run on it. Imports no torch.

A GPU is divided into shares, each of which is a lock file. A job holds as many as its memory needs.
"""

import math
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from stainshift.core.hashing import slug
from stainshift.core.locks import lock

VISIBLE = "CUDA_VISIBLE_DEVICES"
JOB_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID")
SHARES = 8


def _query(fields: str) -> list[list[str]]:
    """A row for each of the machine's GPUs."""
    if shutil.which("nvidia-smi") is None:
        return []
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    return [line.split(", ") for line in answer.stdout.splitlines()] if answer.returncode == 0 else []


def visible_gpus() -> list[str]:
    if VISIBLE in os.environ:
        return [gpu for gpu in os.environ[VISIBLE].split(",") if gpu not in ("", "-1", "NoDevFiles")]
    return [index for (index,) in _query("index")]


@cache
def shareable_mb() -> int:
    """The smallest GPU's memory, or 0 if it is unknown, or a GPU admits one process or is partitioned."""
    gpus = _query("memory.total,compute_mode,mig.mode.current")
    if all(memory.isdigit() and mode == "Default" and mig != "Enabled" for memory, mode, mig in gpus):
        return min((int(memory) for memory, _, _ in gpus), default=0)
    return 0


def shares_for(needed_mb: float | None) -> int:
    """The shares that a job takes of each of its GPUs. A job whose need is None takes them all."""
    if needed_mb is None or not shareable_mb():
        return SHARES
    return min(SHARES, math.ceil(SHARES * needed_mb / shareable_mb()))


def _take_shares(folder: Path, gpu: str, wanted: int) -> ExitStack | None:
    """The locks of so many shares of this GPU, if so many are free."""
    with ExitStack() as locks:
        taken = 0
        for share in range(SHARES):
            try:
                locks.enter_context(lock(folder / f"{gpu.replace('/', '-')}.{share}", wait=False))
            except BlockingIOError:
                continue
            taken += 1
            if taken == wanted:
                return locks.pop_all()
    return None


@contextmanager
def own_gpus(count: int, needed_mb: float | None = None) -> Iterator[None]:
    """Wait for so many GPUs with room, and hide the others from this process.

    Small jobs fill the first GPU before the next, which keeps whole GPUs free for the large ones.
    """
    gpus = visible_gpus() if count else []
    if not gpus:
        yield
        return
    # Inside a scheduler's job, GPU 0 is that job's own first GPU, not the node's.
    scope = [os.environ[name] for name in JOB_VARIABLES if name in os.environ]
    folder = Path(tempfile.gettempdir(), slug("stainshift-gpus", str(os.getuid()), *scope))
    folder.mkdir(mode=0o700, exist_ok=True)
    while True:
        with ExitStack() as held:
            taken = []
            for gpu in gpus:
                if locks := _take_shares(folder, gpu, shares_for(needed_mb)):
                    held.enter_context(locks)
                    taken.append(gpu)
                if len(taken) == min(count, len(gpus)):
                    os.environ[VISIBLE] = ",".join(taken)
                    yield
                    return
        time.sleep(0.2)
