"""A job whose tuned step cannot be set up goes on eagerly in a new process. As a program, this is that job.

test_starting_afresh.py FOLDER KIND PROCESSES FAULT
"""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch

from lab import ROOT, stretches
from stainshift.core.errors import Paused
from stainshift.launch import job
from stainshift.plan.plan import PLAN_VARIABLE
from stainshift.training import distributed
from stainshift.training.loop import Trainer
from stainshift.training.session import train
from stainshift.training.trial import Verdict
from stainshift.training.tuning import Tuning
from trainings import session_for

pytestmark = pytest.mark.study


@dataclass(frozen=True)
class Passed(Tuning):
    def _verdict(self, *_):
        return Verdict(accepted=True, reason="it has passed")


def spoiling(fault, recipe):
    """Fail in the last process, which can take no step afterwards."""
    if distributed.rank() < distributed.size() - 1:
        return recipe.update
    Trainer._step = None
    if fault != "raise":
        os.kill(os.getpid(), signal.SIGTERM if fault == "term" else signal.SIGKILL)
    raise RuntimeError("operation failed due to a previous error during capture")


def run_job(folder, kind, processes, fault):
    command = [sys.executable, __file__, folder, kind, str(processes), fault]
    path = os.pathsep.join([str(ROOT / "tests" / "support"), os.environ.get("PYTHONPATH", "")])
    variables = {"PYTHONPATH": path, PLAN_VARIABLE: "", "OMP_NUM_THREADS": "1"}
    return subprocess.run(command, env=os.environ | variables, timeout=200, check=False).returncode


def weights(session):
    return safetensors.torch.load_file(session.stored.weights)


def test_a_new_process_goes_on_from_the_checkpoint_to_the_eager_weights(tmp_path):
    train(plain := session_for("stainnet", tmp_path / "plain"))
    session = session_for("stainnet", tmp_path)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Paused):
        patch.setattr(distributed, "anyone", lambda *_, **__: [True, True])
        train(session)
    assert run_job(tmp_path, "stainnet", 1, "raise") == 0
    torch.testing.assert_close(weights(session), weights(plain), atol=0, rtol=0)
    assert stretches(session.stored.folder)[-2:] == [1, 1]
    assert "cannot be set up here: RuntimeError: operation failed" in session.stored.log.read_text()


@pytest.mark.parametrize(("fault", "status"), [("kill", -signal.SIGKILL), ("term", os.EX_TEMPFAIL)])
def test_a_crash_or_a_time_limit_ends_the_job_and_the_next_start_is_eager(fault, status, tmp_path):
    assert run_job(tmp_path, "stainnet", 1, fault) == status
    session = session_for("stainnet", tmp_path)
    train(replace(session, tuning=Passed(tmp_path / "tuning", lambda _: pytest.fail("tried again"), 1)))
    assert session.stored.finished


def test_all_processes_start_afresh_if_one_fails(tmp_path):
    assert run_job(tmp_path, "pixelcnn", 2, "raise") == 0
    stored = session_for("pixelcnn", tmp_path).stored
    assert stored.finished
    assert stored.log.read_text().count("Starting at step 0 of 12 on 2") == 2


if __name__ == "__main__":
    folder, kind, processes, fault = sys.argv[1:]
    tuning = Passed(Path(folder, "tuning"), partial(spoiling, fault), least_steps=1)
    launch = SimpleNamespace(plan=SimpleNamespace(results=(), jobs={}), model_copy=lambda update: launch)
    job.read_launch, job.located = lambda _: launch, lambda _, plan: plan
    job.run = lambda *_: train(
        replace(session_for(kind, Path(folder), processes=int(processes)), tuning=tuning)
    )
    sys.exit(job.main("model.done"))
