"""Our profile and a site's on a real Slurm. Its GPUs are fake, so the jobs are told to compute on the CPU."""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from lab import ONE_UNET, STAINSHIFT, UNET, Outcome, skip_outside_ci, stretches, wait_for
from site_profiles import AS_MODULE, site_profile
from slurm import obstacle, running_slurm
from stainshift.store.models import StoredModel

pytestmark = [pytest.mark.study, pytest.mark.slurm]
SITE = {"account": "lab7", "cpu_partition": "cpu", "gpu_partition": "gpu", "gpu_model": "v100-32"}
CPU_RULES = "find_tissue", "read_outlines", "cut_patches", "collect_", "tables", "figures", "page"
OPTIONS = "--profile", "slurm", "--seconds-between-status-checks", 2


@pytest.fixture(scope="module")
def slurm():
    if reason := obstacle():
        skip_outside_ci(reason)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # munged refuses a socket below a private folder, as pytest's are.
        with running_slurm(Path(folder)) as cluster:
            yield cluster


def brake_unets(lab):
    """While the returned file exists, a U-Net takes a step a second."""
    slow = "__import__('time').sleep(__import__('os').path.exists('brake'))\n        total, pixels ="
    lab.edit_code("segmentation/unet_training.py", "total, pixels =", slow)
    (lab.folder / "brake").touch()
    return lab.folder / "brake"


def test_the_smoke_study_runs_through_an_outage_and_a_preemption(slurm, lab, first_run):
    lab.prefix, log = slurm.prefix, lab.folder / "output.txt"
    hold = "while [[ $SLURM_JOB_NAME == train_* && -e hold ]]; do sleep 0.2; done"
    lab.cluster(**SITE, pixelcnn_gpus=2, gpu_constraint="volta&local-disk", setup=[hold])
    (lab.folder / "hold").touch()
    only_pas = {"stains": ["PAS"]}
    small_report = {"formats": ["png"], "dpi": 72}
    lab.write(methods=["cyclegan-instance"], unet=only_pas, pixelcnn=only_pas, report=small_report)
    planned = lab.dry_run().jobs

    def running():
        return slurm.call("squeue", "--noheader", "--states=running", "--format=%j")

    with (
        log.open("w") as output,
        lab.start(*STAINSHIFT, "run", lab.file, *OPTIONS, "--retries", 0, output=output) as run,
    ):
        wait_for(running)
        with slurm.outage():  # The first jobs end meanwhile, and the next cannot be submitted.
            wait_for(lambda: "The scheduler does not answer" in log.read_text())
        wait_for(lambda: "train_" in running(), 300)
        slurm.preempt_all()
        wait_for(lambda: "was pre-empted" in log.read_text())
        (lab.folder / "hold").unlink()
    assert run.returncode == 0, log.read_text()[-6000:]

    jobs = [job for job in slurm.jobs(lab.folder) if job["JobState"] != "PREEMPTED"]
    assert len(jobs) < len(slurm.jobs(lab.folder))
    assert Counter(re.findall(r"(?m)^ *rule (\w+):$", Outcome(0, log.read_text()).log)) == planned
    groups = [job for job in jobs if job["JobName"].startswith("cut_patches")]
    assert 0 < len(groups) < planned["cut_patches"] / 3
    for job in jobs:
        rule = job["JobName"].partition("-")[0]
        gpus = 2 if rule == "train_pixelcnn" else int(not rule.startswith(CPU_RULES))
        wanted = ("gpu", f"gres:gpu:v100-32:{gpus}", "volta&local-disk") if gpus else ("cpu", None, "(null)")
        assert (job["Partition"], job.get("TresPerJob"), job["Features"]) == wanted
        assert (job["Account"], job["JobState"], job["NumCPUs"]) == ("lab7", "COMPLETED", "1")
    assert "on 2 × CPU" in (lab.model("pixelcnn-PAS-seed1") / "train.log").read_text()
    scores, local = (
        (study.folder / "results/scores.csv").read_text().splitlines() for study in (lab, first_run)
    )
    assert scores[1:] == [line for line in local if line.split(",")[1] == "PAS" and "restainnet" not in line]


def test_a_training_goes_on_over_as_many_jobs_as_it_needs(slurm, finished):
    finished.prefix = slurm.prefix
    finished.write(**ONE_UNET, unet={"epochs": 50}).cluster(
        **SITE, use_gres=True, max_minutes=1, checkpoint_seconds=1e6
    )
    brake = brake_unets(finished)
    stored = StoredModel(finished.model(UNET))
    options = finished.receipt(UNET), *OPTIONS, "--retries", 0

    with finished.start(*STAINSHIFT, "run", finished.file, *options) as process:
        wait_for(lambda: stored.progress().step)
        slurm.call("scancel", "--batch", "--signal=TERM", *slurm.active())  # As Slurm warns of a time limit.
        wait_for(lambda: len(stretches(stored.folder)) == 2)
        slurm.preempt_all()
        wait_for(lambda: stored.log.read_text().count("Paused") == 3, 400)
        brake.unlink()
        text = process.communicate()[0]

    assert process.returncode == 0, text
    states = [job["JobState"] for job in slurm.jobs(finished.folder)]
    assert states == ["FAILED", "PREEMPTED", "TIMEOUT", "COMPLETED"]
    assert {job["TresPerNode"] for job in slurm.jobs(finished.folder)} == {"gres:gpu:v100-32:1"}
    starts = stretches(stored.folder)
    assert starts == sorted(set(starts))
    assert len(starts) == len(states)
    assert stored.log.read_text().count("Paused: Saved at step") == len(states) - 1
    assert stored.card().steps == 150


def test_a_job_that_cannot_use_its_gpu_fails_with_the_reason_and_is_not_retried_for_ever(slurm, finished):
    finished.prefix = slurm.prefix
    finished.environment = {"STAINSHIFT_DEVICE": ""}
    finished.write(**ONE_UNET, unet={"epochs": 3}).cluster(**SITE)
    outcome = finished.run(finished.receipt(UNET), *OPTIONS, status=1)
    assert "given a GPU and cannot use it" in outcome.text
    asked = [(job["TimeLimit"], job["MinMemoryNode"]) for job in slurm.jobs(finished.folder)]
    assert asked == [("00:05:00", "3000M"), ("00:10:00", "4500M"), ("00:15:00", "6000M")]
    assert not StoredModel(finished.model(UNET)).checkpoint_steps()


def test_check_tries_the_site_and_uses_the_gpus_speed(slurm, lab):
    lab.prefix = slurm.prefix
    lab.cluster(**SITE)
    text = lab.stainshift("check", "--profile", "slurm").text
    assert "These work: submission, shared folder, installation, locks, slides, GPU." in text
    (tflops,) = re.findall(r"put `tflops: (\S+)`", text)
    assert f"Still to do, at {tflops} TFLOP/s" in text
    assert [job["Partition"] for job in slurm.jobs(lab.folder)] == ["cpu", "gpu"]


@pytest.mark.parametrize(
    ("keys", "device", "wanted"),
    [
        (
            {"cpu_partition": "typo"},
            "",
            [
                "The CPU job: The job was not accepted",
                "invalid partition",
                "The GPU job, GPU: This job was given a GPU and cannot use it",
            ],
        ),
        (
            {"setup": "false --load cuda", "pixelcnn_gpus": 3},
            "cpu",
            ["A setup line failed: false --load cuda", "The study's largest job could not run"],
        ),
    ],
)
def test_check_names_what_is_wrong_with_a_site(slurm, lab, keys, device, wanted):
    lab.prefix, lab.environment = slurm.prefix, {"STAINSHIFT_DEVICE": device}
    lab.cluster(**SITE | keys, tflops=100)
    text = lab.stainshift("check", "--profile", "slurm", status=2).text
    assert [words for words in wanted if words not in text] == []


def test_under_a_sites_profile_a_module_trains_on_the_gpu_partition_and_outlasts_its_time_limit(
    slurm, finished
):
    finished.prefix = slurm.prefix_with_configured_srun()
    finished.write(**ONE_UNET, unet={"epochs": 50}).cluster(
        account="lab7", gpu_partition="gpu", gpu_model="v100-32", max_minutes=1, checkpoint_seconds=1e6
    )
    brake = brake_unets(finished)
    stored = StoredModel(finished.model(UNET))
    (finished.folder / "Snakefile").write_text(AS_MODULE)
    finished.environment["SNAKEMAKE_PROFILE"] = str(site_profile(finished.folder))

    with finished.start(sys.executable, "-m", "snakemake", "--quiet=all", finished.receipt(UNET)) as process:
        wait_for(
            lambda: (
                process.poll() is not None or (stored.log.exists() and "Paused" in stored.log.read_text())
            ),
            400,
        )
        brake.unlink()
        text = process.communicate()[0]

    assert process.returncode == 0, text
    jobs = [job for job in slurm.jobs(finished.folder) if "ss_train_unet" in job["Comment"]]
    assert (jobs[0]["JobState"], jobs[-1]["JobState"]) == ("TIMEOUT", "COMPLETED")
    placed = {(job["Partition"], job["Account"], job["TresPerNode"], job["Nice"]) for job in jobs}
    assert placed == {("gpu", "lab7", "gres:gpu:v100-32:1", "5")}
    assert stretches(stored.folder)[-1] > 0
    assert stored.card().steps == 150


def test_check_tries_a_sites_profile_and_names_each_fault_with_its_remedy(slurm, lab):
    lab.prefix = slurm.prefix_with_configured_srun()
    lab.cluster(gpu_partition="typo", tflops=100)
    text = lab.stainshift("check", "--json", "--profile", site_profile(lab.folder), status=2).text
    assert "in partition cpu. These work: submission, shared folder, installation, locks, slides." in text
    assert re.search(
        r"(?s)The GPU job failed:.*invalid partition.*Correct gpu_partition in cluster.yaml", text
    )

    lab.prefix = slurm.prefix
    lab.cluster(use_gpus=False, tflops=100)
    assert "hides SLURM_CONF" in lab.stainshift("check", "--json", "--profile", "site", status=2).text
    with_sacct = site_profile(lab.folder, **{"slurm-status-command": "sacct"})
    assert "Put `slurm-status-command: squeue`" in lab.run("--profile", with_sacct, status=2).text
