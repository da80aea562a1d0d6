"""`init`, `check`, `run` and the jobs agree about a card that torch cannot use."""

import os
import subprocess

import pytest
import torch

from cards import card, install
from lab import ONE_UNET, UNET, command
from stainshift.store.models import StoredModel

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040)."
NO_KERNELS = "CUDA error: no kernel image is available for execution on the device\nMore lines."
REMEDY = "that torch cannot use. torch"
needs_no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")


def init(lab, *options):
    """Return the preset that `init` proposes, and what it prints."""
    printed = command("init", lab.folder / "slides", *options).output
    return (lab.folder / "slides" / "study.yaml").read_text().split("\npreset: ")[1].split()[0], printed


@pytest.mark.study
@needs_no_gpu
def test_every_command_says_so_and_the_jobs_compute_on_the_cpu(lab, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, [card()])
    lab.write(**ONE_UNET).environment = {}
    ran, checked = lab.run(lab.receipt(UNET)).text, lab.stainshift("check").text
    assert StoredModel(lab.model(UNET)).card().devices[0].startswith("CPU")
    assert "this machine's CPU" in checked
    preset, proposed = init(lab)
    assert preset != "gpu"
    assert [REMEDY in text and "Builds of torch" in text for text in (ran, checked, proposed)] == [True] * 3


@pytest.mark.study
@needs_no_gpu
def test_where_a_gpu_is_asked_for_no_job_starts(lab, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, [card()])
    lab.write(**ONE_UNET).environment = {}
    assert REMEDY in lab.dry_run("--profile", "workstation", status=2).text
    assert REMEDY in command("check", lab.file, "--json", "--profile", "workstation", status=2).output
    lab.environment = {"CUDA_VISIBLE_DEVICES": "0"}
    assert REMEDY in lab.run(status=2).text
    assert not (lab.folder / "work" / "logs").exists()


@pytest.mark.study
@pytest.mark.parametrize(
    ("cards", "named", "visible", "remedy"),
    [
        ([card(starting=OLD_DRIVER)], None, "", "12040). Update the NVIDIA driver for CUDA 13.0"),
        ([card(2000, computing=NO_KERNELS), card()], None, "1", "Install a build of torch for this GPU"),
        ([card(2000), card(computing="CUDA error: out of memory")], None, "1,0", None),
        ([card(2000), card()], "0", "1", None),  # CUDA numbers the fastest card first.
    ],
)
def test_only_the_cards_with_a_lasting_fault_are_hidden(cards, named, visible, remedy, tmp_path, monkeypatch):
    from stainshift.launch.usable_gpus import keep_to_usable_gpus

    install(tmp_path, monkeypatch, cards, torch_has_cuda=True)
    if named:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", named)
    assert [remedy in warning for warning in keep_to_usable_gpus()] == [True] * bool(remedy)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == visible


@pytest.mark.parametrize(
    ("cards", "options", "preset"),
    [
        ([card()], [], "gpu"),
        ([], [], "cpu"),
        ([card()], ["--preset", "cpu"], "cpu"),
        ([card()], ["--study", "seeing-believing"], "paper"),
    ],
)
def test_init_proposes_preset_gpu_where_it_sees_one(cards, options, preset, lab, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, cards)
    monkeypatch.setattr("stainshift.launch.usable_gpus._ask_torch", lambda: {"GPU-00000000": None})
    assert init(lab, *options)[0] == preset


def test_without_a_card_torch_is_not_asked(lab, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, [])
    started, start = [], subprocess.run
    monkeypatch.setattr(
        subprocess, "run", lambda words, **options: started.append(words[0]) or start(words, **options)
    )
    command("check", lab.file, "--json")
    assert started == ["nvidia-smi"]
