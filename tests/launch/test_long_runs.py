"""`stainshift run` starts no more than a week of work unasked."""

import re

import pytest

from lab import ONE_UNET, UNET
from stainshift.launch import long_runs
from stainshift.launch.check import check
from stainshift.launch.freezing import describe_launch
from stainshift.launch.long_run_cost import cost_if_too_long
from stainshift.plan.jobs import TissueJob
from stainshift.store.models import Progress, StoredModel

YEARS = {"epochs": 10_000, "steps_per_epoch": 1_000_000}


@pytest.mark.study
def test_years_of_work_are_refused_with_their_cost_and_a_short_part_is_not(lab):
    refused = lab.write(**ONE_UNET, unet=YEARS).run(status=2)
    assert re.search(r"about [\d,]{3,} days on this machine.* device hours.*\n.*add --yes", refused.text)
    assert not refused.jobs
    assert "Traceback" not in refused.text
    assert lab.run(lab.plan().all_of(TissueJob)[0].output).jobs == {"find_tissue": 1}


def days(lab, **keys):
    launch = describe_launch(check(lab.file))
    work = long_runs.Work(jobs=tuple(launch.plan.jobs), threads=1, **keys)
    found = re.search(r"about ([\d,]+) days", cost_if_too_long(launch, work))
    return int(found[1].replace(",", "")) if found else None


def test_a_cluster_counts_with_its_own_speed_and_its_jobs_at_a_time(lab):
    lab.write(**ONE_UNET, unet={"seeds": 4, "epochs": 100, "steps_per_epoch": 100_000})
    assert days(lab, on_cluster=True, at_once=100) is None
    lab.cluster(tflops=0.00001)
    alone = days(lab, on_cluster=True, at_once=1)
    assert abs(days(lab, on_cluster=True, at_once=2) - alone / 2) <= 1
    assert abs(days(lab, on_cluster=True, at_once=100) - alone / 4) <= 1  # No training is shared out.


def test_only_the_steps_after_a_checkpoint_count(lab, monkeypatch):
    lab.write(**ONE_UNET, unet=YEARS).cluster(tflops=0.001)
    whole = days(lab, on_cluster=False, at_once=1)
    StoredModel(lab.model(UNET)).record(Progress(step=90, steps=100))
    monkeypatch.setattr(StoredModel, "checkpoint_steps", lambda _: [75, 50])
    assert abs(days(lab, on_cluster=False, at_once=1) - whole / 4) <= 1


@pytest.mark.study
def test_yes_starts_it(lab):
    lab.write(**ONE_UNET).cluster(tflops=1e-15)
    lab.run("--yes", lab.receipt(UNET))
    assert StoredModel(lab.model(UNET)).finished
