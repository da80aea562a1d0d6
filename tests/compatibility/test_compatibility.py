"""An upgrade must retrain nothing by accident, keep no model that it would train differently, and lose none.

Run as a script, with `tests/support` on PYTHONPATH, it prints today's values in the form of `pinned.json`.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
import torch

from lab import CPU, STORED
from normalisers import CLASSICAL, OTHER_DYES, for_image, statistics_of, two_dyes
from pictures import tissue, write_tiff
from stainshift.cohort.samples import File, Sample
from stainshift.config.patches import AnnotatedPatches, ObjectPatches, TissueSettings, UniformPatches
from stainshift.config.study_file import resolve_study
from stainshift.core.errors import Problem
from stainshift.networks.precision import OVERRIDE
from stainshift.plan.planner import make_plan
from stainshift.scoring.likelihood import load_pixelcnn
from stainshift.segmentation.interface import load_segmenter
from stainshift.slides.annotations.annotation import Annotation
from stainshift.slides.patches import cut, tissue_colours
from stainshift.slides.slide import Slide
from stainshift.slides.tissue.mask import find_tissue, overview
from stainshift.steps.cut_patches import windows_of
from stainshift.steps.support.inputs import Opened
from stainshift.store.models import StoredModel
from stainshift.training.classification import classifier
from stainshift.training.session import train
from stainshift.training.weights import load_weights, newest_checkpoint
from stainshift.translation.interface import load_translator
from trainings import SETTINGS, session_for


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setenv(OVERRIDE, "float32")


@pytest.fixture(scope="module")
def pinned():
    return json.loads((STORED / "pinned.json").read_text())


def sample(stain, split):
    image, outlines = (File(path="", fingerprint=f"{stain} {split} {kind}") for kind in ("image", "outlines"))
    facts = {
        "width": 9000,
        "height": 8000,
        "mpp": 0.25,
        "mean_rgb": (0, 0, 0),
        "tissue_fraction": 0.5,
        "objects": 9,
    }
    names = {"sample": stain + split, "patient": split, "stain": stain, "split": split, "label": stain}
    return Sample(**facts, **names, roles={"Glomerulus": "foreground"}, image=image, annotation=outlines)


def keys():
    written = {"samples": "s", "source": "A", "mpp": "0.5", "preset": "paper", "tissue": {"rule": "texture"}}
    study = resolve_study(written, "study")
    second = resolve_study(
        written
        | {
            "classification": {"patch_px": 224},
            "tasks": ["segmentation", "classification"],
            "methods": ["restainnet", "staingan", "stst", *CLASSICAL],
        },
        "study",
    )
    samples = [sample(stain, split) for stain in "AB" for split in ("train", "val", "test")]
    return {m.name: m.key for s in (study, second) for m in make_plan(s, samples, {}).models if m.seed == 1}


def first_losses(kind, folder):
    session = session_for(kind, folder, epochs=1)
    train(session)
    history = pd.read_csv(session.stored.history).query("step <= 3")
    return {quantity: rows["value"].round(6).tolist() for quantity, rows in history.groupby("quantity")}


def patches(folder):
    """The place, colour and labelled share of each patch."""
    pixels = tissue(600, 800)
    pixels[:, :250] = 240
    slide = Slide(write_tiff(folder / "a.tif", [pixels, pixels[::2, ::2]]))
    view, mask = slide.at(2.5), find_tissue(overview(slide), TissueSettings(rule="texture"))
    found = []
    for request, annotation in (
        (UniformPatches(patch_px=16, count=3), None),
        (ObjectPatches(patch_px=48, tissue_per_object=3), Annotation([shapely.Point(700, 30).buffer(28)])),
        (AnnotatedPatches(patch_px=48, annotated=3), Annotation([shapely.Point(700, 30).buffer(28)])),
    ):
        for window in windows_of(Opened(sample("A", "train"), view, mask, annotation), request, 3):
            patch = cut(view, window, annotation)
            found.append(
                [window.x, window.y, *patch.mean(axis=(0, 1)).round(2).tolist(), patch[..., 0].std().round(2)]
            )
    colours = tissue_colours(slide.at(1), mask, np.random.default_rng(0))
    return [*found, [len(colours), *colours.mean(axis=0).round(2).tolist()]]


@torch.no_grad()
def outputs(kind, folder):
    images = torch.tensor(tissue(16, 16)).permute(2, 0, 1)[None]
    if kind in ("unet", "segmentation"):
        result = load_segmenter(folder, CPU)(images / 255)
    elif kind == "classification":
        stored = StoredModel(folder)
        network = load_weights(classifier(stored.card().model.settings), stored.weights, CPU)
        return [round(value, 4) for value in network(images / 255)[0].tolist()]
    elif kind in CLASSICAL:
        result = (
            for_image(load_translator(folder, 0, CPU), statistics_of(kind, two_dyes(OTHER_DYES)))(images)
            / 255
        )
    elif kind == "pixelcnn":
        result = load_pixelcnn(folder, CPU)(images / 127.5 - 1)
    else:
        result = load_translator(folder, 0, CPU)(images) / 255
    return [round(value, 4) for value in result[0, :2, 5, 6:9].flatten().tolist()]


def test_known_models_keep_their_keys(pinned):
    assert keys() == pinned["keys"], (
        "Users' models would retrain. Pin the new keys only if a version was raised."
    )


@pytest.mark.parametrize("kind", SETTINGS)
def test_each_recipe_keeps_its_first_losses(kind, pinned, tmp_path):
    wanted = {
        name: pytest.approx(values, rel=2e-3, abs=1e-6) for name, values in pinned["losses"][kind].items()
    }
    assert first_losses(kind, tmp_path) == wanted, (
        f"Raise {SETTINGS[kind][0].__name__}.version, then pin these."
    )


def test_extraction_keeps_its_patches(pinned, tmp_path):
    wanted = [pytest.approx(patch, abs=0.05) for patch in pinned["patches"]]
    assert patches(tmp_path) == wanted, "Make this change a new tissue rule, or name it in image_reading."


@pytest.mark.parametrize("kind", [*SETTINGS, *CLASSICAL])
def test_models_of_format_1_open_and_give_their_outputs(kind, pinned):
    assert outputs(kind, STORED / "format-1" / kind) == pytest.approx(pinned["outputs"][kind], abs=5e-3)


def test_a_checkpoint_of_format_1_is_taken_up(tmp_path):
    session = session_for("unet", tmp_path)
    shutil.copytree(STORED / "format-1" / "paused-unet", session.stored.folder)
    train(session)
    taken_up, whole = (
        pd.read_csv(path) for path in (session.stored.history, STORED / "format-1/unet/history.csv")
    )
    np.testing.assert_array_equal(taken_up["value"][:12], whole["value"][:12])
    np.testing.assert_allclose(taken_up["value"], whole["value"], rtol=1e-2)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("model.json", b'"format": 1', b'"format": 99', "has format 99.*Upgrade"),
        ("model.json", b'"kind": "cyclegan"', b'"kind": "os"', "unknown method 'os'. Install its plugin"),
        ("model.json", b'"seed"', b'"sead"', "model.json is damaged"),
        ("weights.safetensors", b"dtype", b"", "weights.safetensors is damaged"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(file, old, new, message, tmp_path):
    folder = shutil.copytree(STORED / "format-1" / "cyclegan", tmp_path / "model")
    (folder / file).write_bytes((folder / file).read_bytes().replace(old, new))
    with pytest.raises(Problem, match=message):
        load_translator(folder, 0, CPU)


def test_loading_someone_elses_files_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    stored = StoredModel(shutil.copytree(STORED / "format-1" / "cyclegan", tmp_path / "model"))
    stored.resume_folder.mkdir()
    for path in (stored.weights, stored.checkpoint(1)):
        torch.save({"format": 1, "recipe": Payload()}, path)
    assert newest_checkpoint(stored) is None
    with pytest.raises(Problem, match="damaged"):
        load_translator(stored.folder, 0, CPU)
    assert not (tmp_path / "ran").exists()


if __name__ == "__main__":
    os.environ[OVERRIDE] = "float32"
    with tempfile.TemporaryDirectory() as scratch:
        today = {
            "keys": keys(),
            "losses": {kind: first_losses(kind, Path(scratch, kind)) for kind in SETTINGS},
            "patches": patches(Path(scratch)),
            "outputs": {kind: outputs(kind, STORED / "format-1" / kind) for kind in (*SETTINGS, *CLASSICAL)},
        }
    print(json.dumps(today, indent=1))
