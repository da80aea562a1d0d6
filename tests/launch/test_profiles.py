"""The workstation profile, with stand-ins for GPUs, and the conda environment."""

import re
import subprocess
import sys
import tomllib

import pytest
from ruamel.yaml import YAML

from lab import ONE_UNET, ROOT, UNET

HOLD_GPUS = """
import os, sys
from stainshift.launch.gpus import own_gpus
print("asking", flush=True)
with own_gpus(int(sys.argv[1])):
    print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
    sys.stdin.read()
"""


def test_each_job_gets_gpus_of_its_own_and_waits_for_them(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5,7")
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def job(gpus):
        command = sys.executable, "-c", HOLD_GPUS, str(gpus)
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert process.stdout.readline() == "asking\n"
        return process

    with job(1) as first:
        assert first.stdout.readline() == "2\n"
        with job(2) as second:
            assert second.stdout.readline() == "5,7\n"
            with job(1) as third:
                first.kill()
                assert third.stdout.readline() == "2\n"


@pytest.mark.study
def test_the_workstation_profile_needs_gpus_and_never_falls_back_to_the_cpu(finished):
    finished.write(**ONE_UNET, unet={"epochs": 3})
    finished.environment = {"CUDA_VISIBLE_DEVICES": "", "STAINSHIFT_DEVICE": ""}
    assert "found no GPU" in finished.dry_run("--profile", "workstation", status=2).text
    finished.environment["CUDA_VISIBLE_DEVICES"] = "98,99"
    outcome = finished.run(finished.receipt(UNET), "--profile", "workstation", status=1)
    assert re.search(r"Provided resources: gpu_shares=\D*16", outcome.log)
    assert "given a GPU and cannot use it" in outcome.text


def test_the_conda_environment_pins_what_jobs_import_as_the_constraints_do():
    def name_of(requirement):
        return re.match(r"[\w.-]+", requirement)[0].replace(".", "-")

    environment = YAML().load(ROOT / "envs/stainshift.yaml")["dependencies"][-1]["pip"]
    constraints = (ROOT / "envs/constraints.txt").read_text().lower().split()
    assert {re.sub(r"\[.*\]", "", pin) for pin in environment} <= set(constraints)
    needed = map(name_of, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    of_the_controller = {"openpyxl", "packaging", "ruamel-yaml", "typer"}
    assert set(map(name_of, environment)) == {n for n in needed if "snakemake" not in n} - of_the_controller
