"""Submitting jobs and following them, against stand-ins for each scheduler."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from lab import ONE_UNET, ROOT, STAINSHIFT, UNET, wait_for
from schedulers import COMMANDS, mock_scheduler
from stainshift.config.cluster import Cluster
from stainshift.config.study_file import validated
from stainshift.core.errors import Problem
from stainshift.launch.cluster import queues, submissions, submit
from stainshift.launch.cluster.submissions import Submission, log_of
from stainshift.launch.cluster.submit_commands import Request, submit_command
from stainshift.store.models import StoredModel

TRAINING = Request("train_unet", threads=4, mem_mb=900, minutes=1505, gpus=2, is_training=True)
READING = Request("cut_patches", threads=4, mem_mb=900, minutes=1505, gpus=0)
SITE = {"account": "lab", "cpu_partition": "c", "gpu_partition": "g", "gpu_model": "a100-80gb"}


def asked(scheduler, request, /, **keys):
    cluster = validated(Cluster, SITE | keys, "cluster.yaml")
    return submit_command(scheduler, cluster, request, Path("log"))


@pytest.mark.parametrize(
    ("scheduler", "with_gpus", "without"),
    [
        ("slurm", "--cpus-per-task=4 --mem=900M --time=1505 --gpus=a100-80gb:2 --job-name=train_unet --account=lab --partition=g", "--time=1505 --job-name=cut_patches --account=lab --partition=c"),
        ("pbs", "select=1:ncpus=4:mem=900mb:ngpus=2:gpu_type=a100-80gb -l walltime=25:05:00 -N train_unet -A lab -q g", "mem=900mb -l walltime=25:05:00 -N cut_patches -A lab -q c"),
        ("sge", "h_rt=25:05:00,mem_free=900M,gpu=2,gpu_type=a100-80gb -N train_unet -P lab -q g", "mem_free=225M -pe smp 4 -N cut_patches -P lab -q c"),
        ("lsf", "-W 1505 -R span[hosts=1] rusage[mem=900MB] -gpu num=2:gmodel=a100-80gb:j_exclusive=yes -J train_unet -P lab -q g", "rusage[mem=900MB] -J cut_patches -P lab -q c"),
    ],
)  # fmt: skip
def test_only_gpu_jobs_ask_for_gpus_and_no_slots_multiply_them(scheduler, with_gpus, without):
    assert with_gpus in " ".join(asked(scheduler, TRAINING))
    assert without in " ".join(asked(scheduler, READING))


def test_what_a_slurm_site_requires_goes_to_its_kind_of_job_and_the_signal_comes_last():
    keys = {"cpu_qos": "short", "gpu_qos": "long", "cpu_constraint": "avx2", "gpu_constraint": "a|b"}
    keys |= {
        "use_gres": True,
        "cpu_arguments": "--nice=5",
        "gpu_arguments": ["--comment 'two $words'", "-x n1"],
    }
    training, reading = asked("slurm", TRAINING, **keys), asked("slurm", READING, **keys)
    assert "--gres=gpu:a100-80gb:2" in training
    assert not any(word.startswith("--gpus") for word in training)
    assert training[-9:] == ["--qos=long", "--constraint=a|b", "--comment", "two $words", "-x", "n1", "-o", "log", "--signal=B:TERM@120"]  # fmt: skip
    assert reading[-5:] == ["--qos=short", "--constraint=avx2", "--nice=5", "-o", "log"]


def test_a_site_states_its_own_resource_line():
    torque = "-l nodes=1:ppn={threads}:gpus={gpus},mem={mem_mb}mb,walltime={walltime}"
    command = asked("pbs", TRAINING, scheduler="pbs", gpu_resources=torque)
    assert [word for word in command if "=" in word] == ["nodes=1:ppn=4:gpus=2,mem=900mb,walltime=25:05:00"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"gpu_arguments": "--signal=USR1@60"}, "needs for its checkpoints"),
        ({"gpu_resources": "--gres=gpu:{gpus} --signal 10"}, "needs for its checkpoints"),
        ({"use_gpus": False, "cpu_arguments": "--gres=gpu:1"}, "use_gres: true"),
        ({"gpu_arguments": ["--gres", "gpu:v100:1"]}, "use_gres: true"),
        ({"scheduler": "sge", "cpu_arguments": "-l gpu=1"}, "gpu_resources"),
        ({"scheduler": "pbs", "gpu_qos": "long"}, "gpu_qos is for Slurm"),
        ({"cpu_resources": "-pe mpi {cores}"}, "{cores} is not one of threads"),
        ({"gpu_resources": "-l {gpu_model}"}, "state gpu_model"),
        ({"cpu_arguments": "--comment 'open"}, "closing quotation"),
    ],
)
def test_settings_that_would_lose_the_signal_or_the_gpu_are_refused(keys, message):
    with pytest.raises(Problem, match=message):
        validated(Cluster, keys, "cluster.yaml")


@pytest.fixture
def clock(monkeypatch):
    """Lets a test skip time. Each sleep of the code under test passes at once, and calls `on_sleep`."""
    clock = SimpleNamespace(skipped=0, on_sleep=lambda: None)
    clock.time = clock.monotonic = lambda: time.time() + clock.skipped

    def sleep(seconds):
        clock.skipped += seconds
        clock.on_sleep()

    clock.sleep = sleep
    for module in (submissions, submit):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture(params=COMMANDS)
def site(request, tmp_path, monkeypatch, clock):
    folder = mock_scheduler(request.param, tmp_path / "mock", monkeypatch)
    (tmp_path / "a $tudy's folder").mkdir()
    monkeypatch.chdir(tmp_path / "a $tudy's folder")

    def start(command, job=READING, **keys):
        submission = submit.prepare(request.param, Cluster(**keys), job, command)
        submit.send(submission, patience_seconds=submit.OUTAGE_SECONDS)
        return submission

    def status(submission, later=200):
        clock.skipped += later
        return Submission.load(submission.handle).status()

    return SimpleNamespace(name=request.param, folder=folder, start=start, status=status)


def test_a_job_is_followed_to_success_failure_or_cancellation(site):
    jobs = [site.start(command) for command in ("true", "exit 3", "sleep 60")]
    wait_for(lambda: list(map(site.status, jobs)) == ["success", "failed", "running"], 20)
    subprocess.run([ROOT / "profiles/generic/cancel.sh", jobs[2].handle], check=True)
    wait_for(lambda: queues.state(site.name, jobs[2].number) == "ended", 20)
    assert site.status(jobs[2]) == "running"  # Its file may not show here yet.
    assert site.status(jobs[2]) == "failed"


def test_no_job_fails_in_an_outage_and_a_success_is_seen(site):
    running, finishing = (site.start(f"until [ -e {name} ]; do sleep 0.05; done") for name in "ab")
    (site.folder / "down").touch()
    Path("b").touch()
    wait_for(lambda: site.status(finishing) == "success", 20)
    assert {site.status(running) for _ in range(1800 // 200 + 1)} == {"running"}
    (site.folder / "down").unlink()
    Path("a").touch()
    wait_for(lambda: site.status(running, later=0) == "success", 20)


def test_a_submission_waits_out_half_an_hour_but_not_a_refusal(site, clock):
    (site.folder / "down").touch()
    clock.on_sleep = lambda: clock.skipped >= 1800 and (site.folder / "down").unlink()
    job = site.start("true")
    assert (clock.skipped, len((site.folder / "asked").read_text().splitlines())) == (1800, 1)
    (site.folder / "refusing").write_text("Unknown queue")
    with pytest.raises(Problem, match="not accepted: Unknown queue"):
        site.start("true")
    assert clock.skipped == 1800
    assert [path.stem for path in submissions.FOLDER.glob("*.sh")] == [job.attempt]


POLICY = "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"


@pytest.mark.parametrize(
    ("site", "refusal", "passes"),
    [
        ("slurm", f"sbatch: error: QOSMaxSubmitJobPerUserLimit\n{POLICY}", True),
        ("slurm", f"sbatch: error: AssocMaxSubmitJobLimit\n{POLICY}", True),
        ("slurm", f"sbatch: error: AssocGrpSubmitJobsLimit\n{POLICY}", True),
        ("slurm", f"sbatch: error: QOSMaxWallDurationPerJobLimit\n{POLICY}", False),
        ("pbs", "qsub: would exceed queue generic's per-user limit of jobs in 'Q' state", True),
        ("pbs", "qsub: Maximum number of jobs already in queue for user", True),
        ("pbs", "qsub: Job exceeds queue resource limits", False),
        ("sge", "Unable to run job: job rejected: only 50 jobs are allowed per user (current job count: 50)", True),
        ("lsf", "User <kim>: Pending job threshold reached. Job not submitted.", True),
        ("lsf", "RUNLIMIT: Cannot exceed queue's hard limit(s). Job not submitted.", False),
    ],
    indirect=["site"],
)  # fmt: skip
def test_a_full_queue_is_waited_for_but_a_job_that_is_too_large_fails(site, clock, refusal, passes):
    (site.folder / "refusing").write_text(refusal)

    def an_hour_passes():
        clock.skipped += 3600
        if clock.skipped > 5 * 3600:
            (site.folder / "refusing").unlink()

    clock.on_sleep = an_hour_passes
    if passes:
        job = site.start("true")
        wait_for(lambda: site.status(job) == "success", 20)
    else:
        with pytest.raises(Problem, match="not accepted"):
            site.start("true")
        assert clock.skipped == 0


@pytest.mark.parametrize("site", ["slurm"], indirect=True)
def test_a_preempted_job_waits_for_room_in_the_queue(site):
    job = site.start("test -e second-try")
    wait_for(lambda: queues.state("slurm", job.number) == "ended", 20)
    (site.folder / "reply").write_text("PREEMPTED")
    (site.folder / "refusing").write_text(f"sbatch: error: AssocMaxSubmitJobLimit\n{POLICY}")
    assert site.status(job) == "running"
    (site.folder / "reply").unlink()  # Slurm forgets the job.
    assert site.status(job) == "running"
    Path("second-try").touch()
    (site.folder / "refusing").unlink()
    wait_for(lambda: site.status(job) == "success", 20)


@pytest.mark.parametrize("site", ["slurm"], indirect=True)
@pytest.mark.parametrize("arguments", ["--clusters=second", "-M second", "-Msecond"])
def test_questions_and_cancellations_go_to_the_cluster_that_took_the_job(site, arguments):
    there, here = site.start("sleep 60", cpu_arguments=arguments), site.start("sleep 60")
    assert [site.status(there), site.status(here)] == ["running", "running"]
    submissions.main("cancel", there.handle, here.handle)
    calls = [line.split() for line in (site.folder / "calls").read_text().splitlines()[2:]]
    assert [(call[0], call[-1], "--clusters=second" in call) for call in calls] == [
        ("squeue", there.number, True),
        ("squeue", here.number, False),
        ("scancel", there.number, True),
        ("scancel", here.number, False),
    ]


@pytest.mark.parametrize(
    ("site", "reply", "reason"),
    [
        ("sge", "job_number:    7\nerror reason    1:      can't chdir to /lab: No such file", "can't chdir to /lab"),
        ("sge", "job_number:    7\nscheduling info:  queue is full", None),
        ("pbs", "job_state = H\ncomment = job held, too many failed attempts to run", "too many failed attempts"),
        ("pbs", "job_state = Q\ncomment = Not Running: Insufficient amount of resource: ngpus", None),
        ("slurm", "PENDING PartitionTimeLimit in gpu", "PartitionTimeLimit"),
        ("slurm", "PENDING launch failed requeued held in gpu", "launch failed"),
        ("slurm", "PENDING PartitionTimeLimit in short,long", None),
        ("slurm", "PENDING QOSMaxJobsPerUserLimit in gpu", None),
    ],
    indirect=["site"],
)  # fmt: skip
def test_a_job_that_can_never_start_fails_with_the_reason_and_leaves_the_queue(site, reply, reason):
    job = site.start("sleep 60")
    (site.folder / "reply").write_text(reply)
    assert site.status(job) == ("failed" if reason else "running")
    (site.folder / "reply").unlink()
    if reason:
        assert reason in Submission.load(job.handle).end_of_log()
        wait_for(lambda: queues.state(site.name, job.number) == "ended", 20)
    submissions.cancel([job])


@pytest.mark.parametrize("site", ["pbs"], indirect=True)
def test_cancelling_goes_on_after_snakemake_has_killed_the_script(site):
    jobs = [site.start("sleep 60") for _ in range(60)]
    (site.folder / "slow").write_text("0.5")
    with subprocess.Popen([ROOT / "profiles/generic/cancel.sh", *(job.handle for job in jobs)]) as script:
        wait_for(lambda: "qdel" in (site.folder / "calls").read_text(), 20)
        script.kill()
    (site.folder / "slow").unlink()
    wait_for(lambda: queues.state("pbs", jobs[-1].number) == "ended", 20)
    assert {queues.state("pbs", job.number) for job in jobs} == {"ended"}


@pytest.mark.study
def test_ctrl_c_cancels_also_the_jobs_that_snakemake_is_asking_about(lab, tmp_path, monkeypatch):
    mock = mock_scheduler("pbs", tmp_path / "mock", monkeypatch)
    lab.write(**ONE_UNET).cluster(scheduler="pbs", setup="echo $$ >>started; sleep 120")
    (mock / "slow").write_text("3")
    options = "--profile", "generic", "--seconds-between-status-checks", 1
    with lab.start(*STAINSHIFT, "run", lab.file, *options) as run:
        wait_for(lambda: (mock / "calls").exists() and (mock / "calls").read_text().count("qstat -f") > 1)
        os.killpg(run.pid, signal.SIGINT)
        run.communicate()
    (mock / "slow").unlink()
    numbers = (lab.folder / "started").read_text().split()
    assert {queues.state("pbs", number) for number in numbers} == {"ended"}


def test_an_old_job_is_asked_about_less_often(site, monkeypatch):
    job, questions = site.start("sleep 60"), []
    monkeypatch.setattr(queues, "state", lambda *_: questions.append(1) or "active")
    for _ in range(360):
        site.status(job, later=10)
    submissions.cancel([job])
    assert 3600 / 180 <= len(questions) <= 36


def test_setup_lines_reach_the_job_and_one_that_fails_stops_it(site):
    job = site.start("echo $LOADED >seen", setup=["load() { export LOADED=$1; }", "load cuda"])
    wait_for(lambda: site.status(job) == "success", 20)
    assert Path("seen").read_text() == "cuda\n"
    job = site.start("touch ran", setup=["false cuda/13", "true"])
    wait_for(lambda: site.status(job) == "failed", 20)
    assert "A setup line failed: false cuda/13" in job.end_of_log()
    assert not Path("ran").exists()


def test_a_job_that_is_stopped_in_its_setup_has_not_succeeded(site):
    job = site.start("true", setup=["touch started", "while true; do sleep 0.05; done"])
    wait_for(Path("started").exists, 20)
    subprocess.run(["kill", "-TERM", job.number.split(".")[0]], check=True)
    wait_for(lambda: site.status(job) == "failed", 20)


SAVES_SLOWLY = """
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.3), print("saved"), sys.exit(75)))
print("training", flush=True)
time.sleep(60)
"""


@pytest.mark.study
def test_the_warning_reaches_the_trainer_which_gets_time_to_save(site, monkeypatch):
    Path("trainer.py").write_text(SAVES_SLOWLY)
    monkeypatch.setattr(submit, "WARNING_SECONDS", 10 * 60 - 2)
    job = site.start(
        f"{sys.executable} trainer.py && exit 0 || exit 1",
        replace(TRAINING, minutes=10),
        setup=["trap '' USR1"],
    )
    wait_for(lambda: "training" in log_of(job.handle).read_text(), 20)
    if site.name == "slurm":
        subprocess.run(["kill", "-TERM", job.number], check=True)
    wait_for(lambda: queues.state(site.name, job.number) == "ended", 20)
    assert "saved" in log_of(job.handle).read_text()
    assert site.status(job) == "failed"


@pytest.mark.parametrize("site", ["slurm"], indirect=True)
def test_set_resources_moves_a_rule_and_is_never_ignored(site):
    def submitted(**resources):
        resources |= {"mem_mb": 900, "runtime": 60}
        properties = {"rule": "train_unet", "threads": 1, "resources": resources}
        Path("job.sh").write_text(f"#!/bin/sh\n# properties = {json.dumps(properties)}\ntrue\n")
        return submit.submit_jobscript("slurm", Cluster(**SITE), Path("job.sh").absolute()).command

    assert {"--partition=week", "--gpus=h100:1"} <= set(
        submitted(gpu=1, slurm_partition="week", gpu_model="h100")
    )
    with pytest.raises(Problem, match="`gres` would be ignored. Use use_gres"):
        submitted(gpu=0, gres="gpu:1")


@pytest.mark.parametrize("site", ["slurm"], indirect=True)
@pytest.mark.parametrize(
    ("rule", "output", "warned"),
    [("ss_train_unet", "work/train/unet.done", True), ("train_my_forest", "forest.json", False)],
)
def test_in_a_module_only_our_trainings_get_the_signal_whatever_the_rules_are_named(
    site, rule, output, warned
):
    properties = {"rule": rule, "output": [output], "threads": 1, "resources": {"mem_mb": 9, "runtime": 60}}
    Path("job.sh").write_text(f"#!/bin/sh\n# properties = {json.dumps(properties)}\ntrue\n")
    command = submit.submit_jobscript("slurm", Cluster(), Path("job.sh").absolute()).command
    assert ("--signal=B:TERM@120" in command) == warned


@pytest.mark.study
def test_the_generic_profile_trains_and_reruns_only_the_missing_job_of_a_group(
    finished, tmp_path, monkeypatch
):
    mock = mock_scheduler("sge", tmp_path / "mock", monkeypatch)
    options = "--profile", "generic", "--seconds-between-status-checks", 1
    finished.cluster(scheduler="sge", gpu_partition="gpuq")
    missing, *others = sorted(finished.folder.glob("work/score_mds1/*.csv"))
    content, dates = missing.read_bytes(), [path.stat().st_mtime_ns for path in others]
    missing.unlink()
    finished.run(*(path.relative_to(finished.folder) for path in (missing, *others)), *options)
    assert (missing.read_bytes(), [path.stat().st_mtime_ns for path in others]) == (content, dates)

    finished.write(**ONE_UNET, unet={"epochs": 3}).run(finished.receipt(UNET), *options)
    assert StoredModel(finished.model(UNET)).card().steps == 9
    scoring, training = (mock / "asked").read_text().splitlines()
    assert "-l h_rt=0:08:00,mem_free=3000M,gpu=1 -N score_mds1-" in scoring
    assert "-l h_rt=0:05:00,mem_free=3000M,gpu=1 -N train_unet -q gpuq" in training
