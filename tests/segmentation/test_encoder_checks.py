"""`check` refuses an encoder that would not give the features that it was trained to give."""

import json
import sys
from unittest.mock import Mock

import huggingface_hub
import pytest
import safetensors.torch
import torch
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

from encoders import write_encoder
from lab import ONE_UNET


@pytest.fixture
def study(lab):
    write_encoder(lab.folder / "tiny")
    return lab.write(**ONE_UNET, unet={"stains": []}, segmenters=[{"name": "dino", "encoder": "tiny"}])


def change_weights(study, *, added=(), removed=(), prefix=""):
    file = study.folder / "tiny/model.safetensors"
    weights = {
        prefix + name: tensor
        for name, tensor in safetensors.torch.load_file(file).items()
        if name not in removed
    }
    safetensors.torch.save_file(weights | {name: torch.ones(4, 16) for name in added}, file, {"format": "pt"})


def change_config(study, **keys):
    file = study.folder / "tiny/config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | keys))


@pytest.mark.parametrize("weight", ["embeddings.register_tokens", "encoder.layer.0.attention.head_gate"])
def test_one_with_weights_that_its_class_does_not_use_is_refused(study, weight):
    change_config(study, auto_map={"AutoModel": "modeling.Mine"})
    change_weights(study, added=[weight])
    assert f"leaves 1 of its weights unused, such as {weight}. It needs its own code" in study.problems()


def test_one_that_is_shallower_than_its_weights_lacks_some_or_drops_tokens_is_refused(study):
    change_config(study, num_hidden_layers=1, out_features=None, out_indices=None)
    assert "unused, such as encoder.layer.1." in study.problems()
    write_encoder(study.folder / "tiny")
    change_weights(study, removed=["embeddings.cls_token"])
    assert "lack 1 of its weights, such as embeddings.cls_token" in study.problems()
    write_encoder(study.folder / "tiny", "mae")
    assert "a vector for each token" in study.problems()


def test_heads_and_code_that_is_not_needed_do_no_harm(study):
    change_config(study, auto_map={"AutoModel": "modeling.Mine"})
    heads = "classifier.weight", "dino_head.mlp.0.weight", "dinov2.pooler.dense.weight"
    change_weights(study, prefix="dinov2.", added=heads, removed=["embeddings.mask_token"])
    assert not study.problems()


@pytest.mark.parametrize(
    ("scaling", "message"),
    [
        ({"image_std": [0.2] * 3}, "states no image_mean"),
        ({"image_mean": [0.5] * 3, "image_std": None}, "states no image_std"),
        ({"image_mean": [124, 116, 104], "image_std": [58] * 3}, "no image_mean for RGB from 0 to 1"),
        ({"do_normalize": False, "rescale_factor": 1 / 127.5}, "rescale_factor other than 1/255"),
    ],
)
def test_one_whose_scaling_is_not_stated_is_refused(study, scaling, message):
    (study.folder / "tiny/preprocessor_config.json").write_text(json.dumps(scaling))
    assert message in study.problems()


def test_one_in_the_format_of_timm_is_named_so(study):
    (study.folder / "tiny/preprocessor_config.json").unlink()
    (study.folder / "tiny/config.json").write_text('{"architecture": "vit_large_patch16_224"}')
    assert "in the format of timm" in study.problems()


@pytest.mark.parametrize(
    ("error", "remedy"),
    [(GatedRepoError, "is gated. Request access"), (RepositoryNotFoundError, "Correct the name")],
)
def test_the_hubs_refusal_is_not_blamed_on_the_network(study, monkeypatch, error, remedy):
    refusal = error("401 Client Error.", response=Mock(headers={}))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", Mock(side_effect=refusal))
    problems = study.amend(segmenters=[{"name": "dino", "encoder": "lab/large"}]).problems()
    assert remedy in problems and "hf auth login" in problems and "network" not in problems


@pytest.mark.study
def test_planning_tries_an_encoder_without_importing_torch(study):
    script = """
import pathlib, sys
from stainshift.launch.check import check
print(check(pathlib.Path("study.yaml")).problems, "torch" in sys.modules)
"""
    assert study.execute(sys.executable, "-c", script).text == "[] False\n"
    change_weights(study, added=["embeddings.register_tokens"])
    printed = study.execute(sys.executable, "-c", script).text
    assert "such as embeddings.register_tokens" in printed and printed.endswith("False\n")
