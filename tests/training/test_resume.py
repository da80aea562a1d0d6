"""An interrupted training ends with the weights of an unbroken one."""

import errno
import logging
import os
import signal
from pathlib import Path

import pytest
import safetensors.torch
import torch

from lab import stretches
from stainshift.core.errors import Paused, Problem
from stainshift.store.models import StoredModel
from stainshift.training.loop import Trainer
from stainshift.training.session import train
from trainings import FAULT_STEP, SETTINGS, STEPS, in_a_process, session_for


@pytest.fixture(autouse=True)
def logged(caplog):
    caplog.set_level(logging.INFO, "stainshift")


@pytest.fixture
def steps_taken(monkeypatch):
    taken, take = [], Trainer._step

    def counted(trainer):
        taken.append(trainer.record.step)
        take(trainer)

    monkeypatch.setattr(Trainer, "_step", counted)
    return taken


def products(folder):
    files = [*folder.glob("model/**/*.safetensors"), folder / "model" / "history.csv"]
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in SETTINGS}
    for kind, folder in folders.items():
        train(session_for(kind, folder))
    return {kind: products(folder) for kind, folder in folders.items()}


def paused(kind, folder, at_step=FAULT_STEP):
    session, take = session_for(kind, folder), Trainer._step

    def step_and_signal(trainer):
        take(trainer)
        if trainer.record.step == at_step:
            signal.raise_signal(signal.SIGTERM)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Paused, match=f"step {at_step} of {STEPS}"):
        patch.setattr(Trainer, "_step", step_and_signal)
        train(session)
    return session


@pytest.mark.parametrize("kind", SETTINGS)
def test_sigterm_saves_and_no_step_is_taken_twice(kind, tmp_path, unbroken, steps_taken):
    for step in (1, 4, 9):  # Before the first validation, on an epoch's end, and within the last epoch.
        session = paused(kind, tmp_path, step)
    train(session)
    assert steps_taken == list(range(STEPS))
    assert stretches(session.stored.folder) == [0, 1, 4, 9]
    assert products(tmp_path) == unbroken[kind]


@pytest.mark.study
@pytest.mark.parametrize("fault", ["kill", "kill-in-write"])
@pytest.mark.parametrize("kind", SETTINGS)
def test_sigkill_loses_only_the_steps_since_the_last_checkpoint(kind, fault, tmp_path, unbroken, steps_taken):
    assert in_a_process(kind, tmp_path, fault) == -signal.SIGKILL
    assert len(list(tmp_path.rglob(".partial-*"))) == (fault == "kill-in-write")
    train(session_for(kind, tmp_path))
    assert steps_taken == list(range(FAULT_STEP - 1, STEPS))
    assert products(tmp_path) == unbroken[kind]
    assert not list(tmp_path.rglob(".partial-*"))


@pytest.mark.study
def test_two_processes_share_pixelcnns_batches_and_resume(tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    assert in_a_process("pixelcnn", whole, processes=2) == 0
    assert in_a_process("pixelcnn", broken, "term", processes=2) == os.EX_TEMPFAIL
    assert in_a_process("pixelcnn", broken, processes=2) == 0
    assert "on 2 × CPU" in StoredModel(whole / "model").log.read_text()
    assert stretches(broken / "model") == [0, FAULT_STEP]
    assert products(broken) == products(whole)


@pytest.mark.study
def test_the_number_of_processes_does_not_change_what_pixelcnn_learns(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("STAINSHIFT_PRECISION", "float32")  # In bfloat16, each share's gradient is rounded.
    weights = []
    for processes in (1, 2):  # Batches of three split unevenly. Dropout would differ between the processes.
        session = session_for("pixelcnn", tmp_path / str(processes), processes=processes, dropout=0)
        train(session)
        weights.append(safetensors.torch.load_file(session.stored.weights))
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


@pytest.mark.parametrize("damage", ["truncated", "emptied", "overwritten"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(damage, tmp_path, unbroken, steps_taken):
    session = paused("cyclegan", tmp_path)
    newest = session.stored.checkpoint(FAULT_STEP)
    content = newest.read_bytes()
    half = len(content) // 2
    damaged = {
        "truncated": content[:half],
        "emptied": b"",
        "overwritten": content[:half] + bytes(2000) + content[half + 2000 :],
    }
    newest.write_bytes(damaged[damage])
    steps_taken.clear()
    train(session)
    assert steps_taken == list(range(FAULT_STEP - 1, STEPS))
    assert "is damaged" in session.stored.log.read_text()
    assert products(tmp_path) == unbroken["cyclegan"]


@pytest.mark.parametrize(
    ("file", "resumed_at"), [("step-6.pt", 5), ("weights.safetensors", 11), ("model.json", 11)]
)
def test_a_full_disk_leaves_nothing_that_looks_finished(file, resumed_at, tmp_path, unbroken, monkeypatch):
    session, write = session_for("unet", tmp_path), Path.write_bytes

    def fill_up(path, content):
        if path.name.endswith(file):
            write(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", fill_up)
        train(session)
    assert not session.stored.finished
    train(session)
    assert stretches(session.stored.folder) == [0, resumed_at]
    assert products(tmp_path) == unbroken["unet"]


def test_a_finished_model_takes_no_further_step(tmp_path, steps_taken):
    train(session_for("unet", tmp_path))
    train(session_for("unet", tmp_path))
    assert len(steps_taken) == STEPS


@pytest.mark.parametrize("kind", SETTINGS)
def test_a_non_finite_loss_stops_and_keeps_the_last_good_checkpoint(kind, tmp_path, unbroken, monkeypatch):
    session, take = session_for(kind, tmp_path), Trainer._step

    def poisoned(trainer):
        if trainer.record.step == FAULT_STEP:
            next(trainer.recipe.parameters()).data.fill_(float("nan"))
        take(trainer)

    with (
        monkeypatch.context() as patch,
        pytest.raises(Problem, match=f"non-finite.*step {FAULT_STEP} is kept"),
    ):
        patch.setattr(Trainer, "_step", poisoned)
        train(session)
    assert not session.stored.finished
    train(session)
    assert products(tmp_path) == unbroken[kind]


def test_the_log_shows_step_losses_rate_and_time_left(tmp_path):
    session = paused("cyclegan", tmp_path)
    train(session)
    log = session.stored.log.read_text()
    for step in (1, FAULT_STEP + 1):
        (line,) = (line for line in log.splitlines() if f"step {step} of {STEPS}:" in line)
        assert all(
            word in line for word in ("adversarial", "cycle", "identity", "learning_rate 0.0", " left")
        )
