"""Encoders in the format of timm give the features of a plain reference, or are refused with the cause."""

import json
import math
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import safetensors.torch
import torch
from torch.nn import functional as F

from archives import small_study
from stainshift.config.study_file import resolve_study
from stainshift.core.errors import Problem
from stainshift.networks.encoder import from_bytes, load_encoder
from stainshift.store import encoders

WIDTH, HEADS, BLOCKS, TOKEN_PX, GRID = 16, 2, 2, 4, 4
MEAN, STD = [0.7, 0.6, 0.5], [0.2, 0.25, 0.3]
KINDS = {
    "as UNI": {},
    "as Virchow2": {"gated": True, "hidden": 43, "registers": 4},
    "as UNI2-h": {"gated": True, "hidden": 48, "registers": 8, "leading_positions": False},
    "without layer scale": {"scaled": False, "hidden": 24, "qkv_bias": False},
}


def random_weights(
    *, hidden=64, gated=False, registers=0, leading_positions=True, scaled=True, qkv_bias=True
):
    shapes = {"cls_token": (1, 1, WIDTH), "patch_embed.proj.weight": (WIDTH, 3, TOKEN_PX, TOKEN_PX)}
    shapes["pos_embed"] = 1, GRID**2 + (1 + registers) * leading_positions, WIDTH
    shapes |= {"reg_token": (1, registers, WIDTH)} if registers else {}
    shapes |= dict.fromkeys(["patch_embed.proj.bias", "norm.weight", "norm.bias", "head.bias"], (WIDTH,))
    layers = {
        "norm1": (WIDTH,),
        "norm2": (WIDTH,),
        "attn.qkv": (3 * WIDTH, WIDTH),
        "attn.proj": (WIDTH, WIDTH),
    }
    layers |= {"mlp.fc1": (hidden * (1 + gated), WIDTH), "mlp.fc2": (WIDTH, hidden)}
    for block in range(BLOCKS):
        for name, shape in layers.items():
            shapes[f"blocks.{block}.{name}.weight"] = shape
            if qkv_bias or name != "attn.qkv":
                shapes[f"blocks.{block}.{name}.bias"] = shape[:1]
        shapes |= {f"blocks.{block}.ls{number}.gamma": (WIDTH,) for number in (1, 2) if scaled}
    generator = torch.Generator().manual_seed(0)
    return {name: torch.randn(shape, generator=generator) / 2 for name, shape in shapes.items()}


def write_timm(folder, weights, architecture="vit_large_patch16_224", mean=MEAN, **arguments):
    folder.mkdir(parents=True, exist_ok=True)
    config = {"architecture": architecture, "model_args": {"num_heads": HEADS} | arguments}
    (folder / "config.json").write_text(json.dumps(config | {"pretrained_cfg": {"mean": mean, "std": STD}}))
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    return folder


def as_checkpoint(folder):
    torch.save(safetensors.torch.load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    return folder


def reference_block(tokens, weights):
    def linear(x, name):
        return F.linear(x, weights[f"{name}.weight"], weights.get(f"{name}.bias"))

    def norm(name):
        return F.layer_norm(tokens, [WIDTH], weights[f"{name}.weight"], weights[f"{name}.bias"], 1e-6)

    query, key, value = linear(norm("norm1"), "attn.qkv").unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
    attended = (query @ key.mT / math.sqrt(WIDTH / HEADS)).softmax(-1) @ value
    tokens = tokens + weights.get("ls1.gamma", 1) * linear(attended.transpose(1, 2).flatten(2), "attn.proj")
    inner = linear(norm("norm2"), "mlp.fc1").split(weights["mlp.fc2.weight"].shape[1], dim=2)
    inner = F.gelu(inner[0]) if len(inner) == 1 else F.silu(inner[0]) * inner[1]
    return tokens + weights.get("ls2.gamma", 1) * linear(inner, "mlp.fc2")


def reference(rgb, weights):
    """The last block's normalised tokens of one image, as (1, features, rows, columns)."""
    pixels = (rgb - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(STD).view(3, 1, 1)
    grid = F.conv2d(pixels, weights["patch_embed.proj.weight"], weights["patch_embed.proj.bias"], TOKEN_PX)
    of_leading, of_grid = weights["pos_embed"].tensor_split([-(GRID**2)], dim=1)
    square = of_grid.mT.unflatten(2, (GRID, GRID))
    grid = grid + F.interpolate(square, grid.shape[2:], mode="bicubic", antialias=True)
    leading = torch.cat([weights[name] for name in ("cls_token", "reg_token") if name in weights], dim=1)
    tokens = torch.cat([leading + of_leading if of_leading.numel() else leading, grid.flatten(2).mT], dim=1)
    for prefix in (f"blocks.{block}." for block in range(BLOCKS)):
        tokens = reference_block(tokens, {name.removeprefix(prefix): w for name, w in weights.items()})
    return F.layer_norm(tokens[:, leading.shape[1] :], [WIDTH]).mT.unflatten(2, grid.shape[2:])


def fetch(folder, name="tiny"):
    keys = {"samples": "s.csv", "source": "PAS", "mpp": 2, "segmenters": [{"name": "a", "encoder": name}]}
    (settings,) = encoders.with_encoders(
        folder, resolve_study(keys | {"preset": "smoke"}, "")
    ).pretrained_segmenters.values()
    return settings.encoder_facts


def assert_gives_the_reference(folder, facts, weights):
    encoder = load_encoder(folder, facts, torch.device("cpu"))
    for size in ((16, 16), (12, 28)):
        rgb = torch.rand(1, 3, *size, generator=torch.Generator().manual_seed(1))
        pixels, wanted = (rgb - encoder.mean) / encoder.deviation, reference(rgb, weights)
        states = encoder.network(pixel_values=pixels, output_hidden_states=True).hidden_states
        tokens = F.layer_norm(states[-1][:, -wanted[0, 0].numel() :], [WIDTH])
        torch.testing.assert_close(tokens.mT, wanted.flatten(2), atol=1e-4, rtol=0)
        # Features are kept in eighths, and may be computed in 16 bits.
        assert (from_bytes(encoder(rgb))[:, -WIDTH:] - wanted).abs().mean() < 0.06


@pytest.mark.parametrize("kind", KINDS)
def test_it_gives_the_references_features_at_any_size(kind, tmp_path):
    write_timm(tmp_path / "tiny", weights := random_weights(**KINDS[kind]))
    facts = fetch(tmp_path)
    assert_gives_the_reference(tmp_path / encoders.encoder_folder(facts), facts, weights)


def test_check_takes_one(tmp_path):
    write_timm(tmp_path / "tiny", random_weights())
    lab = small_study(tmp_path).amend(preset="smoke", segmenters=[{"name": "uni", "encoder": "tiny"}])
    assert not lab.problems()


def test_a_checkpoint_is_fetched_by_name_converted_and_gathered(tmp_path, monkeypatch):
    from stainshift.commands import gather

    hub = as_checkpoint(write_timm(tmp_path / "hub", weights := random_weights()))

    def download(name, allow_patterns):
        (tmp_path / "cache").mkdir(exist_ok=True)
        for path in (path for pattern in allow_patterns for path in hub.glob(pattern)):
            shutil.copy(path, tmp_path / "cache")
        return tmp_path / "cache"

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    facts = fetch(tmp_path, "lab/uni")
    assert facts == fetch(tmp_path, "hub")
    (tmp_path / "study.yaml").write_text("segmenters: [{name: a, encoder: lab/uni}]")
    gather._gather_encoders(tmp_path / "study.yaml", tmp_path, tmp_path / "gathered")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", None)
    monkeypatch.setattr(encoders, "GATHERED", tmp_path / "gathered")
    assert fetch(tmp_path / "offline", "lab/uni") == facts
    encoders.give_encoder(tmp_path / "offline" / encoders.encoder_folder(facts), tmp_path / "model")
    assert_gives_the_reference(tmp_path / "model", facts, weights)


@pytest.mark.parametrize("content", [{"cls_token": Path("any object")}, {"model": {}, "epoch": 3}])
def test_a_checkpoint_with_more_than_tensors_is_refused(content, tmp_path):
    as_checkpoint(write_timm(tmp_path / "tiny", random_weights()))
    torch.save(content, tmp_path / "tiny/pytorch_model.bin")
    with pytest.raises(Problem, match=r"timm, but its pytorch_model\.bin cannot be used"):
        fetch(tmp_path)


@pytest.mark.parametrize(
    ("config", "changed", "cause"),
    [
        ({"architecture": "vit_base_patch16_clip_224"}, {}, "no plain vision transformer"),
        ({"num_heads": None}, {}, "how many attention heads"),
        ({"qk_norm": True}, {}, "qk_norm"),
        ({}, {"blocks.0.attn.k_norm.weight": torch.ones(8)}, "qk_norm"),
        ({"act_layer": "quick_gelu"}, {}, "act_layer: quick_gelu"),
        ({"norm_layer": "rmsnorm"}, {}, "norm_layer: rmsnorm"),
        ({"depth": 3}, {}, "depth: 3"),
        ({"img_size": [8, 32]}, {}, "one square of tokens"),
        ({}, {"blocks.1.ls2.gamma": None}, "such as blocks.1.ls2.gamma"),
        ({"mean": None}, {}, "states no mean"),
    ],
)
def test_what_cannot_be_known_or_built_is_refused_with_its_cause(config, changed, cause, tmp_path):
    weights = {name: tensor for name, tensor in (random_weights() | changed).items() if tensor is not None}
    write_timm(tmp_path / "tiny", weights, **config)
    with pytest.raises(Problem, match=f"timm.*{cause}"):
        fetch(tmp_path)
