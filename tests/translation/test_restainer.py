"""The re-stainer, on phantom tissue and a tiny encoder with random weights."""

import json
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from encoders import write_encoder
from stainshift.commands import gather
from stainshift.config.methods.restainer import RestainerSettings
from stainshift.config.model_spec import ModelSpec
from stainshift.core.errors import Paused, Problem
from stainshift.networks.precision import OVERRIDE
from stainshift.plan.jobs import TrainJob
from stainshift.scoring import quality_checks
from stainshift.scoring.stain_classifier import StainClassifier
from stainshift.slides.synthetic.phantom import Patient, Section
from stainshift.store.encoders import encoder_folder, fetch_encoder, give_encoder
from stainshift.store.models import StoredModel
from stainshift.training.loop import Trainer
from stainshift.training.session import Session, train
from stainshift.translation.interface import Place, load_translator
from stainshift.translation.whole_slide import for_blocks

CPU = torch.device("cpu")
STORED = Path(__file__).parents[1] / "stored" / "restainer-1"


def section(stain, seed):
    rng = np.random.default_rng(seed)
    return Section(Patient.draw(rng), 256, rng).stained(stain)


def patches(stain, seed):
    rgb, corners = section(stain, seed), range(64, 192, 32)
    return np.stack([rgb[y : y + 32, x : x + 32] for y in corners for x in corners])


def session_in(folder, epochs):
    write_encoder(folder / "encoder")
    facts = fetch_encoder(folder, "encoder")
    changes = {"patches": 16, "width": 8, "batch_size": 4, "epochs": epochs, "learning_rate": 0.02}
    settings = RestainerSettings(**RestainerSettings.presets["smoke"] | changes, encoder_facts=facts)
    np.save(folder / "PAS.npy", patches("PAS", 0))
    stored = StoredModel(folder / "model")
    give_encoder(folder / encoder_folder(facts), stored.encoder_folder)
    model = ModelSpec(name="restainer", key="0" * 12, settings=settings, seed=1, stains=("PAS",), mpp=1.5)
    return Session(
        model=model,
        train=[[folder / "PAS.npy"]],
        val=[],
        stored=stored,
        device=CPU,
        processes=1,
        checkpoint_seconds=600,
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    session = session_in(tmp_path_factory.mktemp("restainer"), epochs=20)
    train(session)
    return session.stored.folder


def translated(translator, images):
    return translator(torch.tensor(images).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).numpy()


@pytest.mark.parametrize("stain", ["Jones", "Sirius Red"])
def test_one_model_gives_unseen_stains_its_colours_and_keeps_their_structure(model, stain):
    real = patches(stain, 1)
    made = translated(load_translator(model, 0, CPU, emphasis=1), real)
    classifier = StainClassifier.fitted(patches(stain, 2), patches("PAS", 2))
    assert classifier.taken_for_destination(real) < 0.2 < 0.8 < classifier.taken_for_destination(made)
    assert quality_checks.flags(quality_checks.on_tissue(real, made)) == []


@pytest.mark.parametrize("colour", [(255, 255, 255), (150, 148, 140), (0, 0, 0)])
def test_glass_of_any_brightness_stays_as_it_is(model, colour):
    glass = np.full((1, 64, 64, 3), colour, np.uint8)
    np.testing.assert_array_equal(translated(load_translator(model, 0, CPU), glass), glass)


def test_a_slide_is_the_same_wherever_its_blocks_begin(model, monkeypatch):
    monkeypatch.setenv(OVERRIDE, "float32")
    translator = for_blocks(load_translator(model, 0, CPU), 64)
    rgb = torch.tensor(section("Jones", 1)).permute(2, 0, 1)[None]
    assert translator.window_px == 192
    first, second = (translator.translate(rgb[..., 32:224, x : x + 192], [Place(x, 32)]) for x in (0, 19))
    assert (first[..., 83:128].int() - second[..., 64:109]).abs().max() <= 1


def test_a_paused_training_ends_with_the_weights_of_an_unbroken_one(tmp_path, monkeypatch):
    whole = session_in(tmp_path, epochs=2)
    broken = replace(whole, stored=StoredModel(shutil.copytree(whole.stored.folder, tmp_path / "paused")))
    train(whole)
    take = Trainer._step

    def step_and_signal(trainer):
        take(trainer)
        if trainer.record.step == 3:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Trainer, "_step", step_and_signal)
    with pytest.raises(Paused, match="step 3 of 8"):
        train(broken)
    train(broken)
    assert broken.stored.weights.read_bytes() == whole.stored.weights.read_bytes()


def test_its_key_follows_the_encoders_content_and_not_its_name_or_the_emphasis(lab):
    def keys(**section):
        plan = lab.write(methods=["restainer"], restainer=section).plan()
        return {job.model.stains: job.model.key for job in plan.all_of(TrainJob) if job.method == "restainer"}

    for name, seed in (("a", 0), ("copy", 0), ("other", 1)):
        write_encoder(lab.folder / name, seed=seed)
    first = keys(encoder="a")
    assert set(first) == {("PAS",), ("IHC",)}
    assert keys(encoder="copy", emphasis=1) == first
    assert not set(keys(encoder="other").values()) & set(first.values())


def test_a_model_without_its_encoder_is_refused(model, tmp_path):
    folder = shutil.copytree(model, tmp_path / "model", ignore=shutil.ignore_patterns("encoder"))
    with pytest.raises(Problem, match="encoder in .* is missing"):
        load_translator(folder, 0, CPU)


def test_gathering_finds_the_encoders_of_methods(tmp_path):
    methods = ["restainer", {"name": "theirs", "model": "elsewhere"}]
    targets = {"B": {"methods": [{"name": "large", "base": "restainer", "encoder": "lab/large"}]}}
    written = {"preset": "cpu", "methods": methods, "targets": targets, "restainer": {"encoder": "lab/small"}}
    (tmp_path / "study.yaml").write_text(json.dumps(written))
    assert gather._encoders_of(tmp_path / "study.yaml") == ["lab/small", "lab/large"]


def stored_outputs(folder):
    ramp = np.arange(64 * 64 * 3).reshape(1, 64, 64, 3)
    rgb = (60 + ramp * ramp % 151).astype(np.uint8)
    return translated(load_translator(folder, 0, CPU), rgb)[0, 4::16, 4::16].flatten().tolist()


def test_a_stored_one_of_format_1_gives_its_outputs(monkeypatch):
    monkeypatch.setenv(OVERRIDE, "float32")
    assert stored_outputs(STORED) == pytest.approx(json.loads((STORED / "outputs.json").read_text()), abs=1)
