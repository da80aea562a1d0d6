"""Whole studies that judge others' translations with others' segmenters."""

import re
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import stainshift
from encoders import write_encoder
from exported import dark_is_object, export, pointwise
from lab import CPU, ROOT, command, counts_in_process, run_in_process
from stainshift.networks.precision import OVERRIDE
from stainshift.plan.jobs import ScoreJob
from stainshift.scoring.mds1 import count_errors
from stainshift.segmentation.interface import load_segmenter
from stainshift.slides.slide import Slide
from stainshift.steps.support.inputs import Stored
from stainshift.translation.interface import load_translator

pytestmark = pytest.mark.study
HELD_OUT = "phantom-test1-IHC", "phantom-val1-IHC"


def test_our_own_networks_count_alike_when_exported_or_borrowed(lab, monkeypatch):
    monkeypatch.setenv(OVERRIDE, "float32")
    monkeypatch.chdir(lab.folder)
    unet = {"stains": ["PAS"], "epochs": 1, "steps_per_epoch": 150, "learning_rate": 0.01}
    counts_in_process(lab.write(methods=["cyclegan-instance"], unet=unet, pixelcnn={"stains": []}))
    export(load_segmenter(lab.model("unet-PAS-seed1"), CPU), "unet.onnx", 96)
    (generator,) = load_translator(lab.model("cyclegan-instance-PAS-IHC-seed1"), 0, CPU).apply.args
    export(generator, "g.onnx", 32)
    exported = {"name": "exported", "file": "g.onnx", "to": "PAS", "patch_px": 32, "mean": 0.5, "std": 0.5}
    segmenters = [
        {"name": "onnx", "file": "unet.onnx", "stain": "PAS", "patch_px": 96, "scored_px": 64},
        {"name": "lent", "model": str(lab.model("unet-PAS-seed1"))},
    ]
    counts = counts_in_process(lab.amend(methods=["cyclegan-instance", exported], segmenters=segmenters))
    assert len(counts) == 9 and counts["untranslated", "plain"].min() > 20
    assert (counts["untranslated", "plain"] != counts["cyclegan-instance", "plain"]).any()
    for (method, _), found in counts.items():
        native = counts[method.replace("exported", "cyclegan-instance"), "plain"]
        np.testing.assert_allclose(found, native, rtol=1e-3, atol=1)


def test_written_translations_score_as_the_whole_slide_translation(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    counts_in_process(lab.write(methods=["cyclegan-instance"]))
    model = lab.model("cyclegan-instance-PAS-IHC-seed1")
    for sample in HELD_OUT:
        command("translate", model, f"slides/{sample}.tif", "--to", "PAS", "-o", f"made/PAS/{sample}.tif")
    pointwise(lab.folder / "dark.onnx", [[-40, 0, 0]], [20])
    segmenter = {"name": "dark", "file": "dark.onnx", "stain": "PAS", "patch_px": 64}
    lab.write(methods=[{"name": "mine", "images": "made"}], segmenters=[segmenter])
    counts, plan = counts_in_process(lab)["mine", "dark"], lab.plan()
    stored = Stored(
        plan, next(job for job in plan.all_of(ScoreJob) if job.translation.method == "mine").inputs
    )
    order = sorted(HELD_OUT, key=lambda name: plan.samples[name].content(labelled=True))
    for name, found in zip(order, counts, strict=True):
        whole = stainshift.load_model(model).translate(stainshift.open_slide(f"slides/{name}.tif"), to="PAS")
        view, sample = Slide(whole, 3).at(3), plan.samples[name]
        view.scale, _ = 2, view.whole  # Outlines are in the pixels of the original.
        segmenters = [load_segmenter(lab.model("dark-PAS"), CPU)]
        wanted = count_errors(view, stored.tissue(sample), stored.annotation(sample), segmenters, None)
        assert found.tolist() == wanted.pixels[0, 0].tolist() and found[:2].sum()


def test_a_study_without_training_annotations_gives_the_whole_report(lab):
    lab.rows = [row | {"annotation": ""} if row["split"] == "train" else row for row in lab.rows]
    for method in ("copies", "flipped"):
        (lab.folder / method / "PAS").mkdir(parents=True)
        for sample in HELD_OUT:
            shutil.copy(lab.folder / f"slides/{sample}.tif", lab.folder / method / "PAS")
    with Image.open(lab.folder / "flipped/PAS/phantom-val1-IHC.tif") as image:
        flipped = Image.fromarray(np.asarray(image)[::-1])
    flipped.save(lab.folder / "flipped/PAS/phantom-val1-IHC.tif")
    dark_is_object(lab.folder / "dark.onnx")
    pointwise(lab.folder / "g.onnx", 0.8 * np.eye(3), [0.1] * 3)
    segmenter = {"name": "<dark>", "file": "dark.onnx", "stain": "PAS", "patch_px": 64}
    lab.write(
        methods=[
            *({"name": name, "images": name} for name in ("copies", "flipped")),
            {"name": "exported", "file": "g.onnx", "from": "IHC", "to": "PAS", "patch_px": 32},
        ],
        segmenters=[segmenter, segmenter | {"name": "wrong range", "std": 0.004}],
        pixelcnn={"stains": ["PAS"]},
    )
    run_in_process(lab).run()

    results, methods = stainshift.read_results(lab.file), {"untranslated", "copies", "flipped", "exported"}
    for name in ("scores", "likelihoods", "label_free", "tables/differences", "tables/own_segmenters"):
        assert set(results[name]["method"]) == methods, name
    assert set(results["scores"]["model_recipe"]) == {"<dark>", "wrong range"}
    flags = results["checks"].set_index("method")["flags"].dropna()
    assert flags.to_dict() == {"flipped": "has images unlike their originals"}
    assert results["tables/own_segmenters"].query("method == 'copies'")["gain"].tolist() == [0, 0]
    assert results["tables/own_stain"]["finding"][1].startswith("Near or below chance")
    page = (lab.folder / "results/report.html").read_text()
    assert page.index('id="table-own_stain"') < page.index('id="scores"') and "<dark>" not in page
    assert 'id="slider"' in page and "flipped/PAS/phantom-val1-IHC.tif does not resemble" in page
    assert not lab.dry_run().jobs


def test_another_studys_pretrained_segmenter_judges_translations(lab, tmp_path, monkeypatch):
    other = lab.copy(tmp_path / "other")
    write_encoder(other.folder / "tiny")
    monkeypatch.chdir(other.folder)
    nothing_else = {"unet": {"stains": []}, "pixelcnn": {"stains": []}}
    counts_in_process(
        other.write(methods=[], segmenters=[{"name": "dino", "encoder": "tiny"}], **nothing_else)
    )
    lent = {"name": "lent", "model": str(other.model("pretrained-dino-PAS-seed1"))}
    monkeypatch.chdir(lab.folder)
    counts = counts_in_process(lab.write(methods=["greyscale"], segmenters=[lent], **nothing_else))
    real, grey = counts["untranslated", "lent"], counts["greyscale", "lent"]
    assert (
        real.sum() == grey.sum() > 0 and lab.model("lent-borrowed").joinpath("encoder/config.json").is_file()
    )


def test_the_manuals_exports_give_their_networks_outputs(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/extending.md").read_text())
    for name, block in zip(("plain", "monai"), blocks, strict=True):
        exec(block, found := {})
        segmenter = {"name": f"by {name}", "file": f"{name}.onnx", "stain": "PAS", "patch_px": 96}
        counts_in_process(lab.write(methods=[], segmenters=[segmenter], unet={"stains": []}))
        rgb = torch.rand(2, 3, 96, 96)
        logits = load_segmenter(lab.model(f"by-{name}-PAS"), CPU)(rgb)
        torch.testing.assert_close(logits, found["network"](rgb).detach(), rtol=1e-3, atol=1e-4)
