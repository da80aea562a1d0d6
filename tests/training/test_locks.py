"""Locks as network file systems treat them, and two trainings of one model where locks do not reach."""

import errno
import fcntl
import os
import signal
from contextlib import nullcontext
from dataclasses import replace

import pytest

from stainshift.core import locks
from stainshift.core.errors import Paused, Problem
from stainshift.launch import controller
from stainshift.launch.cluster.node_check import HELD_LOCK, SLIDE_LIST, check_node
from stainshift.store.models import StoredModel
from stainshift.training.loop import Trainer
from stainshift.training.session import train
from trainings import session_for


def as_seen_from_another_node(path):
    """GPFS and NFS carry `fcntl` locks, and Linux keeps those apart from `flock`'s."""
    with path.open("a") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return "locked"
    return "free"


def test_the_controllers_and_a_models_locks_are_those_that_nodes_share(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", fcntl.lockf)  # As NFSv4 does, which then checks the file's mode.
    stored = StoredModel(tmp_path / "model")
    with controller.claim(tmp_path / "study.yaml"), stored.lock(wait=False):
        assert controller.last_controller(tmp_path)[1] == str(os.getpid())
        assert controller.is_running(tmp_path)
        assert stored.in_training
        paths = tmp_path / controller.CONTROLLER, stored.folder / ".lock"
        assert list(map(as_seen_from_another_node, paths)) == ["locked", "locked"]
    assert list(map(as_seen_from_another_node, paths)) == ["free", "free"]
    assert not controller.is_running(tmp_path)


def test_a_file_system_without_locks_is_named(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "fcntl", refuse)
    with pytest.raises(Problem, match=r"has no locks .* mount option `flock`"):
        StoredModel(tmp_path).lock(wait=True)


def test_a_node_reports_locks_and_slides_that_it_cannot_see(tmp_path):
    (tmp_path / SLIDE_LIST).write_text(str(tmp_path / "a.svs"))
    faults = check_node(tmp_path, with_gpu=False).faults
    assert "does not see the login node's locks" in faults["locks"]
    assert "a.svs" in faults["slides"]
    (tmp_path / "a.svs").touch()
    with locks.lock(tmp_path / HELD_LOCK, wait=False):
        assert not any(check_node(tmp_path, with_gpu=False).faults.values())


@pytest.fixture
def duplicate(monkeypatch):
    """Calls a function in the second step of a training, with locks that exclude nobody."""
    monkeypatch.setattr(locks, "lock", lambda *_, **__: nullcontext())
    take_step, waiting = Trainer._step, []

    def step(trainer):
        take_step(trainer)
        if trainer.record.step == 2 and waiting:
            waiting.pop()()

    monkeypatch.setattr(Trainer, "_step", step)
    return waiting.append


def files_of(stored):
    return {path: path.read_bytes() for path in stored.own_files() if path != stored.log}


def test_a_finished_model_is_not_overwritten_by_a_slower_duplicate(tmp_path, duplicate):
    session, finished = session_for("cyclegan", tmp_path), {}
    other_weights = replace(session, model=session.model.model_copy(update={"seed": 2}))  # As on a GPU.
    duplicate(lambda: (train(other_weights), finished.update(files_of(session.stored))))
    train(session)
    assert files_of(session.stored) == finished
    assert session.stored.card().model.seed == 2


def test_the_earlier_of_two_jobs_gives_way_and_nothing_is_lost(tmp_path, duplicate):
    session, unbroken = (session_for("unet", tmp_path / name) for name in ("twice", "once"))
    train(unbroken)

    def start_and_pause():
        duplicate(lambda: os.kill(os.getpid(), signal.SIGTERM))
        with pytest.raises(Paused, match="Saved at step 2"):
            train(session)

    duplicate(start_and_pause)
    with pytest.raises(Paused, match="Another job has taken over"):
        train(session)
    assert session.stored.checkpoint_steps() == [2, 1]
    train(session)
    assert session.stored.weights.read_bytes() == unbroken.stored.weights.read_bytes()
