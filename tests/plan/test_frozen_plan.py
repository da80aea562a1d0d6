import pytest

from stainshift.cohort.samples import Sample
from stainshift.launch.check import check
from stainshift.launch.freezing import describe_launch
from stainshift.plan.frozen_plan import read_launch, write_launch


def test_a_launch_comes_back_whole_and_reads_only_the_samples_that_are_asked_for(lab, monkeypatch):
    launch = describe_launch(check(lab.file))
    path = write_launch(launch, lab.folder / "a folder? 100% #1")
    parsed, parse = [], Sample.model_validate_json
    monkeypatch.setattr(Sample, "model_validate_json", lambda text: parsed.append(text) or parse(text))

    frozen, last = read_launch(path), list(launch.plan.samples)[-1]
    assert frozen.plan.samples[last] == launch.plan.samples[last]
    assert len(parsed) == 1
    assert list(frozen.plan.samples.items()) == list(launch.plan.samples.items())
    assert (frozen.plan.jobs, frozen.plan.study) == (launch.plan.jobs, launch.plan.study)
    with pytest.raises(KeyError):
        frozen.plan.samples["no such sample"]


def test_a_later_launch_leaves_the_samples_of_queued_jobs_alone(lab):
    first = write_launch(describe_launch(check(lab.file)), lab.folder)
    lab.rows = [row | {"patient": f"renamed {row['patient']}"} for row in lab.rows]
    second = write_launch(describe_launch(check(lab.file)), lab.folder)
    for path, renamed in ((first, False), (second, True)):
        assert {s.patient.startswith("renamed") for s in read_launch(path).plan.samples.values()} == {renamed}
