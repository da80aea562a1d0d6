"""Checking and running a study, by the commands' own code in a process of its own.

A launch sets environment variables, handles signals, imports plugins and may open a GPU. In the caller's
process all of that would outlast the call, and an edited plugin would not be read again.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections import deque
from contextlib import suppress
from pathlib import Path

from stainshift.core.errors import Problem

STUDY_ENDINGS = ".yaml", ".yml"
TERMINAL_VARIABLES = "FORCE_COLOR", "CLICOLOR_FORCE", "TTY_COMPATIBLE", "TTY_INTERACTIVE"
"""A notebook's kernel sets some of these, and the command would then draw bars that it cannot show."""
LAST_LINES = 10


def check_study(study: str | Path, *, profile: str | Path | None = None, wait_minutes: float = 10) -> None:
    """Open every slide and annotation, and print the plan with its cost, as `stainshift check` does.

    `study` is a study file. With a `profile`, two tiny jobs try its cluster for up to `wait_minutes`.
    A `Problem` lists all that is wrong in its `messages`.
    """
    _in_own_process("check", _study_file(study), str(profile or ""), str(wait_minutes))


def run_study(study: str | Path, *options: str | int | Path) -> None:
    """Check a study and run what is left of it, printing its progress, as `stainshift run` does.

    `options` are the command's, such as `"--cores", 4` or `"--profile", "slurm"`. A faulty study or a failed
    job raises a `Problem`. After an interrupt, the same call goes on where the study stopped.
    """
    _in_own_process("run", _study_file(study), *map(str, options))


def _study_file(study: str | Path) -> str:
    path = Path(study).expanduser().absolute()
    if path.is_dir() or path.suffix.lower() not in STUDY_ENDINGS:
        raise Problem(f"{study} is not a study file, whose name ends in .yaml. `stainshift init` writes one.")
    if not path.exists():
        raise Problem(f"{path} is missing.")
    return str(path)


def _in_own_process(*arguments: str) -> None:
    environment = {name: value for name, value in os.environ.items() if name not in TERMINAL_VARIABLES}
    with tempfile.NamedTemporaryFile() as problems:
        with subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, problems.name, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment | {"PYTHONUNBUFFERED": "1"},
            text=True,
            errors="replace",
            start_new_session=True,  # So that it gets each interrupt once, however the caller got it.
        ) as process:
            try:
                last_lines = _print_output(process)
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGINT)
                _print_output(process)  # Trainings save their state first.
                raise
        if messages := problems.read():
            raise Problem(*json.loads(messages))
    if process.returncode:
        raise Problem(f"`stainshift {arguments[0]}` ended with status {process.returncode}:\n{last_lines}")


def _print_output(process: subprocess.Popen[str]) -> str:
    """Print the process's lines as they come, and return the last ones. Notebooks show `sys.stdout`."""
    assert process.stdout is not None
    lines: deque[str] = deque(maxlen=LAST_LINES)
    for line in process.stdout:
        print(line, end="", flush=True)
        lines.append(line)
    return "".join(lines).rstrip()


def _main(problems: str, command: str, *arguments: str) -> int:
    """Run a command in this process, and leave the messages of any `Problem` in the file `problems`."""
    try:
        if command == "run":
            from stainshift.commands import run

            return run.run_study(list(arguments))
        from stainshift.commands.check import print_check

        study, profile, wait_minutes = arguments
        print_check(Path(study), as_json=False, profile=profile or None, wait_minutes=float(wait_minutes))
    except (Problem, OSError) as error:
        messages = error.messages if isinstance(error, Problem) else [str(error)]
        Path(problems).write_text(json.dumps(messages))
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
