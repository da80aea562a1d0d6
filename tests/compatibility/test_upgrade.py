"""What the default tissue rule and the fixes to reading mean for a study's keys and stored models."""

import shutil

import numpy as np
import pytest
import tifffile

from lab import STORED, UNET, Lab, change, command
from pictures import tissue
from slide_files import write_svs
from stainshift.launch.freezing import launch_study
from stainshift.plan.plan import PLAN_VARIABLE
from stainshift.steps.support.inputs import open_slide
from stainshift.store.models import StoredModel

BOTH_WAYS = "tissue: {rule: texture}", "tissue: {rule: stained}"


@pytest.fixture
def released(tmp_path):
    return Lab(shutil.copytree(STORED / "study-1", tmp_path / "study"))


def pause(folder):
    stored = StoredModel(folder)
    stored.resume_folder.mkdir(parents=True)
    stored.checkpoint(6).touch()


@pytest.mark.parametrize("words", [["check"], ["run"], ["prune", "--yes"]])
def test_models_of_rule_texture_stop_a_study_that_names_no_rule(words, released):
    before = released.store()
    message = command(*words, released.file, status=2).stderr
    assert "7 finished or paused models" in message
    assert all(way in message for way in BOTH_WAYS)
    assert released.store() == before
    assert not (released.folder / "work").exists()


def test_either_line_lets_the_study_go_on(released):
    stored = {path.name[-12:] for path in released.folder.glob("models/*")}
    assert stored <= set(released.amend(tissue={"rule": "texture"}).model_keys().values())
    for rule in ("stained", "mean"):
        assert not stored & set(released.amend(tissue={"rule": rule}).model_keys().values())


def test_the_results_give_the_rule_away_although_the_study_has_changed(released):
    assert BOTH_WAYS[0] in released.amend(mpp=4).problems()


def test_a_paused_model_stops_it_by_its_key_or_by_its_launch(lab, monkeypatch):
    folder = lab.write(tissue={"rule": "texture"}).model(UNET)
    folder.mkdir(parents=True)
    assert not lab.write().problems()
    pause(folder)
    assert "1 finished or paused model " in lab.problems()

    assert not lab.write(mpp=4).problems()
    monkeypatch.setenv(PLAN_VARIABLE, "")
    launch_study(lab.write(tissue={"rule": "texture"}).file)
    assert "1 finished or paused model " in lab.write(mpp=4).problems()


def test_models_of_the_default_rule_never_stop_it(lab):
    keys = lab.model_keys()
    pause(lab.model(UNET))
    assert not lab.write(mpp=4).problems()
    assert lab.write(tissue={"rule": "stained"}).model_keys() == keys


@pytest.mark.parametrize(("empty", "fix"), [([], ""), ([(1, 0)], "empty tiles")])
def test_a_key_holds_more_than_the_file_only_for_a_slide_that_is_read_differently(empty, fix, lab):
    write_svs(lab.folder / "a.svs", tissue(512, 512), empty)
    change(lab, "train1-IHC", image="a.svs", annotation="")
    for name, sample in lab.plan().samples.items():
        assert sample.content(labelled=False)[0] == sample.image.fingerprint + (fix if name == "a" else "")


def test_the_sheets_scene_reaches_the_jobs_and_the_keys(lab, monkeypatch):
    scenes = tissue(200, 200, seed=5), tissue(180, 240, seed=6)
    with tifffile.TiffWriter(lab.folder / "a.ome.tif") as tiff:
        for pixels in scenes:
            tiff.write(pixels)
    change(lab, "train1-IHC", image="a.ome.tif", annotation="", mpp="3")
    assert "has 2 scenes" in lab.problems()
    monkeypatch.chdir(lab.folder)
    keys = []
    for number, pixels in enumerate(scenes, 1):
        change(lab, "a.ome.tif", scene=number)
        np.testing.assert_array_equal(open_slide(lab.plan().samples["a"]).at(3).whole, pixels)
        keys.append(lab.model_keys())
    assert keys[0][UNET] == keys[1][UNET]
    assert keys[0]["pixelcnn-IHC-seed1"] != keys[1]["pixelcnn-IHC-seed1"]
    change(lab, "a.ome.tif", scene="first")
    assert "scene is 'first'" in lab.problems()
