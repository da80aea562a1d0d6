"""A kind of segmenter that a plugin registers: the example of the docs, on synthetic slides."""

import json
import shutil
import sys

import pytest
import shapely

from encoders import write_encoder
from lab import ROOT, STAINSHIFT, command, run_in_process
from pictures import write_geojson
from stainshift.config import registry
from stainshift.config.plugins import load_plugins, source_files
from stainshift.config.study_file import resolve_study
from stainshift.core.csv_files import read_csv
from stainshift.core.errors import Problem
from stainshift.core.result_files import RESULTS_SO_FAR
from stainshift.plan.jobs import FieldsJob, TrainJob

PLUGIN, MODEL = "mine/small_cnn.py", "small-cnn-mine-PAS-seed1"
ENTRY = {"name": "mine", "base": "small-cnn", "stains": ["PAS"], "seeds": 1, "steps": 200}


@pytest.fixture
def plugged(lab, monkeypatch):
    monkeypatch.setattr(registry, "_registered", registry.model_kinds())
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copytree(ROOT / "docs/examples", lab.folder / "mine")
    load_plugins([lab.folder / PLUGIN])
    yield lab.write(plugins=[PLUGIN], segmenters=[ENTRY])
    for module in ("small_cnn", "small_cnn_training"):
        sys.modules.pop(module, None)


def kinds_of(*segmenters):
    keys = {"samples": "s", "source": "PAS", "mpp": 1, "preset": "cpu", "segmenters": list(segmenters)}
    return {entry.name: entry.settings.kind for entry in resolve_study(keys, "study.yaml").segmenters}


@pytest.mark.usefixtures("plugged")
def test_an_entry_names_its_kind_as_a_method_does():
    expected = {"small-cnn": "small-cnn", "mine": "small-cnn", "dino": "tuned"}
    assert kinds_of("small-cnn", ENTRY, {"name": "dino"}) == expected
    with pytest.raises(
        Problem, match=r"unknown base 'cut'\. The kinds of segmenter are pretrained, small-cnn"
    ):
        kinds_of({"name": "mine", "base": "cut"})
    with pytest.raises(Problem, match="Write `base: small-cnn`"):
        kinds_of({"name": "small-cnn"})


def test_a_recipe_in_a_file_of_its_own_is_part_of_its_code(plugged):
    settings = registry.segmenter_kinds()["small-cnn"]
    settings.recipe = "lessons:Training"
    (plugged.folder / "mine/lessons.py").touch()
    assert set(source_files(settings())) == {"small_cnn.py", "small_cnn_training.py", "lessons.py"}


@pytest.mark.study
def test_logits_of_the_wrong_shape_are_found_before_any_job(plugged):
    file = plugged.folder / "mine/small_cnn_training.py"
    file.write_text(file.read_text().replace("settings.outputs", "3"))
    assert "its logits have the shape (1, 3, 64, 64), which must be (1, 2, 44, 44)" in plugged.problems()


@pytest.mark.study
def test_the_translators_are_ranked_by_the_first_segmenter_that_has_an_encoder(plugged):
    write_encoder(plugged.folder / "tiny")
    plan = plugged.amend(segmenters=[ENTRY, {"name": "dino", "encoder": "tiny"}]).plan()
    assert {plan.jobs[name].method for job in plan.all_of(FieldsJob) for name in job.segmenters} == {"dino"}


@pytest.mark.study
def test_it_is_estimated_trained_scored_reported_and_applied(plugged):
    slide = next(row["image"] for row in plugged.rows if (row["stain"], row["split"]) == ("PAS", "test"))
    whole_slides = {"stains": ["IHC"], "segment": "mine"}
    plugged.amend(methods=[], unet={"stains": []}, pixelcnn={"stains": []}, whole_slides=whole_slides)
    plugged.amend(report={"formats": ["png"], "dpi": 72})
    assert "Training: Small CNN" in command("check", plugged.file).stdout
    assert plugged.run(plugged.receipt(MODEL)).trained == [MODEL]
    command("report", run_in_process(plugged).file)
    results = plugged.folder / RESULTS_SO_FAR.folder

    scores = read_csv(results / "scores.csv")
    assert set(zip(scores["model_recipe"], scores["model_stain"], scores["image_stain"], strict=True)) == {
        ("mine", "PAS", stain) for stain in ("PAS", "IHC")
    }
    table = read_csv(results / "tables/segmenters.csv").set_index("images")
    assert table.loc["PAS", "f1"] > 2 * table.loc["PAS", "chance"]
    assert len(list(plugged.folder.glob("results/outlines/*-IHC-mine-*.geojson"))) == 3
    page = (results / "report.html").read_text().split("All settings")[0]
    assert "For the segmenter mine we trained 1 Small CNN model for PAS (at 3 µm per pixel)." in page
    assert "The small CNN tells a pixel" in page
    assert "retrained segmenter" not in page

    segment = *STAINSHIFT, "segment", plugged.model(MODEL), slide, "-o", "found.geojson"
    plugged.execute(*segment, "--plugin", PLUGIN)
    assert json.loads((plugged.folder / "found.geojson").read_text())["features"]


@pytest.mark.study
def test_pooled_it_meets_the_patches_of_a_stain_with_few_objects_more_often(plugged):
    for stain, count in (("PAS", 16), ("IHC", 1)):
        boxes = [shapely.box(20 * n + 10, 150, 20 * n + 25, 165) for n in range(count)]
        write_geojson(plugged.folder / f"slides/phantom-train1-{stain}.geojson", *boxes)
    entry = ENTRY | {"stains": None, "pooled": True, "steps": 2}
    plugged.amend(methods=[], unet={"stains": []}, pixelcnn={"stains": []}, segmenters=[entry])
    plan = run_in_process(plugged).plan()
    (training,) = plan.all_of(TrainJob)
    listed = [plan.samples[plan.jobs[name].samples[0]].stain for name in training.train[0]]
    assert listed == ["PAS"] + ["IHC"] * 4
    assert (plugged.folder / training.output).exists()
