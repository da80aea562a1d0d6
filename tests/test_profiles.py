"""The workstation and generic profiles, with stand-ins for GPUs and schedulers, and the conda environment."""

import re
import subprocess
import sys
import tomllib

import pytest
from ruamel.yaml import YAML

from lab import ONE_UNET, ROOT, UNET, wait_for
from stainshift.steps import scheduler
from stainshift.study.cluster import Cluster
from stainshift.training.store import StoredModel

HOLD_CARDS = """
import os, sys
from stainshift.steps.cards import own_cards
print("asking", flush=True)
with own_cards(int(sys.argv[1])):
    print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
    sys.stdin.read()
"""


def test_each_job_gets_cards_of_its_own_and_waits_for_them(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5,7")
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def job(cards):
        command = sys.executable, "-c", HOLD_CARDS, str(cards)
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
    assert re.search(r"Provided resources: gpu_shares=\D*16", outcome.text)
    assert "given a GPU and cannot use it" in outcome.text


@pytest.mark.parametrize(
    ("name", "with_gpus", "without"),
    [
        (
            "pbs",
            "select=1:ncpus=4:mem=900mb:ngpus=2:gpu_type=v100 -l walltime=25:05:00 -q g -A lab",
            "mem=900mb -l walltime=25:05:00 -q c",
        ),
        (
            "sge",
            "h_rt=25:05:00,mem_free=900M,gpu=2,gpu_type=v100 -pe smp 4 -q g -P lab",
            "mem_free=900M -pe smp 4 -q c",
        ),
        (
            "lsf",
            "-W 25:05 -R span[hosts=1] rusage[mem=900MB] -gpu num=2:gmodel=v100 -q g -P lab",
            "rusage[mem=900MB] -q c",
        ),
    ],
)
def test_only_gpu_jobs_ask_other_schedulers_for_gpus(name, with_gpus, without):
    cluster = Cluster(scheduler=name, account="lab", cpu_partition="c", gpu_partition="g", gpu_model="v100")
    for gpus, wanted in ((2, with_gpus), (0, without)):
        assert wanted in " ".join(scheduler.submit_command(cluster, 4, 900, 1505, gpus, "log"))


# Each job is a background process, whose number is the job's.
START = 'script=$(mktemp -p "$MOCK"); cat >"$script"; echo "$@" >>"$MOCK/asked"; setsid sh "$script" >"$script.log" 2>&1 &'
ALIVE = 'for number; do :; done; grep -qs "^State:.[^Z]" /proc/${number%%.*}/status'
CANCEL = "for number; do kill -s KILL -- -${number%%.*}; done"
MOCKS = {
    "pbs": {"qsub": f"{START} echo $!.server", "qstat": ALIVE, "qdel": CANCEL},
    "sge": {"qsub": f"{START} echo $!", "qstat": ALIVE, "qdel": CANCEL},
    "lsf": {
        "bsub": f'{START} echo "Job <$!> is submitted to queue <c>."',
        "bjobs": f"{ALIVE} && echo RUN || echo EXIT",
        "bkill": CANCEL,
    },
}


def mock_scheduler(name, folder, monkeypatch):
    folder.mkdir()
    for program, body in MOCKS[name].items():
        (folder / program).write_text(f"#!/bin/bash\n{body}\n")
        (folder / program).chmod(0o755)
    monkeypatch.setenv("MOCK", str(folder))
    monkeypatch.setenv("PATH", str(folder), prepend=":")


@pytest.mark.parametrize("name", MOCKS)
def test_a_job_is_followed_to_success_failure_or_cancellation(name, tmp_path, monkeypatch):
    mock_scheduler(name, tmp_path / "mock", monkeypatch)
    monkeypatch.chdir(tmp_path)
    handles = []
    for number, body in enumerate(("exit 0", "exit 3", "sleep 60")):
        script = tmp_path / f"job {number}.sh"
        script.write_text(f"#!/bin/sh\n{body}\n")
        script.chmod(0o755)
        handles.append(scheduler.submit(Cluster(scheduler=name), 1, 100, 5, 0, str(script)))
    wait_for(lambda: list(map(scheduler.status, handles)) == ["success", "failed", "running"], 20)
    subprocess.run([ROOT / "profiles/generic/cancel.sh", handles[2]], check=True)
    wait_for(lambda: scheduler.status(handles[2]) == "failed", 20)


@pytest.mark.study
def test_the_generic_profile_trains_through_the_scheduler(finished, tmp_path, monkeypatch):
    mock_scheduler("pbs", tmp_path / "mock", monkeypatch)
    finished.write(**ONE_UNET, unet={"epochs": 3})
    options = finished.receipt(UNET), "--profile", "generic", "--seconds-between-status-checks", 1
    finished.cluster(scheduler="pbs", gpu_partition="gpuq")
    finished.run(*options)
    assert StoredModel(finished.model(UNET)).card().steps == 9
    assert "mem=3000mb:ngpus=1 -l walltime=0:05:00 -q gpuq" in (tmp_path / "mock" / "asked").read_text()


def test_the_conda_environment_pins_what_jobs_import_as_the_constraints_do():
    def name_of(requirement):
        return re.match(r"[\w.-]+", requirement)[0].replace(".", "-")

    environment = YAML().load(ROOT / "envs/stainshift.yaml")["dependencies"][-1]["pip"]
    constraints = (ROOT / "envs/constraints.txt").read_text().lower().split()
    assert {re.sub(r"\[.*\]", "", pin) for pin in environment} <= set(constraints)
    needed = map(name_of, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    of_the_controller = {"openpyxl", "ruamel-yaml", "typer"}
    assert set(map(name_of, environment)) == {n for n in needed if "snakemake" not in n} - of_the_controller
