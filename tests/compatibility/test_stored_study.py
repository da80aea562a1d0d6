"""A tiny finished study of the demo's slides, as format 1 stores it."""

import importlib
import itertools
import json
import shutil

import pandas as pd
import pytest

from lab import command
from stainshift.config.methods.colouring import RestainNetSettings
from stainshift.config.methods.cyclegan import CycleGANSettings
from stainshift.config.methods.stainnet import StainNetSettings
from stainshift.config.models import UNetSettings
from stainshift.config.study import Method, ReportSettings
from stainshift.core.result_files import RESULTS
from stainshift.launch.check import check
from stainshift.launch.freezing import describe_launch
from stainshift.launch.job import run
from stainshift.networks.precision import OVERRIDE
from stainshift.plan.jobs import QualityCheckJob, Result, ScoreJob
from stainshift.report.methods_text import methods_text
from stainshift.report.provenance import Provenance
from stainshift.report.results import Results
from stainshift.scoring.f1 import pooled
from stainshift.steps.support.context import Context


@pytest.fixture
def stored(old_study, monkeypatch):
    monkeypatch.chdir(old_study.folder)
    monkeypatch.setenv(OVERRIDE, "float32")
    shutil.copytree("results-0.1", "results")
    return old_study


def collect(launch, step, names):
    """Runs these jobs and what they need, which is no training, and gathers their outputs alone."""
    context, plan = Context(launch, "local", 0), launch.plan

    def make(name):
        job = plan.jobs[name]
        if job.step != "train" and not job.output.exists():
            for needed in job.inputs:
                make(needed)
            run(context, name)

    for name in names:
        make(name)
    importlib.import_module(f"stainshift.steps.{step}").run(context, Result(key="", inputs=tuple(names)))


def test_it_opens_retrains_nothing_and_its_models_give_its_scores(stored):
    before, launch = (
        pooled(Results(RESULTS, ReportSettings()).scores.of_unets),
        describe_launch(check(stored.file)),
    )
    new = [model.name for model in launch.plan.models if model.folder not in launch.finished]
    assert new == ["control-PAS-seed1"]
    assert sorted(launch.finished) == sorted(path.name for path in stored.folder.glob("models/*"))

    scoring = [job.name for job in launch.plan.all_of(ScoreJob) if job.recipe != "control"]
    collect(launch, "collect_scores", scoring)
    assert before["f1"].nunique() > 4
    pd.testing.assert_frame_equal(
        pooled(Results(RESULTS, ReportSettings()).scores.of_unets), before, atol=0.005
    )

    for job in launch.plan.all_of(ScoreJob, tuple(scoring)):
        pd.read_csv(job.output).assign(dropped_px=123_456_789).to_csv(job.output, index=False)
    collect(launch, "collect_scores", scoring)
    assert RESULTS.scores.read_text().splitlines()[1].endswith(",123456789,,")


def test_its_results_give_a_chance_level_without_a_record_of_what_was_dropped(stored):
    levels = Results(RESULTS, ReportSettings()).scores.chance_levels.loc["IHC", "test"]
    assert levels["chance"] == pytest.approx(2 * 3387 / (2 * 3387 + 20489))
    assert pd.isna(levels["dropped_share"])


def test_every_snapshot_is_checked_in_both_directions_without_being_asked_for(stored):
    launch = describe_launch(check(stored.file))
    checking = [job.name for job in launch.plan.all_of(QualityCheckJob) if "cyclegan" in job.name]
    collect(launch, "collect_probes", checking)
    checks = Results(RESULTS, ReportSettings()).checks.rows
    assert sorted(zip(checks["model_stain"], checks["epoch"], strict=True)) == list(
        itertools.product(("IHC", "PAS"), ("1", "final"))
    )
    assert checks["mean_change"].nunique() == 4


def test_its_provenance_is_read_whole_and_written_with_the_same_keys(stored, tmp_path):
    recorded, provenance = json.loads(RESULTS.provenance.read_text()), Provenance.read(RESULTS.provenance)
    provenance.write(tmp_path / "again.json")
    written = json.loads((tmp_path / "again.json").read_text())
    assert list(written) == list(recorded)
    for key in recorded.keys() - {"study", "samples"}:
        assert written[key] == recorded[key]
    for before, after in zip(recorded["samples"], written["samples"], strict=True):
        assert before.items() <= after.items()
    for section in ("evaluation", "unet", "segmentation", "whole_slides"):
        assert recorded["study"].pop(section).items() <= written["study"][section].items()
    dropped = {key for key, value in recorded["study"].items() if written["study"].get(key) != value}
    assert dropped == {
        "cyclegan",
        "staingan",
        "restainnet",
        "stst",
        "stainnet",
        "reinhard",
        "macenko",
        "vahadane",
    }
    assert "report" not in written["study"]


def test_its_recipe_is_found_by_its_label(stored):
    ((row, recipe),) = Results(RESULTS, ReportSettings()).design.recipes.items()
    assert (row, recipe.recipe, recipe.method.name) == (
        "U-Net both:cyclegan-instance",
        "both",
        "cyclegan-instance",
    )


def paragraph_with(**methods):
    """The methods paragraph of the stored results, had they come from the papers' U-Net and these methods."""
    results = Results(RESULTS, ReportSettings())
    models = {"kind": ["unet", "pixelcnn"], "stains": "PAS", "method": "", "validation_loss": 1}
    pd.DataFrame(models).to_csv(RESULTS.models)
    results.label_free = pd.DataFrame(columns=["image_stain", "model_stain"])
    named = {name.replace("_", "-"): settings for name, settings in methods.items()}
    used = tuple(Method(name=name, settings=settings) for name, settings in named.items())
    study = results.study.model_copy(update={"unet": UNetSettings(), "methods": used})
    changes = {"study": study, "task_methods": {"mds1": tuple(named)}}
    results.provenance = results.provenance.model_copy(update=changes)
    return " ".join(methods_text(results))


def test_the_methods_text_discloses_what_the_papers_models_do(stored):
    seamless = paragraph_with(
        cyclegan_instance=CycleGANSettings(patch_px=512), stainnet=StainNetSettings(patch_px=256)
    )
    assert "seam" not in seamless
    assert "changes nothing" not in seamless

    paragraph = paragraph_with(
        cyclegan_instance=CycleGANSettings(patch_px=256), restainnet=RestainNetSettings()
    )
    for disclosure in (
        "With CycleGAN (instance norm), a seam between translated patches crosses the middle of every scored tile",
        "a perfectly trained one changes nothing",
        "one H&E-DAB matrix for every stain, and also changed the glass",
        "1,280,000",
        "false positives there were not counted",
    ):
        assert disclosure in paragraph


@pytest.mark.parametrize("file", ["results/provenance.json", "models/unet-PAS-*/model.json"])
def test_a_newer_format_is_refused_before_anything_is_overwritten(file, stored):
    (path,) = stored.folder.glob(file)
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    for name in ("check", "run"):
        assert (
            f"{path.name} has format 2, and this stainshift reads up to 1"
            in command(name, stored.file, status=2).stderr
        )
