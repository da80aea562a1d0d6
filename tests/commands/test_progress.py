"""The progress that `stainshift run` shows, from made-up events."""

import io
import time

import pytest
from rich.console import Console

from lab import ONE_UNET, make
from stainshift.commands.display import Display
from stainshift.launch.events import EVENTS_VARIABLE, Event, EventReader, record
from stainshift.launch.freezing import launch_study
from stainshift.launch.progress import RunProgress
from stainshift.plan.jobs import ScoreJob, TrainJob
from stainshift.plan.plan import PLAN_VARIABLE
from stainshift.slides.patches import cut
from stainshift.steps.support.context import Context
from stainshift.store.models import Progress, StoredModel


def test_the_time_left_follows_from_like_jobs_and_from_how_many_run_at_once(lab):
    plan = lab.plan()
    first, _ = (job.name for job in plan.all_of(TrainJob) if job.rule_name == "train_unet")
    scores = [job.name for job in plan.all_of(ScoreJob)][:4]
    progress = RunProgress(lab.folder, plan)
    progress.update(Event("planned", 0, ["train_unet"] * 2 + ["score_mds1"] * 4, ""))
    progress.update(Event("started", 100, [first, scores[0]], ""))
    progress.update(Event("finished", 200, scores[:1], ""))
    assert progress.seconds_left(200) is None  # No training has been timed.

    StoredModel(lab.folder / plan.model_folder(first)).record(Progress(step=1, steps=2, seconds_left=100))
    assert progress.seconds_left(200) == pytest.approx((100 + 200 + 3 * 100) / 2)
    assert progress.stages() == {"Training": (0, 2), "Scoring": (1, 4)}


def test_a_month_of_many_jobs_failures_and_notices_stays_under_150_lines(lab, monkeypatch):
    clock, printed = [1.0], io.StringIO()
    monkeypatch.setattr(time, "time", lambda: clock[0])
    display, jobs = (
        Display(RunProgress(lab.folder, lab.plan()), Console(file=printed)),
        list(map(str, range(300))),
    )
    display.take(Event("planned", 0, jobs, ""))
    for number, job in enumerate(jobs):
        (lab.folder / job).write_text("Traceback\n" * 30 + f"Error: number {number}\n")
        display.take(Event("started", clock[0], [job], ""))
        clock[0] *= 1.051
        display.take(Event("finished" if number % 20 else "failed", clock[0], [job], job))
        display.take(Event("notice", clock[0], [], f"Job {job} was pre-empted."))
        display.refresh()
    assert clock[0] > 30 * 86400
    assert "Error: number 0" in printed.getvalue() and "15 failed" in printed.getvalue()
    assert len(printed.getvalue().splitlines()) < 100


def test_an_event_that_is_half_written_is_read_once_it_is_whole(tmp_path, monkeypatch):
    reader = EventReader(tmp_path / "events")
    monkeypatch.setenv(EVENTS_VARIABLE, str(reader.path))
    record("notice", [], "two\nlines")
    whole = reader.path.read_bytes()
    reader.path.write_bytes(whole[:-5])
    assert reader.new() == []
    reader.path.write_bytes(whole)
    assert [event.text for event in reader.new() + reader.new()] == ["two\nlines"]


@pytest.mark.parametrize(("base", "step"), [("tuned", "cut_windows"), ("pretrained", "encode_windows")])
def test_the_terminal_shows_how_many_windows_are_ready(base, step, lab, monkeypatch):
    lab.write(**ONE_UNET, segmenters=[{"name": "dino", "base": base}])
    monkeypatch.chdir(lab.folder)
    context = Context(launch_study(lab.file), "local", 0)
    monkeypatch.delenv(PLAN_VARIABLE)
    (job,) = (job for job in context.plan.jobs.values() if job.step == step)
    progress, lines = RunProgress(lab.folder, context.plan), []
    progress.update(Event("started", 0, [job.name], ""))

    def cut_and_look(*arguments):
        Display(progress, Console(file=(printed := io.StringIO()))).refresh()
        lines.append(printed.getvalue())
        return cut(*arguments)

    monkeypatch.setattr(f"stainshift.steps.{step}.cut", cut_and_look)
    make(context, job.name)
    assert "%" not in lines[0]
    assert lines[1].endswith(f"{step} PAS-train 25%\n")
    assert not list(lab.folder.rglob("*.progress"))
