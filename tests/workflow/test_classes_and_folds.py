"""Whole studies with two classes, and with folds."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

import stainshift
from browser import broken_links, cut_off, opened
from encoders import write_encoder
from lab import Lab, command, run_in_process

pytestmark = pytest.mark.study
CLASSES = {"Glomerulus": ["Glomerulus"], "<Tubule>": ["Tubule"]}


def without_glomeruli(image, outlines):
    """A translation that paints each glomerulus as an empty lumen."""
    pixels = stainshift.open_slide(image).read()

    painted = Image.fromarray(pixels)
    for feature in json.loads(outlines.read_text())["features"]:
        if feature["properties"]["classification"]["name"] == "Glomerulus":
            ImageDraw.Draw(painted).polygon(
                [*map(tuple, feature["geometry"]["coordinates"][0])], fill=(244,) * 3
            )
    return painted


def test_both_classes_are_learnt_and_a_translator_that_erases_one_loses_only_that(tmp_path, monkeypatch):
    lab = Lab(tmp_path)
    monkeypatch.chdir(tmp_path)
    phantom = {"stains": 2, "train": 3, "test": 3, "size_px": 576, "tubules": True}
    lab.write(phantom=phantom, classes=CLASSES).plan()
    lab.rows = [
        row | {"stain": "PAS" if row["split"] != "test" else "Copy"}
        for row in lab.rows
        if row["stain"] == "PAS"
    ]
    (tmp_path / "erased/PAS").mkdir(parents=True)
    for row in lab.rows[-3:]:
        without_glomeruli(tmp_path / row["image"], tmp_path / row["annotation"]).save(
            f"erased/PAS/{row['image']}"
        )
    lab.write(
        preset="cpu",
        classes=CLASSES,
        methods=[{"name": "eraser", "images": "erased"}],
        unet={"seeds": 1, "patch_px": 64, "levels": 4, "epochs": 5, "steps_per_epoch": 100},
        pixelcnn={"stains": []},
        adaptation={"recipes": []},
        evaluation={"patch_px": 64, "patches": 8},
        report={"formats": ["png"]},
    )
    run_in_process(lab)
    lab.run()
    results = stainshift.read_results(lab.file)
    f1 = results["tables/by_class"].query("split == 'test'").set_index(["method", "class"])["f1"]
    print(results["tables/by_class"].to_string())
    assert f1["untranslated"].min() >= 0.85
    assert (
        f1["eraser", "Glomerulus"] < 0.4 and f1["eraser", "<Tubule>"] > f1["untranslated", "<Tubule>"] - 0.05
    )
    assert results["tables/answer"]["untranslated"].item() == pytest.approx(
        f1["untranslated"][:2].mean(), abs=1e-5
    )
    assert list(results["scores"])[-2:] == ["class", "fold"]
    assert "<Tubule>" not in (tmp_path / "results/report.html").read_text()

    command("segment", lab.model("unet-PAS-seed1"), lab.rows[-1]["image"], "-o", "found.geojson")
    classes = {
        str(own["properties"]["classification"])
        for own in json.loads((tmp_path / "found.geojson").read_text())["features"]
    }
    assert len(classes) == 2 and all("color" in own for own in classes)


def test_folds_and_classes_go_through_the_whole_report_and_an_archive_is_segmented(tmp_path, monkeypatch):
    lab = Lab(tmp_path)
    monkeypatch.chdir(tmp_path)
    write_encoder(tmp_path / "tiny")
    lab.write(
        phantom={"stains": 2, "train": 4, "test": 1, "size_px": 384, "tubules": True},
        classes=CLASSES,
        folds=2,
        methods=["cyclegan-residual", "greyscale"],
        segmenters=[{"name": "dino", "encoder": "tiny"}],
        pixelcnn={"stains": ["PAS"]},
        adaptation={"recipes": ["both"]},
        tasks=["mds1", "segmentation"],
        whole_slides={"samples": ["phantom-test1-IHC"], "segment": "unet", "through": "greyscale"},
        report={"formats": ["png"], "dpi": 100},
    )
    run_in_process(lab)
    next(tmp_path.glob("results/outlines/*.geojson")).unlink()
    assert lab.run().jobs["segment_slide"] == 1

    results = stainshift.read_results(lab.file)
    tested = results["scores"].query(
        "split == 'test' and method == 'cyclegan-residual' and model_recipe == 'plain'"
    )
    assert tested.groupby(["patient", "image_stain", "class"]).size().tolist() == [1] * 24
    assert set(tested["fold"]) == set(results["checks"]["fold"]) == {1, 2}
    assert results["tables/answer"]["patients"].item() == 6
    sums = tested.query("image_stain == 'IHC'").groupby("class")[["tp", "fp", "fn"]].sum()
    differences = results["tables/differences"].query(
        "direction == 'IHC → PAS' and method == 'cyclegan-residual'"
    )
    assert differences["f1"].item() == pytest.approx(
        np.mean(2 * sums["tp"] / (sums["tp"] + sums.sum(axis=1))), abs=1e-5
    )
    assert set(results["label_free"]["class"].dropna()) == set(CLASSES)
    assert {"tables/answer_class2_Tubule", "tables/segmentation_class1_Glomerulus"} <= results.keys()
    assert (tmp_path / "results/outlines/slides.csv").read_text().count("\nphantom-test1-IHC,") == 2
    assert not lab.dry_run().jobs
    with opened(tmp_path / "results/report.html") as page:
        assert "Glomerulus and <Tubule>" in page.inner_text("header")
        assert "2-fold cross-validation" in page.inner_text("#methods-text")
        assert cut_off(page) + broken_links(page, tmp_path / "results/report.html") == []
