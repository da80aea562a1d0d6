"""Which GPU a cluster's job takes, with stand-ins for nvidia-smi and for what schedulers tell their jobs."""

import os
import socket
from types import SimpleNamespace

import pytest

from cards import card, install, uuid_of
from lab import ONE_UNET
from stainshift.core.errors import Problem
from stainshift.launch import gpus, job
from stainshift.plan.jobs import TrainJob
from stainshift.steps import train
from stainshift.training.devices import wanted_device

VISIBLE = "CUDA_VISIBLE_DEVICES"


@pytest.fixture(scope="module")
def plan(cohort):
    return cohort.plan()


@pytest.fixture
def taken(plan, tmp_path, monkeypatch):
    """Runs a training's job on a node with these cards and variables, and returns what its step sees."""
    monkeypatch.setattr(gpus, "NODE_FOLDER", tmp_path, raising=False)
    monkeypatch.chdir(tmp_path)

    def run(cards, variables, *, count=1, place="cluster", meanwhile=None):
        seen = []

        def step(*_):
            visible = os.environ.get(VISIBLE)
            seen.append((visible, meanwhile()) if meanwhile else visible)

        install(tmp_path, monkeypatch, cards)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(train, "run", step)
        job.run(SimpleNamespace(plan=plan, place=place, gpus=count), plan.all_of(TrainJob)[0].name)
        return seen[0]

    return run


@pytest.mark.parametrize(
    ("variables", "count", "wanted"),
    [
        ({"SGE_HGR_gpu": "2"}, 1, "2"),
        ({"SGE_HGR_gpu_card": "1 3"}, 2, "1,3"),
        ({"SGE_HGR_GPU": "gpu3", "SGE_HGR_gpu_mem": "1", "SGE_HGR_h_vmem": "4.000G"}, 1, "3"),
        ({"SGE_HGR_cuda": uuid_of(2)}, 1, "2"),
        ({"SGE_GPU": "3,1", "SGE_HGR_gpu": "2.000000"}, 2, "3,1"),
        ({"SGE_HGR_gpu": "2", VISIBLE: "0"}, 1, "2"),
        ({"SGE_HGR_gpu": "2", VISIBLE: ""}, 1, "2"),
        ({"SGE_HGR_gpu": "GPU1", VISIBLE: "0"}, 1, "0"),
        ({"CUDA_VISIBLE_DEVICES_ORIG": "3"}, 1, "3"),
        ({"CUDA_VISIBLE_DEVICES_ORIG": "3", VISIBLE: "0"}, 1, "0"),
        ({"PBS_JOBID": "7", VISIBLE: uuid_of(1)}, 1, uuid_of(1)),
        ({"SLURM_JOB_ID": "7", VISIBLE: "1"}, 1, "1"),
    ],
)
def test_a_job_takes_the_gpus_that_it_was_given(variables, count, wanted, taken):
    assert taken([card()] * 4, variables, count=count) == wanted


@pytest.mark.parametrize("place", ["cluster", "local"])
def test_torques_file_names_the_gpus_of_each_node(place, taken, tmp_path):
    node = socket.gethostname()
    (tmp_path / "gpus").write_text(f"other-gpu0\n{node}-gpu2\n{node}-gpu3\n")
    assert taken([card()] * 4, {"PBS_GPUFILE": str(tmp_path / "gpus")}, count=2, place=place) == "2,3"


def test_where_the_site_hides_the_other_cards_the_numbers_start_anew(taken):
    assert taken([card()], {"SGE_HGR_gpu": "3"}) == "0"


@pytest.mark.parametrize("name", ["left", "4"])
def test_a_name_that_fits_no_card_is_refused_until_the_user_says_which(name, taken):
    with pytest.raises(Problem, match=f"SGE_HGR_gpu gives this job the GPU '{name}'.* `setup` line"):
        taken([card()] * 4, {"SGE_HGR_gpu": name})
    assert taken([card()] * 4, {"SGE_HGR_gpu": name, VISIBLE: "3"}) == "3"


@pytest.mark.parametrize("variables", [{}, {VISIBLE: "0,1,2,3"}, {"SGE_HGR_gpu": "1.000000"}])
def test_jobs_that_were_told_nothing_take_idle_cards_say_so_and_never_share(variables, taken, caplog):
    cards = [card(has_process=True), card(**{"memory.used": 9000}), card(), card()]

    def third():
        with pytest.raises(Problem, match="has not said which 1 of the 4 GPUs .* too few are idle"):
            taken(cards, variables)

    assert taken(cards, variables, meanwhile=lambda: taken(cards, variables, meanwhile=third)) == (
        "2",
        ("3", None),
    )
    assert "Taking GPU 3, which is idle now" in caplog.text


def test_a_command_inside_a_batch_job_keeps_to_its_gpu(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, [card()] * 4)
    monkeypatch.setenv("SGE_HGR_gpu", "2")
    assert (wanted_device(gpu_required=False).type, os.environ[VISIBLE]) == ("cuda", "2")


@pytest.mark.study
def test_the_login_nodes_choice_of_gpus_does_not_reach_the_jobs(lab, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, [card()])
    qsub = tmp_path / "bin" / "qsub"
    qsub.write_text(f'#!/bin/sh\necho "${{{VISIBLE}-unset}}" >"{tmp_path}/inherited"\nexit 1\n')
    (tmp_path / "bin" / "qstat").write_text("#!/bin/sh\n")
    for program in (qsub, tmp_path / "bin" / "qstat"):
        program.chmod(0o755)
    lab.write(**ONE_UNET).cluster(scheduler="sge")
    lab.environment = {VISIBLE: "0"}
    tissue = next(job.output for job in lab.plan().jobs.values() if job.rule_name == "find_tissue")
    outcome = lab.run(tissue, "--profile", "generic", "--retries", "0", status=1)
    assert (tmp_path / "inherited").read_text() == "unset\n"
    assert "torch cannot use" not in outcome.text
