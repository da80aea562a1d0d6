"""What the default tissue rule and the fixes to reading mean for a study's keys and stored models."""

import numpy as np
import pytest
import tifffile

from lab import UNET, change
from pictures import tissue
from slide_files import write_svs
from stainshift.steps.support.inputs import open_slide


def test_the_models_of_the_first_release_are_kept_by_naming_their_tissue_rule(old_study):
    stored = {path.name[-12:] for path in old_study.folder.glob("models/*")}
    assert stored <= set(old_study.model_keys().values())
    for rule in ("stained", "mean"):
        assert not stored & set(old_study.amend(tissue={"rule": rule}).model_keys().values())


def test_naming_the_default_rule_changes_no_key(lab):
    assert lab.model_keys() == lab.write(tissue={"rule": "stained"}).model_keys()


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
