"""Layers that stand in for a trained transformer's on a CPU, where they take about half of the time.

Each token is rounded on its own scale and the sums are exact, so a window's result depends on no other.
"""

from typing import Any

import torch
from torch import Tensor, nn

from stainshift.networks.precision import precision

PLAIN_TRANSFORMERS = ("dinov2", "dinov2_with_registers", "vit", "clip_vision_model")
"""These only call their linear layers, and their attention has neither a mask nor a bias."""
MOST_LEVEL = 127
BY_HEAD = "stainshift_by_head"
"""The name under which `transformers` knows `attention_by_head`."""


def has_quick_layers(model_type: str, device: torch.device) -> bool:
    """Return whether they fit and pay. Without VNNI's instructions, torch multiplies bytes slowly."""
    return (
        model_type in PLAIN_TRANSFORMERS
        and device.type == "cpu"
        and precision(device) == "bfloat16"
        and torch.cpu._is_vnni_supported()
    )


def _as_bytes(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (rows, columns) as int8, and the (rows, 1) value of one level."""
    level = rows.abs().amax(dim=1, keepdim=True).clamp_(min=torch.finfo().tiny ** 0.5).div_(MOST_LEVEL)
    return (rows * level.reciprocal()).round_().to(torch.int8), level


class Int8Linear(nn.Module):
    """A linear layer that multiplies 8-bit integers. It gives float32, and cannot learn."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, level = _as_bytes(linear.weight.detach())
        self.weight, self.level = weight.T.contiguous(), level.flatten()
        self.bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()

    def forward(self, tokens: Tensor) -> Tensor:
        rounded, level = _as_bytes(tokens.flatten(0, -2).float())
        sums = torch._int_mm(rounded, self.weight).float().mul_(level)
        return torch.addcmul(self.bias, sums, self.level, out=sums).unflatten(0, tokens.shape[:-1])


def with_int8_linears(block: nn.Module) -> None:
    """Replace each linear layer within the block."""
    for name, part in list(block.named_modules()):
        if type(part) is nn.Linear:
            block.set_submodule(name, Int8Linear(part))


def attention_by_head(
    _module: nn.Module, query: Tensor, key: Tensor, value: Tensor, _mask: None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Attend in bfloat16, from (N, heads, tokens, width) to (N, tokens, heads, width).

    One head's weights fit into a core's cache, and those of all heads do not.
    """
    parts = (part.bfloat16().flatten(0, 1) for part in (query * scaling, key, value))
    heads = [(queries @ keys.T).softmax(dim=1) @ values for queries, keys, values in zip(*parts, strict=True)]
    return torch.stack(heads).unflatten(0, query.shape[:2]).transpose(1, 2), None
