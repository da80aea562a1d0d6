"""Timing a command of the package."""

import os
import subprocess
import sys
import time
from pathlib import Path


def measure(folder: Path, module: str, *arguments: str) -> tuple[float, float]:
    """Seconds, and the peak MB of the largest process. Linux reports no less than the caller holds."""
    started = time.monotonic()
    process = subprocess.Popen(
        [sys.executable, "-m", module, *arguments], cwd=folder, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{module} {' '.join(arguments)} failed")
    return time.monotonic() - started, usage.ru_maxrss / 1e3
