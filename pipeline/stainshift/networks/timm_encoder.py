"""An encoder in the format of timm, as a DINOv2 of `transformers` that computes the same.

`python -m stainshift.networks.timm_encoder CHECKPOINT WEIGHTS` saves a checkpoint as safetensors.
"""

import math
import sys
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional as F

from stainshift.store.timm_layout import WEIGHTS, Layout, read_layout

Weights = dict[str, Tensor]
EPSILON = 1e-6
"""That of the norms in timm's plain vision transformers."""


def _embeddings(weights: Weights, layout: Layout) -> Weights:
    """Return the weights before the blocks.

    timm may learn positions for the class and register tokens. Each is a constant, and is added to its token.
    """
    positions, patches = weights["pos_embed"], layout.grid**2
    leading = torch.cat([weights["cls_token"], weights.get("reg_token", positions[:, :0])], dim=1)
    if positions.shape[1] > patches:
        leading = leading + positions[:, :-patches]
    return {
        "cls_token": leading[:, :1],
        "register_tokens": leading[:, 1:],
        "mask_token": torch.zeros(1, layout.width),
        "position_embeddings": F.pad(positions[:, -patches:], (0, 0, 1, 0)),
        "patch_embeddings.projection.weight": weights["patch_embed.proj.weight"],
        "patch_embeddings.projection.bias": weights["patch_embed.proj.bias"],
    }


def _perceptron(layout: Layout) -> tuple[int, int]:
    """Return the least whole `mlp_ratio` that has room for the perceptron, and the width that this gives."""
    if not layout.gated:
        ratio = math.ceil(layout.hidden / layout.width)
        return ratio, ratio * layout.width
    widths = ((ratio, math.ceil(ratio * layout.width * 2 // 3 / 8) * 8) for ratio in range(1, sys.maxsize))
    return next((ratio, width) for ratio, width in widths if width >= layout.hidden)


def _padded(tensor: Tensor, rows: int) -> Tensor:
    return torch.cat([tensor, tensor.new_zeros(rows - len(tensor), *tensor.shape[1:])])


def _block(weights: Weights, layout: Layout) -> Weights:
    """Return one block's weights. Further units of a wider perceptron get zeros, and so add nothing."""
    _, hidden = _perceptron(layout)
    first, second = ("mlp.weights_in", "mlp.weights_out") if layout.gated else ("mlp.fc1", "mlp.fc2")
    block = {
        f"layer_scale{number}.lambda1": weights.get(f"ls{number}.gamma", torch.ones(layout.width))
        for number in (1, 2)
    }
    for kind in ("weight", "bias"):
        if (packed := weights.get(f"attn.qkv.{kind}")) is not None:
            names = (f"attention.attention.{part}.{kind}" for part in ("query", "key", "value"))
            block |= zip(names, packed.chunk(3), strict=True)
        block |= {f"norm{number}.{kind}": weights[f"norm{number}.{kind}"] for number in (1, 2)}
        block[f"attention.output.dense.{kind}"] = weights[f"attn.proj.{kind}"]
        # Both libraries pass the first half of a packed SwiGLU through the activation.
        halves = weights[f"mlp.fc1.{kind}"].split(layout.hidden)
        block[f"{first}.{kind}"] = torch.cat([_padded(half, hidden) for half in halves])
    block[f"{second}.weight"] = F.pad(weights["mlp.fc2.weight"], (0, hidden - layout.hidden))
    block[f"{second}.bias"] = weights["mlp.fc2.bias"]
    return block


def _renamed(weights: Weights, layout: Layout) -> Weights:
    """Return the weights as the files of `transformers` name them, emptying `weights` to spare memory."""

    def taken(prefix: str) -> Weights:
        names = [name for name in weights if name.startswith(prefix)]
        return {name.removeprefix(prefix): weights.pop(name).float() for name in names}

    parts = {
        f"encoder.layer.{number}": _block(taken(f"blocks.{number}."), layout)
        for number in range(layout.blocks)
    }
    parts["layernorm"] = {"weight": torch.ones(layout.width), "bias": torch.zeros(layout.width)} | taken(
        "norm."
    )
    parts["embeddings"] = _embeddings(taken(""), layout)
    return {f"{part}.{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()}


def timm_network(folder: Path, config: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return the network, and the report of `transformers` on loading its weights."""
    import transformers

    layout = read_layout(folder, config)
    weights = _renamed(safetensors.torch.load_file(folder / WEIGHTS), layout)
    settings = {
        "hidden_size": layout.width,
        "num_hidden_layers": layout.blocks,
        "num_attention_heads": layout.heads,
        "patch_size": layout.token_px,
        "image_size": layout.grid * layout.token_px,
        "mlp_ratio": _perceptron(layout)[0],
        "use_swiglu_ffn": layout.gated,
        "qkv_bias": "encoder.layer.0.attention.attention.query.bias" in weights,
        "layer_norm_eps": EPSILON,
    }
    # The class with registers smooths the positions when it resamples them, as timm does. A DINOv2 without
    # registers was trained without that, and so gives the same features in either format.
    network: Any = transformers.Dinov2WithRegistersModel
    if layout.is_dinov2 and not layout.registers:
        network = transformers.Dinov2Model
        del weights["embeddings.register_tokens"]
    else:
        settings["num_register_tokens"] = layout.registers
    return network.from_pretrained(
        None,
        config=network.config_class(**settings),
        state_dict=weights,
        dtype=torch.float32,
        output_loading_info=True,
    )


def convert(checkpoint: str, weights: str) -> str:
    """Save a checkpoint's tensors as safetensors. Return why that cannot be done, or an empty string."""
    try:
        tensors = torch.load(checkpoint, map_location="cpu", weights_only=True)
    except Exception:  # torch raises many kinds.
        return "It is damaged, or holds objects besides tensors, which could run code."
    if not (isinstance(tensors, dict) and all(isinstance(value, Tensor) for value in tensors.values())):
        return "It holds more than a network's weights."
    for name in tensors:  # safetensors takes no tensors that share their memory.
        tensors[name] = tensors[name].clone(memory_format=torch.contiguous_format)
    safetensors.torch.save_file(tensors, weights)
    return ""


if __name__ == "__main__":
    sys.exit(convert(*sys.argv[1:]) or 0)
