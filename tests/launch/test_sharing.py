"""Which jobs share a workstation's GPU, with a stand-in for nvidia-smi."""

import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

from cards import card, install, uuid_of
from encoders import write_encoder
from stainshift.plan.gpu_memory import needed_mb
from stainshift.plan.jobs import ScoreJob, TrainJob

HOLD_GPUS = """
import os, sys, time
from stainshift.launch.gpus import own_gpus
def wait(seconds):
    print("waiting", flush=True)
    time.sleep = sleep
sleep, time.sleep = time.sleep, wait
with own_gpus(int(sys.argv[2]), float(sys.argv[1]) or None):
    print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
    print(os.environ.get("CUDA_DEVICE_ORDER"), flush=True)
    sys.stdin.read()
"""
WHOLE = 0


def said(job):
    return job.stdout.readline().strip()


@pytest.fixture
def start():
    """Starts a job that needs so many megabytes. It says `waiting` if it must, and then its cards."""
    with ExitStack() as jobs:

        def job(megabytes, count=1):
            command = sys.executable, "-c", HOLD_GPUS, str(megabytes), str(count)
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            jobs.enter_context(process)
            jobs.callback(process.kill)
            return process

        yield job


def test_small_jobs_fill_one_gpu_and_a_large_one_waits_for_a_whole_gpu(start, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, [card(), card()])
    assert [said(start(7000)), said(start(5000))] == ["0", "0"]
    alone = start(3000)
    assert [said(alone), said(start(1000))] == ["1", "0"]
    large = start(WHOLE)
    assert said(large) == "waiting"
    alone.kill()
    assert said(large) == "1"


@pytest.mark.parametrize(
    "fields", [{"compute_mode": "Exclusive_Process"}, {"mig.mode.current": "Enabled"}, {"memory_mb": "[N/A]"}]
)
def test_a_gpu_that_cannot_be_shared_is_given_whole(fields, start, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, [card(**fields)])
    assert [said(start(100)), said(start(100))] == ["0", "waiting"]


@pytest.mark.parametrize("mode", ["Default", "Exclusive_Process"])
def test_a_job_goes_only_to_a_card_that_it_fits(mode, start, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, [card(4000), card(24000, compute_mode=mode)])
    training = start(WHOLE)
    assert [said(training), said(training)] == ["1", "PCI_BUS_ID"]
    assert [said(start(need)) for need in (WHOLE, 9000, 2500, 2500)] == ["waiting", "waiting", "0", "waiting"]


def test_a_training_on_several_gpus_gets_the_large_ones(start, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, [card(24564), card(8000), card(23028)])
    assert said(start(2500, count=2)) == "0,2"


def test_a_hidden_card_does_not_count_and_a_uuid_names_the_same_card(start, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, [card(2000), card(24000)])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert [said(start(12000)), said(start(9000))] == ["1", "1"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", uuid_of(1)[:12])
    assert said(start(9000)) == "waiting"


def test_the_need_follows_the_networks_and_not_the_preset(lab):
    write_encoder(lab.folder / "encoder")

    def needs(kind, **keys):
        plan = lab.write(restainer={"encoder": "encoder"}, **keys).plan()
        jobs = plan.all_of(kind)
        assert jobs
        return [needed_mb(plan, job) for job in jobs]

    assert all(need < 4000 for need in needs(TrainJob, preset="cpu") + needs(ScoreJob, preset="cpu"))
    assert set(needs(TrainJob, preset="paper")) == {None}
    assert all(8000 < need < 16000 for need in needs(ScoreJob, preset="paper"))
    assert None in needs(TrainJob, preset="cpu", unet={"width": 64, "patch_px": 512})


@pytest.mark.study
def test_snakemake_counts_the_same_shares(lab, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, [card(4000), card(16000)])
    lab.write(unet={"width": 64, "patch_px": 512}, methods=["restainnet"]).cluster(pixelcnn_gpus=2)
    asked = dict(re.findall(r"(?ms)^(?:local)?rule (\w+):$.*?resources: (.*?)$", lab.dry_run().text))
    shares = {rule: re.findall(r"\w*gpu_shares=[1-9]", resources) for rule, resources in asked.items()}
    assert shares["train_unet"] == ["gpu_shares=8", "large_gpu_shares=8"]
    assert (shares["train_translator"], shares["cut_patches"]) == (["gpu_shares=2"], [])
    assert "gpu=1" in asked["train_pixelcnn"]
    log = lab.run(next(job.output for job in lab.plan().jobs.values() if job.rule_name == "cut_patches")).log
    assert re.search(r"Provided resources: gpu_shares=\D*10\D.*large_gpu_shares=\D*8\b", log)
