"""A tuned step is taken only if it agrees with the eager one and is quicker. The training goes on anyway."""

import logging
import multiprocessing
import signal
from dataclasses import replace

import pytest
import safetensors.torch
import torch

import tuners
from lab import CPU, stretches
from stainshift.core.errors import Paused
from stainshift.networks import precision
from stainshift.selftest.sizes import settings_for
from stainshift.training.loop import Trainer
from stainshift.training.session import train
from stainshift.training.trial import Trial
from stainshift.training.tuning import CACHE_VARIABLE, Tuning
from stainshift.training.updates import TunedUpdate
from trainings import FAULT_STEP, session_for


@pytest.fixture(autouse=True)
def logged(caplog, monkeypatch):
    caplog.set_level(logging.INFO, "stainshift")
    monkeypatch.setenv(CACHE_VARIABLE, "")  # So that a tuned training's setting is undone.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.mark.parametrize("number_format", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("kind", "tuner"),
    [
        ("cyclegan", tuners.with_a_frozen_rate),
        ("cyclegan", tuners.with_frozen("real 1")),
        ("cyclegan", tuners.with_frozen("loss_weights")),
        ("cyclegan", tuners.with_frozen("pool_draws")),
        ("cyclegan", tuners.with_a_wrong_gradient),
        ("pixelcnn", tuners.with_frozen("average_share")),
        ("pixelcnn", tuners.with_frozen_dropout),
    ],
)
def test_the_ways_in_which_a_graph_goes_wrong_are_caught(kind, tuner, number_format, monkeypatch):
    monkeypatch.setenv(precision.OVERRIDE, number_format)
    monkeypatch.setattr(Trial, "step_seconds", lambda *_: [1])
    verdict = Trial(settings_for(kind, "smoke"), CPU, tuner).run().verdict()
    assert not verdict.accepted
    assert "disagrees" in verdict.reason


def tuned_session(folder, tuner, name="model", **changes):
    session = session_for("cyclegan", folder / name, **changes)
    return replace(session, tuning=Tuning(folder / "tuning", tuner, least_steps=1))


def weights(session):
    return safetensors.torch.load_file(session.stored.weights)


@pytest.fixture(scope="module")
def eager(tmp_path_factory):
    train(session := session_for("cyclegan", tmp_path_factory.mktemp("eager")))
    return weights(session)


@pytest.mark.study
@pytest.mark.parametrize(
    ("tuner", "reason", "remembered"),
    [
        (tuners.with_a_frozen_rate, "the tuned step disagrees with the eager one: weights of", True),
        (tuners.slower, "the tuned step is no quicker", True),
        (tuners.crashing, "the trial of the tuned step failed: its process ended with status -11", False),
        (TunedUpdate, "the trial of the tuned step failed: InductorError: InvalidCxxCompiler", False),
    ],
)
def test_a_rejected_step_leaves_an_eager_training(tuner, reason, remembered, eager, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    train(session := tuned_session(tmp_path, tuner))
    assert f"Taking eager steps, because {reason}" in session.stored.log.read_text()
    torch.testing.assert_close(weights(session), eager, atol=0, rtol=0)
    assert bool(list(tmp_path.glob("tuning/*/verdict.json"))) == remembered


def pause(session, at_step):
    take = Trainer._step

    def step_and_signal(trainer):
        take(trainer)
        if trainer.record.step == at_step:
            signal.raise_signal(signal.SIGTERM)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Paused):
        patch.setattr(Trainer, "_step", step_and_signal)
        train(session)
    return torch.load(session.stored.checkpoint(at_step), weights_only=True)


@pytest.mark.study
def test_a_study_tries_once_and_a_training_resumes_in_either_mode(tmp_path, monkeypatch):
    monkeypatch.setenv(precision.OVERRIDE, "float32")
    tuned = tuned_session(tmp_path, tuners.quicker, norm="none")
    plain = session_for("cyclegan", tmp_path / "eager", norm="none")
    checkpoints = [pause(session, 3) for session in (tuned, plain)]
    assert checkpoints[0].keys() == checkpoints[1].keys()
    for ours, theirs in zip(*(saved["optimisers"] for saved in checkpoints), strict=True):
        assert ours["param_groups"] == theirs["param_groups"]
        torch.testing.assert_close(ours["state"], theirs["state"])
    torch.testing.assert_close(*(saved["recipe"] for saved in checkpoints))

    pause(replace(tuned, tuning=None), FAULT_STEP)
    train(tuned)
    train(plain)
    assert stretches(tuned.stored.folder) == [0, 3, FAULT_STEP]
    torch.testing.assert_close(weights(tuned), weights(plain))

    train(other_seed := tuned_session(tmp_path, tuners.quicker, "other", norm="none", seed=2))
    log = tuned.stored.log.read_text() + other_seed.stored.log.read_text()
    assert (log.count("Trying the tuned step"), log.count("Taking tuned steps, because it agrees")) == (1, 3)


@pytest.mark.study
def test_sigterm_ends_a_trial_at_once_and_leaves_no_verdict(tmp_path):
    with pytest.raises(Paused):
        train(tuned_session(tmp_path, tuners.interrupted))
    assert not multiprocessing.active_children()
    assert not list(tmp_path.glob("tuning/*/verdict.json"))


def test_a_short_training_has_no_trial(tmp_path):
    session = replace(session_for("cyclegan", tmp_path), tuning=Tuning(tmp_path / "tuning", tuners.crashing))
    train(session)
    assert "Taking eager steps, because compiling does not pay" in session.stored.log.read_text()
