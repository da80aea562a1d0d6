"""The `slurm` profile on a real Slurm. Its GPUs are fake, so the jobs are told to compute on the CPU."""

import tempfile
from pathlib import Path

import pytest

from lab import ONE_UNET, STAINSHIFT, TRAINING_RULES, UNET, skip_outside_ci, stretches, wait_for
from slurm import obstacle, running_slurm
from stainshift.training.store import StoredModel

pytestmark = [pytest.mark.study, pytest.mark.slurm]
SITE = {"account": "lab7", "cpu_partition": "cpu", "gpu_partition": "gpu", "gpu_model": "v100"}
GPU_RULES = {
    *TRAINING_RULES,
    "score_mds1",
    "probe_translator",
    "appraise_translators",
    "score_likelihood",
    "sample_pixelcnn",
    "translate_patches",
    "translate_examples",
}


@pytest.fixture(scope="module")
def slurm():
    if reason := obstacle():
        skip_outside_ci(reason)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # munged refuses a socket below a private folder, as pytest's are.
        with running_slurm(Path(folder)) as cluster:
            yield cluster


def rule_of(job):
    return job["Comment"].removeprefix("rule_").partition("_wildcards")[0]


def test_the_smoke_study_runs_with_the_right_partitions_and_gpus(slurm, lab, first_run):
    lab.prefix = slurm.prefix
    lab.cluster(**SITE, pixelcnn_gpus=2)
    lab.run("--profile", "slurm")

    jobs = slurm.jobs(lab.folder)
    assert sorted(map(rule_of, jobs)) == sorted(first_run.outcome.jobs.elements())
    for job in jobs:
        gpus = 2 if rule_of(job) == "train_pixelcnn" else int(rule_of(job) in GPU_RULES)
        wanted = ("gpu", f"gres:gpu:v100:{gpus}") if gpus else ("cpu", None)
        assert (job["Partition"], job.get("TresPerJob")) == wanted
        assert (job["Account"], job["JobState"]) == ("lab7", "COMPLETED")
    assert "on 2 × CPU" in (lab.model("pixelcnn-PAS-seed1") / "train.log").read_text()
    scores = "results/scores.csv"
    assert (lab.folder / scores).read_text() == (first_run.folder / scores).read_text()


def test_a_training_goes_on_over_as_many_jobs_as_it_needs(slurm, finished):
    finished.prefix = slurm.prefix
    finished.write(**ONE_UNET, unet={"epochs": 50}).cluster(**SITE, max_minutes=1, checkpoint_seconds=1e6)
    brake = finished.folder / "brake"
    brake.touch()
    slow = "__import__('time').sleep(__import__('os').path.exists('brake'))\n        total, pixels ="
    finished.edit_code("training/unet.py", "total, pixels =", slow)
    stored = StoredModel(finished.model(UNET))
    options = finished.receipt(UNET), "--profile", "slurm", "--retries", 0

    with finished.start(*STAINSHIFT, "run", finished.file, *options) as process:
        wait_for(lambda: stored.progress().step)
        slurm.call("scancel", "--signal=TERM", *slurm.active())  # As the warning before a time limit is sent.
        wait_for(lambda: stored.log.read_text().count("Paused") == 2, 400)
        brake.unlink()
        text = process.communicate()[0]

    assert process.returncode == 0, text
    states = [job["JobState"] for job in slurm.jobs(finished.folder)]
    assert states == ["FAILED", "TIMEOUT", "COMPLETED"]
    starts = stretches(stored.folder)
    assert starts == sorted(set(starts))
    assert len(starts) == len(states)
    assert stored.log.read_text().count("Paused: Saved at step") == len(states) - 1
    assert stored.card().steps == 150


def test_a_job_that_cannot_use_its_gpu_fails_with_the_reason_and_is_not_retried_for_ever(slurm, finished):
    finished.prefix = slurm.prefix
    finished.environment = {"STAINSHIFT_DEVICE": ""}
    finished.write(**ONE_UNET, unet={"epochs": 3}).cluster(**SITE)
    outcome = finished.run(finished.receipt(UNET), "--profile", "slurm", status=1)
    assert "given a GPU and cannot use it" in outcome.text
    asked = [(job["TimeLimit"], job["MinMemoryNode"]) for job in slurm.jobs(finished.folder)]
    assert asked == [("00:05:00", "3000M"), ("00:10:00", "4500M"), ("00:15:00", "6000M")]
    assert not StoredModel(finished.model(UNET)).checkpoint_steps()
