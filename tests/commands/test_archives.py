"""`segment` and `translate` on many slides."""

import json
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
import shapely

from exported import dark_is_object
from lab import STAINSHIFT, command, counts_in_process, wait_for
from stainshift.core.csv_files import read_csv
from stainshift.slides.annotations.tracing import joined, traced


@pytest.fixture
def model(lab, monkeypatch):
    """A segmenter that finds specks as well as large regions."""
    monkeypatch.chdir(lab.folder)
    dark_is_object(lab.folder / "dark.onnx")
    segmenter = {"name": "dark", "file": "dark.onnx", "stain": "PAS", "patch_px": 64}
    counts_in_process(
        lab.write(methods=["greyscale"], segmenters=[segmenter], unet={"stains": []}, pixelcnn={"stains": []})
    )
    (lab.folder / "archive/2019").mkdir(parents=True)
    for name, source in {"a": "test1-PAS", "2019/a": "val1-PAS", "=b": "train1-PAS"}.items():
        shutil.copy(f"slides/phantom-{source}.tif", f"archive/{name}.tif")
    return lab.model("dark-PAS")


def test_a_folder_goes_on_past_a_bad_slide_and_skips_what_is_done(lab, model):
    (lab.folder / "archive/0.tif").write_text("no image")
    text = command("segment", model, "archive", "-o", "archive/found", status=1).output
    assert "outputs of 3 of 4 images" in text and "is not up to date:\n- archive/0.tif: " in text
    objects, slides = (read_csv(lab.folder / f"archive/found/{name}.csv") for name in ("objects", "slides"))
    assert slides.set_index("sample")["objects"].to_dict() == objects.groupby("sample").size().to_dict()
    assert set(slides["sample"]) == {"a", "2019/a", "=b"} and slides["tissue_mm2"].between(0.15, 0.3).all()
    features = json.loads((lab.folder / "archive/found/2019/a.geojson").read_text())["features"]
    assert [own["properties"]["measurements"]["Area µm^2"] for own in features] == pytest.approx(
        objects.query("sample == '2019/a'")["area_um2"].tolist(), rel=1e-5
    )

    shutil.copy("slides/phantom-test1-IHC.tif", "archive/0.tif")
    shutil.copy("slides/phantom-val1-IHC.tif", "archive/a.tif")
    text = command("segment", model, "archive", "-o", "archive/found").output
    assert (text.count(" written"), text.count(" done already")) == (2, 2)
    assert len(read_csv(lab.folder / "archive/found/slides.csv")) == 4


def test_a_pattern_that_matches_two_models_is_refused(model):
    newer = shutil.copytree(model, model.with_name("dark-newer"))
    assert (
        f"{newer} is a model" in command("segment", model, newer, "archive", "-o", "found", status=2).stderr
    )


def test_specks_are_left_out_by_the_models_threshold_unless_it_has_none(lab, model):
    def areas(*options):
        command("segment", model, "archive/a.tif", "-o", "found", *options)
        return read_csv(lab.folder / "found/objects.csv")["area_um2"]

    card = json.loads((model / "model.json").read_text())
    (least,) = card["model"].pop("least_object_um2")
    assert {job.least_object_um2 for job in lab.plan().jobs.values() if job.step == "score_mds1"} == {
        (least,)
    }
    filtered, every = areas(), areas("--min-area", 0)
    assert sorted(filtered) == sorted(every[every >= least]) and 0 < len(filtered) < len(every)
    (model / "model.json").write_text(json.dumps(card))
    assert areas().sum() == pytest.approx(every.sum())


def test_a_sheet_and_several_files_are_translated(lab, model):
    grey = lab.model("greyscale-PAS-seed1")
    assert (
        "3 of 3 images"
        in command("translate", grey, lab.sheet, "--stain", "ihc", "--to", "PAS", "-o", "out").output
    )
    command("translate", grey, "archive/a.tif", "archive/=b.tif", "--to", "PAS", "-o", "out")
    assert len(list(lab.folder.glob("out/*.tif"))) == 5


def test_no_file_of_the_users_is_lost(lab, model):
    text = command("segment", model, "archive/a.tif", "archive/2019/a.tif", "-o", "found", status=2).output
    assert "would both be written as 'a'" in text
    for name in ("a.geojson", "slides.csv"):
        (lab.folder / "archive" / name).write_text("mine")
    text = command("segment", model, "archive/a.tif", "archive/=b.tif", "-o", "archive", status=2).output
    assert "is not an earlier output" in text and "slides.csv was not written by stainshift" in text
    assert {(lab.folder / "archive" / name).read_text() for name in ("a.geojson", "slides.csv")} == {"mine"}


@pytest.mark.study
def test_it_resumes_after_a_kill(lab, model):
    segment = *STAINSHIFT, "segment", model, "slides", "--min-area", 0, "-o"
    with lab.start(*segment, "found", output=subprocess.DEVNULL) as running:
        wait_for(lambda: len(list(lab.folder.glob("found/*.geojson"))) > 1)
        os.killpg(running.pid, signal.SIGKILL)
    text = lab.execute(*segment, "found").text
    assert "done already" in text and " written" in text
    command(*segment[len(STAINSHIFT) :], "unbroken")
    assert (lab.folder / "found/objects.csv").read_text() == (lab.folder / "unbroken/objects.csv").read_text()


@pytest.mark.parametrize(
    ("keys", "translated", "segmented"),
    [
        ({"samples": "all"}, 3, 0),
        ({"stains": ["PAS"], "segment": "dark"}, 0, 3),
        ({"samples": "all", "segment": "dark", "through": "greyscale"}, 0, 6),
    ],
)
def test_a_study_takes_all_samples_or_those_of_a_stain(lab, model, keys, translated, segmented):
    steps = [job.step for job in lab.amend(whole_slides=keys).plan().jobs.values()]
    assert (steps.count("translate_slide"), steps.count("segment_slide")) == (2 * translated, segmented)


def test_a_lace_across_the_slide_is_cut_into_outlines_that_cover_the_same_area():
    lace = np.ones((16, 16), np.int64)
    lace[1::4, 1::4] = 0
    pieces = [piece for x in range(0, 128, 16) for y in range(0, 64, 16) for _, piece in traced(lace, x, y)]
    (whole,), cut = joined(pieces), list(joined(pieces, most_corners=1000))
    assert 1 < len(cut) < len(pieces) and shapely.get_num_coordinates(cut).max() <= 1000
    assert shapely.area(cut).sum() == whole.area and shapely.union_all(cut).equals(whole)
