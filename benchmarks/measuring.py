"""Timing a process of Python, and saying how two times compare."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

HERE = Path(__file__).resolve().parent


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float
    """That of the largest process. Linux reports no less than the caller holds."""


def cost(folder: Path, module: str, *arguments: str, checkout: Path = HERE.parent) -> Cost:
    """Return what `python -m MODULE ARGUMENTS` takes in this folder, with the package of that checkout."""
    # The plain scripts import our networks, which would turn PyTorch's huge pages on for them too.
    plainly = {} if module.startswith(("stainshift", "features")) else {"THP_MEM_ALLOC_ENABLE": "0"}
    started = time.monotonic()
    process = subprocess.Popen(
        [sys.executable, "-m", module, *arguments],
        cwd=folder,
        env=os.environ | plainly | {"PYTHONPATH": f"{checkout / 'pipeline'}{os.pathsep}{HERE}"},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{module} {' '.join(arguments)} failed")
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss / 1e3)


def times(ratios: Sequence[float]) -> str:
    """Return the median of the rounds' ratios, with their range."""
    spread = f"{min(ratios):.1f}–{max(ratios):.1f}" if len(ratios) > 1 else "one round"
    return f"{median(ratios):.1f}× ({spread})"
