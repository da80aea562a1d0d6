"""Whole studies and an archive's output folders as commit f400e59 wrote them, on synthetic tissue."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import stainshift
from archives import correct
from lab import STORED, Lab, command, run_in_process
from stainshift.core.csv_files import read_csv
from stainshift.core.files import sha256
from stainshift.networks.precision import OVERRIDE


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setenv(OVERRIDE, "float32")
    return shutil.copytree(STORED / "study-2", tmp_path / "stored")


def test_every_kind_of_result_opens_whole():
    filled = set()
    for study in ("folds", "tasks"):
        results = stainshift.read_results(STORED / "study-2" / study)
        for path in (STORED / "study-2" / study / "results").glob("*.csv"):
            assert results[path.stem].shape == pd.read_csv(path).shape
            filled |= {path.stem} if len(results[path.stem]) else set()
    assert len(filled) == 15


@pytest.mark.parametrize("study", ["folds", "tasks"])
def test_its_results_are_known_as_stainshifts_unless_they_are_edited(study, stored):
    lab = Lab(stored / study)
    command("check", lab.file, "--json")
    figure = next(lab.folder.glob("results/figures/*.png"))
    figure.write_text("mine")
    assert f"{figure.name} was not written" in command("check", lab.file, "--json", status=2).stdout


@pytest.mark.study
def test_the_study_in_folds_trains_nothing_and_gives_its_scores_again(stored):
    frozen = {"name": "dino", "encoder": "encoder", "stains": ["PAS"], "base": "pretrained"}
    lab = Lab(stored / "folds").amend(segmenters=[frozen])  # The upgrade step of the changelog.
    models, before = lab.store(), stainshift.read_results(lab.file)["scores"]
    slides = {path: sha256(path) for path in lab.folder.glob("results/[os]*/phantom-test1-IHC-*")}
    assert not run_in_process(lab).run().trained
    after = stainshift.read_results(lab.file)["scores"]
    counts = ["tp", "fp", "fn", "tn"]
    pd.testing.assert_frame_equal(after.drop(columns=counts), before.drop(columns=counts))
    pd.testing.assert_frame_equal(after[counts], before[counts], check_exact=False, atol=400)
    assert lab.store() == models
    assert len(slides) == 2 and all(sha256(path) == content for path, content in slides.items())
    assert (
        "Deleted 2 models"
        in command(
            "prune",
            lab.amend(unet={"stains": ["PAS"], "steps_per_epoch": 60, "learning_rate": 0.01}).file,
            "--yes",
        ).stdout
    )


def segment(stored, status=0):
    (model,) = stored.glob("folds/models/unet-PAS-fold1-*")
    folder = stored / "archive"
    return command(
        "segment", model, folder / "slides", "--mpp", 3, "-o", folder / "found", status=status
    ).output


def test_an_archives_outlines_are_made_again_but_a_correction_is_kept(stored):
    found = stored / "archive/found"
    before, corrected = read_csv(found / "slides.csv"), correct(found / "a.geojson")
    text = segment(stored)
    assert "2019/b written" in text and "a kept as you edited it" in text
    after = read_csv(found / "slides.csv")
    assert (found / "a.geojson").read_bytes() == corrected
    assert after["objects"].tolist()[2:] == [1, 0]
    assert after["object_area_um2"][:2].tolist() == pytest.approx(
        before["object_area_um2"][:2].tolist(), rel=0.05
    )
    assert "2019/b done already" in segment(stored)


def test_another_slide_of_the_same_name_takes_neither_the_place_nor_the_correction_of_one(stored):
    slides, found = stored / "archive/slides", stored / "archive/found"
    kept = {found / "a.geojson": correct(found / "a.geojson")}
    kept[found / "2019/b.geojson"] = (found / "2019/b.geojson").read_bytes()
    for name in ("a.jpg", "2019/b.jpg"):
        shutil.copy(stored / "folds/slides/phantom-train1-PAS.jpg", slides / name)
    assert "outputs of 0 of 2 images" in segment(stored, status=1)
    assert all(path.read_bytes() == content for path, content in kept.items())


def moved_corner(feature):
    feature["geometry"]["coordinates"][0][1][0] += 2


def named(feature):
    feature["properties"]["name"] = "sclerosed"


@pytest.mark.parametrize("edit", [moved_corner, named])
def test_a_correction_by_a_script_is_kept_too(edit, stored):
    path = stored / "archive/found/a.geojson"
    content = json.loads(path.read_text())
    edit(content["features"][0])
    path.write_text(json.dumps(content))
    assert "a kept" in segment(stored)
    assert json.loads(path.read_text()) == content


def test_an_archives_translations_are_known_as_stainshifts(stored, monkeypatch):
    monkeypatch.chdir(stored / "archive")
    (model,) = stored.glob("tasks/models/reinhard-*")
    translate = "translate", model, "slides/a.jpg", "--to", "PAS", "--mpp", 3, "-o", "translated"
    assert stainshift.open_slide(Path("translated/a.tif")).read().shape == (192, 192, 3)
    assert "a written" in command(*translate).output
