"""What can be seen of a translator while it trains."""

import pytest
import torch

from lab import command, make
from stainshift.core.errors import Paused
from stainshift.launch.check import check
from stainshift.launch.freezing import describe_launch
from stainshift.networks.gan import Generator
from stainshift.steps.support.context import Context
from stainshift.training.loop import Trainer

MODEL = "cyclegan-instance-PAS-IHC-seed1"


def interrupt_after_two_epochs(lab, monkeypatch):
    step = Trainer._step

    def step_or_stop(trainer):
        if trainer.record.step == 2 * trainer.recipe.steps_per_epoch:
            raise Paused
        step(trainer)

    monkeypatch.setattr(Trainer, "_step", step_or_stop)
    monkeypatch.chdir(lab.folder)
    lab.write(
        methods=["cyclegan-instance"], cyclegan={"epochs": 5}, unet={"stains": []}, pixelcnn={"stains": []}
    )
    with pytest.raises(Paused):
        make(Context(describe_launch(check(lab.file)), "local", 0), lab.model(MODEL).name)


def test_its_snapshots_translate_and_are_in_the_report(lab, monkeypatch):
    interrupt_after_two_epochs(lab, monkeypatch)
    translate = "translate", lab.model(MODEL), "slides/phantom-test1-IHC.tif", "--to", "PAS", "-o", "out.tif"
    assert "Choose a snapshot with --epoch. It has: 1, 2." in command(*translate, status=2).output
    command(*translate, "--epoch", 2)
    command("report", lab.file)
    page = (lab.folder / "results/so-far/report.html").read_text()
    assert f"The training of {lab.model(MODEL).name}, up to step 8." in page
    assert f'id="figure-running_{lab.model(MODEL).name}_snapshots"' in page


@pytest.mark.parametrize(
    ("fault", "named"), [(torch.neg, "inverts brightness"), (torch.zeros_like, "collapses to one colour")]
)
def test_status_names_one_that_has_failed(lab, monkeypatch, fault, named):
    forward = Generator.forward
    monkeypatch.setattr(Generator, "forward", lambda network, x: 0 * forward(network, x) + fault(x))
    interrupt_after_two_epochs(lab, monkeypatch)
    assert f"at epoch 2 it {named}" in command("status", lab.file).output
