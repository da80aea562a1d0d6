"""A tiny finished study of the demo's slides, as format 1 stores it."""

import shutil

import pandas as pd
import pytest

from lab import STORED, Lab, command
from stainshift.networks.precision import OVERRIDE
from stainshift.report.results import Results
from stainshift.scoring.f1 import pooled
from stainshift.steps.__main__ import run
from stainshift.steps.check import check
from stainshift.steps.context import Context
from stainshift.steps.launch import describe_launch
from stainshift.study.config import ReportSettings
from stainshift.study.result_files import RESULTS


@pytest.fixture
def stored(tmp_path, monkeypatch):
    lab = Lab(shutil.copytree(STORED / "study-1", tmp_path / "study"))
    monkeypatch.chdir(lab.folder)
    monkeypatch.setenv(OVERRIDE, "float32")
    return lab


def test_it_opens_retrains_nothing_and_its_models_give_its_scores(stored):
    before, launch = pooled(Results(RESULTS, ReportSettings()).scores), describe_launch(check(stored.file))
    assert sorted(launch.finished) == sorted(model.folder for model in launch.plan.models)
    assert sorted(launch.finished) == sorted(path.name for path in stored.folder.glob("models/*"))

    for name, job in launch.plan.jobs.items():
        if job.step in ("tissue", "outlines", "score"):
            run(Context(launch, "local", 0), name)
    run(Context(launch, "local", 0), "collect_scores")
    assert before["f1"].nunique() > 4
    pd.testing.assert_frame_equal(pooled(Results(RESULTS, ReportSettings()).scores), before, atol=0.005)


@pytest.mark.parametrize("file", ["results/provenance.json", "models/unet-PAS-*/model.json"])
def test_a_newer_format_is_refused_before_anything_is_overwritten(file, stored):
    (path,) = stored.folder.glob(file)
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    for name in ("check", "run"):
        assert (
            f"{path.name} has format 2, and this stainshift reads up to 1"
            in command(name, stored.file, status=2).stderr
        )
