"""Starting Snakemake on a frozen plan, with its own output or with a display of progress in its place."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from rich.console import Console

from stainshift.commands.display import Display
from stainshift.commands.snakemake_options import SnakemakeOptions
from stainshift.core.files import last_lines
from stainshift.core.wording import counted
from stainshift.launch.events import EVENTS_VARIABLE, EventReader
from stainshift.launch.long_runs import ASK_VARIABLE
from stainshift.launch.progress import RunProgress
from stainshift.plan.plan import STATE, Launch
from stainshift.store.model_labels import located

REFRESH_SECONDS = 1
UNEXPLAINED_LINES = 20


class Unfiltered:
    """Snakemake as it is, with all that it prints."""

    def __init__(self, launch: Launch, options: SnakemakeOptions) -> None:
        self.command = options.command(launch)
        self._variables = {} if options.may_take_long else {ASK_VARIABLE: "1"}
        self.stopped = 0
        """The signal by which the user has asked it to stop, if any."""

    @contextmanager
    def _started(self, log: IO[bytes] | None = None) -> Iterator[subprocess.Popen[bytes]]:
        with subprocess.Popen(self.command, stderr=log, env=os.environ | self._variables) as process:

            def stop(number: int, _: object) -> None:
                self.stopped = number
                if number != signal.SIGINT:  # A terminal sends Ctrl-C to Snakemake itself.
                    process.send_signal(number)

            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) != signal.SIG_IGN:  # Snakemake then ignores it too.
                    signal.signal(number, stop)
            yield process
        self.stopped = self.stopped or max(0, -process.returncode)

    def run(self) -> int:
        """Returns Snakemake's exit status."""
        with self._started() as process:
            return process.wait()

    def conclude(self, status: int) -> None:
        """Say how the last run ended, unless Snakemake has."""


class WithProgress(Unfiltered):
    """Snakemake's messages go to a file. A pipe would end the workflow if this process were killed."""

    def __init__(self, launch: Launch, options: SnakemakeOptions) -> None:
        super().__init__(launch, options)
        self.command += options.with_logger("stainshift")
        folder = launch.study_file.parent
        self.log = folder / STATE / "logs" / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.getpid()}.log"
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self._events = EventReader(self.log.with_suffix(".events"))
        self._variables[EVENTS_VARIABLE] = str(self._events.path)
        self._display = Display(RunProgress(folder, located(folder, launch.plan)), Console(stderr=True))
        self._display.say(f"The full log is {self.log}")

    def _follow(self) -> None:
        for event in self._events.new():
            if not self.stopped:  # The jobs that Ctrl-C ends have not failed.
                self._display.take(event)
        self._display.refresh()

    def run(self) -> int:
        with self.log.open("ab") as log, self._started(log) as process:
            try:
                while process.returncode is None:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(REFRESH_SECONDS)
                    self._follow()
            finally:
                self._display.close()
        return process.returncode

    def conclude(self, status: int) -> None:
        display, progress = self._display, self._display.progress
        if self.stopped:
            return
        if status == 0:
            done = len(progress.seconds)
            display.say(f"Finished {counted(done, 'job')}." if done else "Nothing to be done.")
            return
        if not progress.is_planned:  # A fault before the first job.
            display.say(self.log.read_text(errors="replace").strip())
        elif not display.has_explained:
            display.say("\n    ".join(["The full log ends with:", *last_lines(self.log, UNEXPLAINED_LINES)]))
        if progress.failed:
            display.say(
                f"{counted(len(progress.failed), 'job')} failed. All finished work is kept: mend the cause, "
                f"and run the same command again. The full log is {self.log}"
            )
