"""The segmenters on a pretrained encoder: fetching, keys, training, and its windows on a slide."""

import json
import shutil

import huggingface_hub
import numpy as np
import pytest
import shapely
import torch

from encoders import write_encoder
from lab import CPU, ONE_UNET, STORED, command, make
from pictures import tissue, write_tiff
from stainshift.core.errors import Paused
from stainshift.launch.check import check
from stainshift.launch.freezing import describe_launch
from stainshift.networks.encoder import load_encoder
from stainshift.networks.precision import OVERRIDE
from stainshift.plan.jobs import ScoreJob, WindowsJob
from stainshift.scoring.mds1 import count_errors
from stainshift.segmentation.interface import Segmenter, load_segmenter
from stainshift.slides.annotations.annotation import Annotation
from stainshift.slides.slide import Slide
from stainshift.slides.tissue.mask import Tissue
from stainshift.steps.support.context import Context
from stainshift.store.encoders import encoder_folder
from stainshift.store.models import StoredModel
from stainshift.training.loop import Trainer

NAME = "pretrained-dino-PAS-seed1"


def with_segmenter(lab, **keys):
    return lab.write(
        **ONE_UNET | {"targets": ["IHC"], "unet": {"stains": []}},
        segmenters=[{"name": "dino", "encoder": "tiny"} | keys],
    )


@pytest.fixture
def study(lab, monkeypatch):
    write_encoder(lab.folder / "tiny")
    monkeypatch.chdir(lab.folder)
    return with_segmenter(lab)


def trained(lab):
    context = Context(describe_launch(check(lab.file)), "local", 0)
    make(context, lab.model(NAME).name)
    return StoredModel(lab.model(NAME))


def test_each_labelled_stain_gets_one_that_is_scored_on_every_stain(study):
    plan = study.plan()
    assert [model.name for model in plan.models] == [NAME, "pretrained-dino-IHC-seed1"]
    scored = {
        (job.recipe, job.translation.image_stain, job.translation.model_stain)
        for job in plan.all_of(ScoreJob)
    }
    assert scored == {("dino", images, labels) for images in ("PAS", "IHC") for labels in ("PAS", "IHC")}
    assert {plan.samples[name].split for job in plan.all_of(WindowsJob) for name in job.samples} == {"train"}
    assert list(with_segmenter(study, stains=["PAS"]).model_keys()) == [NAME]
    assert "no annotated objects of 'CD3'" in with_segmenter(study, stains=["CD3"]).problems()


def test_its_resolution_follows_the_objects_and_not_the_study(study):
    plan = study.plan()
    (sample,) = (plan.samples[name] for name in plan.all_of(WindowsJob)[0].samples)
    diameter_um = 2 * (sample.annotated_px / sample.objects / np.pi) ** 0.5 * sample.mpp
    assert diameter_um / plan.models[0].mpp == pytest.approx(7 * 4, rel=0.05)
    assert study.amend(mpp=1.5).plan().models[0].mpp == plan.models[0].mpp
    assert with_segmenter(study, mpp=7).plan().models[0].mpp == 7
    for base, finest in {"pretrained": sample.mpp, "tuned": sample.mpp / 1.5}.items():
        assert with_segmenter(study, base=base, object_tokens=1000).plan().models[0].mpp == pytest.approx(
            finest, rel=0.05
        )


def test_its_key_holds_the_encoders_content_and_not_its_name(study):
    keys = study.model_keys()
    shutil.copytree(study.folder / "tiny", study.folder / "moved")
    assert with_segmenter(study, encoder="moved").model_keys() == keys
    write_encoder(study.folder / "moved", seed=1)
    assert not set(study.model_keys().values()) & set(keys.values())


def test_a_name_is_fetched_once_and_without_a_network_the_error_says_what_to_do(study, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline)
    assert not study.write().problems()
    assert (
        "`hf download lab/tiny --local-dir encoder`" in with_segmenter(study, encoder="lab/tiny").problems()
    )
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: study.folder / "tiny")
    keys = study.model_keys()
    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline)
    shutil.rmtree(study.folder / "tiny")
    assert study.model_keys() == keys
    assert trained(study).finished


@pytest.mark.parametrize(
    ("segmenters", "message"),
    [
        (["dino"], "a segmenter is written as"),
        ([{"name": "plain"}], "cannot be named 'plain'"),
        ([{"name": "a", "encoder": "tiny"}] * 2, "two segmenters are named 'a'"),
        ([{"name": "a", "encodr": "tiny"}], "Did you mean 'encoder'?"),
    ],
)
def test_a_faulty_entry_is_named(segmenters, message, lab):
    assert message in lab.write(segmenters=segmenters).problems()


def test_pickled_weights_and_an_encoders_own_code_are_never_run(study):
    folder = study.folder / "tiny"
    config = json.loads((folder / "config.json").read_text())
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config | own))
    (folder / "own.py").write_text("open('ran', 'w')")
    assert "cannot build the encoder" in study.problems()
    assert not list(study.folder.rglob("ran"))
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    assert "no .safetensors file" in study.problems()


def encoder_of(study):
    facts = study.plan().models[0].settings.frozen_encoder
    return load_encoder(encoder_folder(facts), facts, CPU)


@pytest.mark.parametrize("kind", ["dinov2", "registers", "vit", "clip"])
def test_each_kind_of_transformer_gives_features_at_the_places_of_their_pixels(kind, study):
    write_encoder(study.folder / "tiny", kind)
    plain = torch.full((1, 3, 24, 32), 0.5)
    marked = plain.clone()
    marked[..., 8:12, 20:24] = torch.rand(3, 4, 4)
    before, after = encoder_of(study)(torch.cat([plain, marked])).float()
    assert before.shape == (32, 6, 8)
    assert divmod(int((after - before).norm(dim=0).argmax()), 8) == (2, 5)


@pytest.mark.parametrize(
    "keys",
    [
        {"base": "pretrained", "steps_per_epoch": 900},
        {"steps_per_epoch": 250, "patch_tokens": 12, "batch_size": 4, "object_tokens": 5},
    ],
)
def test_it_learns_the_glomeruli_and_its_folder_is_whole_by_itself(keys, study, tmp_path):
    shared = {
        "windows": 24,
        "width": 16,
        "epochs": 1,
        "window_tokens": 16,
        "learning_rate": 0.005,
        "dropout": 0,
    }
    stored = trained(with_segmenter(study, **shared, **keys))
    elsewhere = shutil.copytree(stored.folder, tmp_path / "sent")
    shutil.rmtree(study.folder / ".stainshift")
    image, output = study.folder / "slides/phantom-train1-PAS.tif", tmp_path / "found.geojson"
    command("segment", elsewhere, image, "-o", output, "--min-area", 0)
    found, truth = (
        shapely.union_all(shapely.from_geojson(path.read_text()))
        for path in (output, image.with_suffix(".geojson"))
    )
    chance = 2 * truth.area / (truth.area + 384**2)
    assert 2 * (found & truth).area / (found.area + truth.area) > chance + 0.3

    assert (
        "Leave out --through"
        in command("segment", elsewhere, image, "-o", output, "--through", elsewhere, status=2).stderr
    )
    (elsewhere / "encoder/model.safetensors").write_bytes(b"")
    assert "missing or damaged" in command("segment", elsewhere, image, "-o", output, status=2).stderr
    stored.delete()
    assert not stored.folder.exists()


@pytest.mark.parametrize("base", ["pretrained", "tuned"])
def test_a_resumed_training_equals_an_unbroken_one(base, study, monkeypatch):
    stored = trained(with_segmenter(study, base=base))
    unbroken, take_step = stored.weights.read_bytes(), Trainer._step
    stored.delete()
    shutil.rmtree(study.folder / "work/train")

    def step(trainer):
        if trainer.record.step == 4 and not trainer.first_step:
            raise Paused
        take_step(trainer)

    monkeypatch.setattr(Trainer, "_step", step)
    study.cluster(checkpoint_seconds=0)
    with pytest.raises(Paused):
        trained(study)
    assert stored.checkpoint_steps()[0] == 4
    assert trained(study).weights.read_bytes() == unbroken


class RedAtItsOwnResolution(Segmenter):
    window_px, scored_px, token_px, mpp, device = 48, 32, 4, 2, CPU

    def forward(self, rgb):
        assert max(rgb.shape[-2:]) <= self.window_px and not (rgb.shape[-1] % 4 or rgb.shape[-2] % 4)
        return torch.stack([torch.full_like(rgb[:, 0], 0.5), rgb[:, 0]], dim=1)


@pytest.mark.parametrize(("height", "width"), [(300, 410), (70, 300), (61, 75)])
@pytest.mark.parametrize("study_mpp", [1, 2, 3])
def test_logits_of_another_resolution_land_on_the_studys_pixels(height, width, study_mpp, tmp_path):
    boxes = [
        shapely.box(6, 12, 30, 36),
        shapely.box(width // 6 * 6 - 30, height // 6 * 6 - 18, width, height),
    ]
    rgb = np.zeros((height, width, 3), np.uint8)
    for left, top, right, bottom in (map(int, box.bounds) for box in boxes):
        rgb[top:bottom, left:right, 0] = 255
    view = Slide(write_tiff(tmp_path / "a.tif", [rgb]), 1).at(study_mpp)
    errors = count_errors(view, Tissue.everywhere(view), Annotation(boxes), [RedAtItsOwnResolution()], None)
    errors = errors._replace(pixels=errors.pixels[0], objects=errors.objects[0])
    (tp, fp, fn, tn), (objects,) = errors.pixels[0], errors.objects
    assert tp + fp + fn + tn == view.width * view.height
    assert (fp + fn <= 8, list(objects)) == (True, [2, 0, 0])


@pytest.mark.parametrize("folder", [STORED / "pretrained-1", STORED / "tuned-1"])
def test_a_stored_one_of_format_1_gives_its_outputs(folder, monkeypatch):
    monkeypatch.setenv(OVERRIDE, "float32")
    logits = load_segmenter(folder, CPU)(torch.tensor(tissue(32, 24)).permute(2, 0, 1)[None] / 255)
    assert logits[0, :, ::8, ::8].flatten().tolist() == pytest.approx(
        json.loads((folder / "outputs.json").read_text()), abs=5e-3
    )


@pytest.mark.study
@pytest.mark.hub
def test_the_real_encoder_segments_a_stain_whose_labels_it_has_not_seen(study):
    with_segmenter(
        study,
        encoder="facebook/dinov2-small",
        stains=["PAS"],
        windows=12,
        window_tokens=16,
        patch_tokens=10,
        width=16,
        epochs=1,
        steps_per_epoch=80,
        learning_rate=0.003,
    )
    context = Context(describe_launch(check(study.file)), "local", 0)
    (job,) = (job for job in context.plan.all_of(ScoreJob) if job.translation.image_stain == "IHC")
    make(context, job.name)
    tp, fp, fn, _ = np.loadtxt(job.output, delimiter=",", skiprows=1)[:, 2:6].sum(axis=0)
    assert 2 * tp / (2 * tp + fp + fn) > 0.75
