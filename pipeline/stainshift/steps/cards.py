"""Sharing one machine's GPUs among the jobs that run on it. Imports no torch."""

import fcntl
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from stainshift.study.base import slug

VISIBLE = "CUDA_VISIBLE_DEVICES"
JOB_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID")


def visible_cards() -> list[str]:
    if VISIBLE in os.environ:
        return [card for card in os.environ[VISIBLE].split(",") if card not in ("", "-1", "NoDevFiles")]
    if shutil.which("nvidia-smi") is None:
        return []
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.split() if answer.returncode == 0 else []


@contextmanager
def own_cards(count: int) -> Iterator[None]:
    """Wait for so many free cards, and hide the others from this process."""
    cards = visible_cards()
    if not cards or not count:
        yield
        return
    # Inside a scheduler's job, card 0 is that job's own first card, not the node's.
    scope = [os.environ[name] for name in JOB_VARIABLES if name in os.environ]
    folder = Path(tempfile.gettempdir(), slug("stainshift-cards", str(os.getuid()), *scope))
    folder.mkdir(mode=0o700, exist_ok=True)
    while True:
        with ExitStack() as held:
            taken = []
            for card in cards:
                file = held.enter_context((folder / card.replace("/", "-")).open("a"))
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                taken.append(card)
                if len(taken) == min(count, len(cards)):
                    os.environ[VISIBLE] = ",".join(taken)
                    yield
                    return
        time.sleep(1)
