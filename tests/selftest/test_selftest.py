"""`stainshift selftest` at reduced sizes, and that each of its parts can fail."""

import re

import pytest
import torch

from lab import CPU, STAINSHIFT, command
from stainshift.config.registry import method_kinds, model_kinds
from stainshift.core.errors import Problem
from stainshift.networks import precision
from stainshift.networks.gan import Discriminator
from stainshift.segmentation.windows import CentredWindows
from stainshift.selftest import resuming, scorers, trainers
from stainshift.selftest.command import SelfTest
from stainshift.selftest.sizes import TRAINERS, settings_for
from stainshift.training import timing


@pytest.fixture(autouse=True)
def in_bfloat16(monkeypatch):
    """So that there is something to compare with float32 on any CPU."""
    monkeypatch.setenv(precision.OVERRIDE, "bfloat16")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(timing, "MOST_CALLS", 1)


@pytest.mark.study
def test_it_passes_on_a_cpu_and_covers_every_kind_of_model(lab):
    text = lab.execute(*STAINSHIFT, "selftest", lab.file).text
    for kind in TRAINERS:
        assert re.search(rf"(?m)^{re.escape(model_kinds()[kind].title)} +eager .* [\d.]+%$", text), text
    for name in ("MDS1", "Likelihoods", "Classes", *(method.title for method in method_kinds().values())):
        assert re.search(rf"(?m)^{name}, .* [\d.]+%$", text), text
    assert "the weights equal an unbroken run's" in text
    assert re.search(rf"(?m)^Total +{len(lab.plan().jobs)} ", text)
    assert "Passed in" in text
    assert not (lab.folder / "models").exists()


def test_a_failure_is_named_and_the_other_parts_still_run(monkeypatch):
    def broken(test):
        raise RuntimeError("no kernel image\nis available")

    ran = []
    monkeypatch.setattr(SelfTest, "trainers", broken)
    for part in ("resuming", "scorers"):
        monkeypatch.setattr(SelfTest, part, lambda test, part=part: ran.append(part))
    assert "RuntimeError: no kernel image" in command("selftest", status=1).stdout
    assert ran == ["resuming", "scorers"]


def test_a_trainer_that_is_wrong_in_bfloat16_fails(monkeypatch):
    forward = Discriminator.forward
    monkeypatch.setattr(
        Discriminator, "forward", lambda net, x: forward(net, x) + (precision.precision(CPU) == "bfloat16")
    )
    _, tried = trainers._stages(settings_for("cyclegan", "smoke"), CPU, None)
    assert "disagrees with float32: adversarial loss" in tried.fault


def test_a_scorer_that_is_wrong_in_bfloat16_fails(tmp_path, monkeypatch):
    work = scorers.mds1(scorers.StandIns("smoke", CPU, tmp_path, tiles_across=1))
    maps = CentredWindows.maps

    def transposed(*arguments):
        found = maps(*arguments)
        return found.each(lambda values: values.mT) if precision.precision(CPU) == "bfloat16" else found

    monkeypatch.setattr(CentredWindows, "maps", transposed)
    assert "off from float32" in scorers._score(scorers.Work(work.name, work.run, timed=list), CPU).fault


@pytest.mark.study
def test_a_checkpoint_that_loses_the_optimiser_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.optim.Adam, "load_state_dict", lambda *_: None)
    with pytest.raises(Problem, match="the weights differ from an unbroken run's"):
        resuming.kill_and_resume(settings_for("cyclegan", "smoke"), CPU, tmp_path, None)


@pytest.mark.study
def test_without_a_compiler_the_eager_step_is_tested(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    ((_, tried),) = trainers.try_trainers([settings_for("stainnet", "smoke")], CPU, tmp_path)
    assert "InvalidCxxCompiler" in tried.verdict.reason
    assert tried.fault is None


def test_preset_gpu_has_the_papers_networks_and_shorter_schedules():
    for kind in ("cyclegan", "restainnet", "unet", "pixelcnn"):
        full, short = settings_for(kind, "paper"), settings_for(kind, "gpu")
        sizes = {"width", "blocks", "levels", "patch_px", "batch_size"}
        assert short.model_dump(include=sizes) == full.model_dump(include=sizes)
        assert short.epochs < full.epochs
