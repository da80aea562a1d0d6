"""Translators and segmenters in the ONNX format."""

import numpy as np
import pytest
import torch

import stainshift
from exported import dark_is_object, pointwise
from lab import command, counts_in_process
from stainshift.translation.blended import FixedWindows
from stainshift.translation.interface import Place

SEGMENTER = {"name": "dark", "file": "dark.onnx", "stain": "PAS", "patch_px": 64}
TRANSLATOR = {"name": "mine", "file": "g.onnx", "from": "IHC", "to": "PAS", "patch_px": 32}


@pytest.fixture
def own(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    dark_is_object(lab.folder / "dark.onnx", external=True)
    pointwise(lab.folder / "g.onnx", np.eye(3), [0, 0, 0])
    return lab.write(
        methods=[TRANSLATOR], segmenters=[SEGMENTER], unet={"stains": []}, pixelcnn={"stains": []}
    )


def test_scaling_order_and_classes_are_applied_as_stated(own):
    pointwise(own.folder / "bgr.onnx", [[0, 0, 0], [0, 0, 0], [0, 0, -10]], [0, -99, 10])
    other = {"name": "bgr", "file": "bgr.onnx", "mean": [0.5, 9, 9], "std": 0.25, "channel_order": "bgr"}
    scaled = TRANSLATOR | {"mean": 0.5, "std": [0.5, 0.4, 0.3], "channel_order": "bgr"}
    counts = counts_in_process(
        own.amend(methods=[scaled], segmenters=[SEGMENTER, SEGMENTER | other | {"object_channels": [2]}])
    )
    assert len(counts) == 4 and counts["untranslated", "dark"].all()
    for found in counts.values():
        np.testing.assert_array_equal(found, counts["untranslated", "dark"])


@pytest.mark.parametrize("mpp", [2, 4])
def test_networks_of_another_resolution_are_scored_on_the_studys_pixels(own, mpp):
    other = SEGMENTER | {"name": "other", "mpp": mpp, "scored_px": 40}
    counts = counts_in_process(own.amend(methods=[TRANSLATOR | {"mpp": mpp}], segmenters=[SEGMENTER, other]))
    for found in counts.values():
        np.testing.assert_array_equal(found.sum(axis=1), counts["untranslated", "dark"].sum(axis=1))
        np.testing.assert_allclose(found, counts["untranslated", "dark"], rtol=0.15, atol=150)


def test_check_tries_each_on_a_patch(own):
    text = command("check", own.file).output
    assert "On one patch of phantom-train1-PAS, dark.onnx marks" in text and "with an F1 of" in text
    assert "g.onnx changes the colours by 0 of 255 levels" in text


@pytest.mark.parametrize(
    ("fault", "keys", "message"),
    [
        (lambda path: path.unlink(), {}, "dark.onnx is missing"),
        (lambda path: path.with_suffix(".data").unlink(), {}, "dark.data is missing"),
        (lambda path: path.write_text("<html>"), {}, "is not an ONNX file"),
        (lambda path: dark_is_object(path, side=32), {}, "of shape (1, 3, 32, 32), and would be given"),
        (lambda path: dark_is_object(path, then="Flatten"), {}, "gives an output of shape (1, 4096)"),
        (lambda path: pointwise(path, np.eye(3), [0] * 3), {}, "has 3 classes. Which are the objects?"),
        (print, {"scored_px": 66}, "scored_px cannot be 66"),
        (print, {"stain": "pas2"}, "the sheet has no stain 'pas2'"),
        (print, {"mpp": 0.5}, "Lower the study's mpp"),
        (print, {"facts": {}}, "unknown key 'facts'"),
    ],
)
def test_a_faulty_segmenter_gives_one_line(own, fault, keys, message):
    fault(own.folder / "dark.onnx")
    problems = own.amend(segmenters=[SEGMENTER | keys]).problems()
    assert message in problems and "\n" not in problems


@pytest.mark.parametrize(
    ("weights", "stride", "message"),
    [(np.eye(3), 2, "output of shape (1, 3, 16, 16)"), (255 * np.eye(3), 1, "not scaled")],
)
def test_a_faulty_translator_gives_one_line(own, weights, stride, message):
    pointwise(own.folder / "g.onnx", weights, [0, 0, 0], stride=stride)
    assert message in own.problems() and "\n" not in own.problems()


def test_new_external_weights_rerun_just_what_used_them(own):
    own.amend(unet={"stains": ["PAS"]})
    before, graph = own.plan(), (own.folder / "dark.onnx").read_bytes()
    pointwise(own.folder / "dark.onnx", [[-40, 0, 0]], [20], external=True)
    assert (own.folder / "dark.onnx").read_bytes() == graph
    after = own.plan()
    changed = [after.jobs[name] for name in after.jobs.keys() - before.jobs.keys()]
    assert {getattr(job, "recipe", None) or job.method for job in changed} == {"dark"}


def test_the_stored_copies_segment_and_translate_without_the_files(own):
    counts_in_process(own)
    models = {name: stainshift.load_model(own.model(name)) for name in ("dark-PAS", "mine-PAS")}
    for name in ("dark.onnx", "dark.data", "g.onnx"):
        (own.folder / name).unlink()
    pixels = stainshift.open_slide("slides/phantom-test1-IHC.tif", 3).read(0, 0, 150, 100)
    np.testing.assert_array_equal(models["mine-PAS"].translate(pixels, to="PAS"), pixels)
    np.testing.assert_array_equal(
        models["dark-PAS"].segment(pixels, models["mine-PAS"]), pixels[..., 0] < 191.25
    )


def test_blended_windows_do_not_depend_on_the_block():
    translator = FixedWindows(16, lambda rgb: rgb - rgb.mean(dim=(1, 2, 3), keepdim=True) + 0.5).seamless(64)
    image = torch.randint(256, (1, 3, 80, 80), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    first, second = (translator.translate(image[..., :64, x : x + 64], [Place(x, 0)]) for x in (0, 11))
    assert torch.equal(first[..., 27:48], second[..., 16:37])
