"""Showing a run's progress: live on a terminal, and as few plain lines anywhere else."""

import time
from pathlib import Path

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from stainshift.core.files import last_lines
from stainshift.core.wording import counted, duration
from stainshift.launch.events import Event
from stainshift.launch.progress import RunProgress

MOST_TRAININGS = 8
MOST_MESSAGES = 4
"""Of failed jobs, and as many notices. The log has all."""
ERROR_LINES = 6
PLAIN_STEPS = 25
"""Off a terminal, a line is printed whenever another 25th of the jobs is done."""
QUIET_SECONDS, QUIET_SHARE = 60, 0.4
"""And after a silence this long that is also this share of the run so far: 32 lines in a month."""


class Display:
    def __init__(self, progress: RunProgress, console: Console) -> None:
        self.progress, self._console = progress, console
        self._live = Live(console=console, auto_refresh=False, transient=True)
        self._began = self._printed_at = time.time()
        self._printed_step = -1
        self._errors: set[str] = set()
        self._notices: set[str] = set()

    def say(self, text: str) -> None:
        self._console.print(Text(text), soft_wrap=True)

    def _show_failure(self, job: str, log: Path) -> None:
        """One of each error. The log of a job that only shared a failed job's submission is empty."""
        lines = last_lines(log, ERROR_LINES)
        if lines and lines[-1] not in self._errors and len(self._errors) < MOST_MESSAGES:
            self._errors.add(lines[-1])
            self.say("\n    ".join([f"The job {job} stopped early. Its log, {log}, ends with:", *lines]))

    @property
    def has_explained(self) -> bool:
        """Whether the user has seen why a job failed, or why none was started."""
        return bool(self._errors)

    def take(self, event: Event) -> None:
        self.progress.update(event)
        if event.kind == "failed":
            self._show_failure(event.jobs[0], self.progress.folder / event.text)
        elif event.kind == "refused":
            self._errors.add(event.text)
            self.say(event.text)
        elif event.kind == "notice" and event.text not in self._notices:
            self._notices.add(event.text)
            if self._console.is_interactive or len(self._notices) <= MOST_MESSAGES:
                self.say(event.text)

    def _summary(self, now: float) -> str:
        progress = self.progress
        summary = f"{len(progress.seconds):,} of {counted(len(progress.jobs), 'job')} done"
        if progress.failed:
            return f"{summary}, {len(progress.failed):,} failed"
        left = progress.seconds_left(now)
        return f"{summary}, roughly {duration(left)} left" if left else summary

    def _bars(self, now: float) -> Group:
        rows = [
            (stage, done, jobs, f"{done:,} of {jobs:,}")
            for stage, (done, jobs) in self.progress.stages().items()
        ]
        for training in list(self.progress.trainings().values())[:MOST_TRAININGS]:
            left = f"{duration(training.seconds_left)} left"
            rows.append((f"  {training.name}", training.step, training.steps, left))
        table = Table.grid(padding=(0, 2))
        for name, done, whole, words in rows:
            table.add_row(Text(name), ProgressBar(whole, done, width=20), words)
        return Group(table, Text(f"[{duration(now - self._began)}] {self._summary(now)}"))

    def _line(self, now: float) -> str:
        stages = self.progress.stages().items()
        begun = [f"{stage} {done:,}/{jobs:,}" for stage, (done, jobs) in stages if 0 < done < jobs]
        trainings = [
            f"{model.name} {model.step / model.steps:.0%}" for model in self.progress.trainings().values()
        ]
        if len(trainings) > 2:
            trainings = [f"{len(trainings)} trainings running"]
        return " | ".join([f"[{duration(now - self._began)}] {self._summary(now)}", *begun, *trainings])

    def refresh(self) -> None:
        now, jobs = time.time(), len(self.progress.jobs)
        if not jobs:
            return
        if self._console.is_interactive:
            self._live.start()
            self._live.update(self._bars(now), refresh=True)
            return
        step = PLAIN_STEPS * len(self.progress.seconds) // jobs
        was_quiet = now - self._printed_at > max(
            QUIET_SECONDS, QUIET_SHARE * (self._printed_at - self._began)
        )
        if step > self._printed_step or was_quiet:
            self._printed_step, self._printed_at = max(step, self._printed_step), now
            self.say(self._line(now))

    def close(self) -> None:
        self._live.stop()
