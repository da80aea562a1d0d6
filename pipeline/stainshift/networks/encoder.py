"""A vision transformer of `transformers`, as a function from windows to a grid of features."""

import inspect
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stainshift.config.patches import EncoderFacts
from stainshift.core.errors import Problem
from stainshift.networks.precision import fast_convolutions, precision
from stainshift.networks.quick_layers import (
    BY_HEAD,
    attention_by_head,
    has_quick_layers,
    with_int8_linears,
)
from stainshift.networks.timm_encoder import timm_network
from stainshift.store.encoders import holds_encoder, read_config, read_scaling
from stainshift.store.timm_layout import is_timm

LEVELS_PER_UNIT, ZERO_LEVEL = 8, 128
"""Features have a deviation of one, and are kept as bytes in eighths of it."""
HEAD_WIDTH = 64
BESIDE_THE_FEATURES = re.compile(
    r"(\w+\.)?(pooler|fc_norm|embeddings\.mask_token)\b"
    r"|(\w*(classifier|heads?|projection|projector)|fc|decoder|text_model|logit_\w+)\b"
)
"""Matches the names of weights that play no part in the tokens' features: heads, and aids to training."""


def from_bytes(features: Tensor) -> Tensor:
    return (features.float() - ZERO_LEVEL) / LEVELS_PER_UNIT


def padded_to(grid: Tensor, side: int, value: int) -> Tensor:
    """At the right and below, for an image that is smaller than a window."""
    return F.pad(grid, (0, side - grid.shape[-1], 0, side - grid.shape[-2]), value=value)


def _shaping_the_features(weights: Iterable[str]) -> list[str]:
    return sorted(name for name in weights if not BESIDE_THE_FEATURES.match(name))


def _network(folder: Path) -> tuple[Any, list[str]]:
    """Return the network, and the weights in its files that it leaves unused although they matter.

    Only the classes of `transformers` itself are built, and only from safetensors.
    """
    import transformers  # Takes seconds, which other jobs do without.

    transformers.logging.disable_progress_bar()
    try:
        if is_timm(config := read_config(folder)):
            model, loading = timm_network(folder, config)
        else:
            model, loading = transformers.AutoModel.from_pretrained(
                folder,
                dtype=torch.float32,
                local_files_only=True,
                trust_remote_code=False,
                use_safetensors=True,
                use_kernels=False,
                output_loading_info=True,
            )
    except (ValueError, OSError, ImportError, RuntimeError) as error:
        raise Problem(f"transformers cannot build the encoder from its own classes: {error}") from None
    if missing := _shaping_the_features(loading["missing_keys"]):
        raise Problem(f"The encoder's files lack {len(missing)} of its weights, such as {missing[0]}.")
    return getattr(model, "vision_model", model), _shaping_the_features(loading["unexpected_keys"])


class Encoder(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(
        self, network: Any, facts: EncoderFacts, scaling: dict[str, Any], unused_weights: Sequence[str] = ()
    ) -> None:
        """`scaling` is the content of its preprocessor's file."""
        super().__init__()
        self.network, self.facts, self.unused_weights = network, facts, unused_weights
        normalised = scaling.get("do_normalize", True)
        self.register_buffer(
            "mean", torch.tensor(scaling["image_mean"] if normalised else 0.0).view(-1, 1, 1)
        )
        self.register_buffer(
            "deviation", torch.tensor(scaling["image_std"] if normalised else 1.0).view(-1, 1, 1)
        )
        # DINOv2 takes any size by itself. Other transformers have to be told to.
        takes_option = "interpolate_pos_encoding" in inspect.signature(self.network.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if takes_option else {}

    def use_quickest_attention(self) -> None:
        """On a CPU in bfloat16, plain matrix products are twice as quick as torch's fused attention.

        They round differently, so the frozen segmenter does without: stored ones must keep their outputs.
        """
        if self.mean.device.type == "cpu" and precision(self.mean.device) == "bfloat16":
            self.network.set_attn_implementation("eager")

    def use_quick_layers(self) -> None:
        """Round the blocks' weights to bytes where that is quicker. They can no longer learn or be loaded."""
        import transformers

        if has_quick_layers(self.network.config.model_type, self.mean.device):
            transformers.AttentionInterface.register(BY_HEAD, attention_by_head)
            self.network.set_attn_implementation(BY_HEAD)
            for block in self.last_blocks(self.facts.blocks):
                with_int8_linears(block)

    def last_blocks(self, count: int) -> list[nn.Module]:
        """Return so many of the transformer's last blocks, or all that it has."""
        for part in self.network.modules():
            if isinstance(part, nn.ModuleList) and len(part) == self.facts.blocks:
                return list(part)[max(0, len(part) - count) :]
        raise Problem(f"The encoder has no list of {self.facts.blocks} blocks, so it cannot be tuned.")

    def features(self, rgb: Tensor) -> Tensor:
        """(N, 3, H, W) in [0, 1], with whole numbers of tokens, to (N, features, rows, columns)."""
        rows, columns = (side // self.facts.token_px for side in rgb.shape[-2:])
        pixels = (rgb - self.mean) / self.deviation
        with fast_convolutions(rgb.device):
            states = self.network(
                pixel_values=pixels, output_hidden_states=True, **self._options
            ).hidden_states
        if states[-1].shape[1] < rows * columns:
            raise Problem(
                "The encoder does not give a vector for each token, as a masked autoencoder does not."
            )
        # Class and register tokens come first.
        blocks = [states[block][:, -rows * columns :].float() for block in self.facts.read_blocks]
        tokens = torch.cat([F.layer_norm(block, [self.facts.width]) for block in blocks], dim=2)
        return tokens.unflatten(1, (rows, columns)).permute(0, 3, 1, 2)

    @torch.no_grad()
    def forward(self, rgb: Tensor) -> Tensor:
        """Return the features as bytes."""
        features = self.features(rgb)
        if not features.isfinite().all():
            raise Problem("The encoder's features are not finite.")
        return (features * LEVELS_PER_UNIT + ZERO_LEVEL).round().clamp(0, 255).to(torch.uint8)


def load_encoder(folder: Path, facts: EncoderFacts, device: torch.device) -> Encoder:
    if not holds_encoder(folder, facts):
        raise Problem(
            f"The encoder in {folder} is missing or damaged. Copy that folder from a backup, or from "
            "another model with the same encoder."
        )
    network, unused_weights = _network(folder)
    scaling = read_scaling(folder, str(folder))
    return Encoder(network, facts, scaling, unused_weights).to(device).eval().requires_grad_(False)


def stand_in_encoder(facts: EncoderFacts, device: torch.device) -> Encoder:
    """Return a transformer of the same size with random weights, for timing and trying a step."""
    import transformers

    config = transformers.Dinov2Config(
        hidden_size=facts.width,
        num_hidden_layers=facts.blocks,
        num_attention_heads=max(1, facts.width // HEAD_WIDTH),
        patch_size=facts.token_px,
    )
    with device:
        network = transformers.Dinov2Model(config)
    return Encoder(network, facts, {"do_normalize": False}).to(device).eval().requires_grad_(False)


def encoder_or_stand_in(folder: Path | None, facts: EncoderFacts, device: torch.device) -> Encoder:
    """A trial has no folder, or facts without a hash."""
    return load_encoder(folder, facts, device) if folder and facts.sha256 else stand_in_encoder(facts, device)
