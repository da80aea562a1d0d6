"""Which jobs share a workstation's GPU, with a stand-in for nvidia-smi."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

from lab import command
from stainshift.launch import gpus
from stainshift.plan.gpu_memory import needed_mb
from stainshift.plan.jobs import ScoreJob, TrainJob

HOLD_A_GPU = """
import os, sys
from stainshift.launch.gpus import own_gpus
print("asking", flush=True)
with own_gpus(1, float(sys.argv[1]) or None):
    print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Gives this machine two GPUs, of which nvidia-smi says the given line."""

    def install(line="16000, Default, [N/A]"):
        program = tmp_path / "bin" / "nvidia-smi"
        program.parent.mkdir(exist_ok=True)
        program.write_text(
            f'#!/bin/sh\ncase $1 in *index) printf "0\\n1\\n";; *) printf "{line}\\n{line}\\n";; esac\n'
        )
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
        monkeypatch.setenv("TMPDIR", str(tmp_path))
        monkeypatch.delenv(gpus.VISIBLE, raising=False)
        gpus.shareable_mb.cache_clear()

    yield install
    gpus.shareable_mb.cache_clear()


def test_small_jobs_fill_one_gpu_and_a_large_one_waits_for_a_whole_gpu(machine):
    machine()
    with ExitStack() as jobs:

        def job(megabytes):
            command = sys.executable, "-c", HOLD_A_GPU, str(megabytes)
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            jobs.enter_context(process)
            jobs.callback(process.kill)
            assert process.stdout.readline() == "asking\n"
            return process

        for megabytes, gpu in ((7000, 0), (5000, 0), (3000, 1), (1000, 0)):
            small = job(megabytes)
            assert small.stdout.readline() == f"{gpu}\n"
            if gpu == 1:
                alone = small
        large = job(0)
        alone.kill()
        assert large.stdout.readline() == "1\n"


@pytest.mark.parametrize(
    "line", ["16000, Exclusive_Process, [N/A]", "16000, Default, Enabled", "[N/A], Default, [N/A]"]
)
def test_a_gpu_that_cannot_be_shared_is_given_whole(line, machine):
    machine(line)
    assert gpus.shares_for(100) == gpus.SHARES


def test_the_need_follows_the_networks_and_not_the_preset(lab):
    def needs(kind, **keys):
        plan = lab.write(**keys).plan()
        jobs = plan.all_of(kind)
        assert jobs
        return [needed_mb(plan, job) for job in jobs]

    assert all(need < 4000 for need in needs(TrainJob, preset="cpu") + needs(ScoreJob, preset="cpu"))
    assert set(needs(TrainJob, preset="paper")) == {None}
    assert all(8000 < need < 16000 for need in needs(ScoreJob, preset="paper"))
    assert None in needs(TrainJob, preset="cpu", unet={"width": 64, "patch_px": 512})


@pytest.mark.study
def test_snakemake_counts_the_same_shares(lab, machine):
    machine()
    lab.write(unet={"width": 64, "patch_px": 512}, methods=["restainnet"])
    asked = re.findall(r"(?ms)^(?:local)?rule (\w+):$.*?resources: (.*?)$", lab.dry_run().text)
    shares = {rule: re.findall(r"gpu_shares=(\d+)", resources) for rule, resources in asked}
    assert (shares["train_unet"], shares["train_translator"], shares["cut_patches"]) == (["8"], ["2"], [])


@pytest.mark.parametrize(
    ("has_gpu", "options", "preset"),
    [
        (True, [], "gpu"),
        (False, [], "paper"),
        (True, ["--preset", "cpu"], "cpu"),
        (True, ["--study", "seeing-believing"], "paper"),
    ],
)
def test_init_proposes_preset_gpu_where_it_sees_one(has_gpu, options, preset, lab, machine, monkeypatch):
    machine()
    if not has_gpu:
        monkeypatch.setenv(gpus.VISIBLE, "")
    command("init", lab.folder / "slides", *options)
    assert f"\npreset: {preset}\n" in (lab.folder / "slides" / "study.yaml").read_text()
