"""Running one of our modules in a process of its own, which keeps torch and its crashes out of this one."""

import os
import subprocess
import sys
from typing import NamedTuple

from stainshift import PACKAGE


class Reply(NamedTuple):
    output: str
    fault: str
    """The last line of its errors if it has failed, or else an empty string."""


def run_module(module: str, *arguments: str, text: str = "", threads: int | None = None) -> Reply:
    """Run the module of this very code, with `text` as its input."""
    path = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
    ended = subprocess.run(
        [sys.executable, "-P", "-m", module, *arguments],
        input=text,
        env=os.environ | {"PYTHONPATH": path} | ({"OMP_NUM_THREADS": str(threads)} if threads else {}),
        capture_output=True,
        text=True,
        check=False,
    )
    if ended.returncode < 0:
        return Reply("", f"It ended with status {ended.returncode}, perhaps for want of memory")
    if ended.returncode:
        return Reply(
            "", ended.stderr.strip().rpartition("\n")[2] or f"It ended with status {ended.returncode}"
        )
    return Reply(ended.stdout, "")
