"""What the files of an encoder in the format of timm say about its network.

Its `config.json` names one of timm's architectures, and often leaves the rest to the code on the model's
page. So all that the shapes of the weights show is taken from them, and the config is only held against it.
"""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, PositiveInt, ValidationError
from safetensors import SafetensorError, safe_open

from stainshift.core.errors import Problem

WEIGHTS, CHECKPOINT = "model.safetensors", "pytorch_model.bin"
SIZES = {
    "tiny": (192, 3),
    "small": (384, 6),
    "base": (768, 12),
    "large": (1024, 16),
    "huge": (1280, 16),
    "giant": (1408, 16),
    "gigantic": (1664, 16),
}
"""The width and the number of attention heads that timm gives to each size."""
DINOV2_GIANT = 1536, 24
"""Those of `vit_giant_patch14_dinov2`. UNI2-h has them too, although its config names the other giant."""
PLAIN = re.compile(rf"vit_(?P<size>{'|'.join(SIZES)})_patch\d+_(\d+|(?P<dinov2>(?P<reg>reg4_)?dinov2))")
"""Matches the architectures with GELU or SwiGLU, learnt positions, and norms with an epsilon of 1e-6."""
WITHOUT_EFFECT = re.compile(
    r"num_classes|global_pool|pool_include_prefix|fc_norm|final_norm|dynamic_img_\w+|strict_img_size"
    r"|\w*drop\w*_rate|weight_init|fix_init|mlp_ratio|qkv_bias|proj_bias|class_token|in_chans"
)
"""Matches the `model_args` that leave the tokens' features alone, or that the weights show."""
BESIDE_THE_FEATURES = re.compile(r"(head|fc_norm|attn_pool|norm)\.|mask_token")
Shapes = Mapping[str, Sequence[int]]


class Arguments(BaseModel):
    """The `model_args` that are read."""

    num_heads: PositiveInt | None = None
    embed_dim: int | None = None
    depth: int | None = None
    patch_size: int | tuple[int, int] | None = None
    img_size: int | tuple[int, int] | None = None
    reg_tokens: int | None = None
    no_embed_class: bool | None = None
    init_values: float | None = None
    act_layer: str | None = None
    mlp_layer: str | None = None
    pos_embed: str = "learn"


class Layout(NamedTuple):
    """A vision transformer of timm."""

    token_px: int
    width: int
    blocks: int
    heads: int
    registers: int
    hidden: int
    """The width inside a block's perceptron; of each half, if it is gated."""
    gated: bool
    """Whether that perceptron is a packed SwiGLU."""
    grid: int
    """The side of the square of learnt positions."""
    is_dinov2: bool


def is_timm(config: Mapping[str, Any]) -> bool:
    return "architecture" in config and "hidden_size" not in config


def timm_scaling(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the mean and the deviation of the input, under the keys of `transformers`."""
    stated = config.get("pretrained_cfg", config)  # Early configs are flat.
    return {f"image_{key}": stated.get(key) if isinstance(stated, dict) else None for key in ("mean", "std")}


def _arguments(config: Mapping[str, Any]) -> Arguments:
    """Return the config's arguments. UNI's stand beside `architecture`, and not under `model_args`."""
    try:
        arguments = Arguments.model_validate({**config, **(stated := config.get("model_args") or {})})
    except (ValidationError, TypeError):
        raise Problem("its model_args are damaged. Copy config.json again.") from None
    for name, value in stated.items():
        if value and name not in Arguments.model_fields and not WITHOUT_EFFECT.fullmatch(name):
            raise Problem(f"stainshift cannot build it with {name}: {value}. Choose another encoder.")
    return arguments


def _shapes(file: Path) -> Shapes:
    try:
        with safe_open(file, "numpy") as weights:
            return {name: weights.get_slice(name).get_shape() for name in list(weights.keys())}
    except FileNotFoundError:
        raise Problem(f"it has no {WEIGHTS} or {CHECKPOINT}. Copy one from the encoder's page.") from None
    except SafetensorError:
        raise Problem(f"its {WEIGHTS} is damaged. Copy it again.") from None


def _require_plain_weights(shapes: Shapes, blocks: int, arguments: Arguments) -> None:
    parts = "norm1", "norm2", "attn.qkv", "attn.proj", "mlp.fc1", "mlp.fc2"
    in_block = {f"{part}.{kind}" for part in parts for kind in ("weight", "bias")}
    if "blocks.0.attn.qkv.bias" not in shapes:
        in_block.remove("attn.qkv.bias")
    if arguments.init_values or "blocks.0.ls1.gamma" in shapes:
        in_block |= {"ls1.gamma", "ls2.gamma"}
    needed = {f"blocks.{block}.{name}" for block in range(blocks) for name in in_block}
    needed |= {"cls_token", "pos_embed", "patch_embed.proj.weight", "patch_embed.proj.bias"}
    if missing := sorted(needed - shapes.keys()):
        raise Problem(
            f"it lacks {len(missing)} weights of a plain vision transformer, such as {missing[0]}. Copy "
            "its files again, or choose another encoder."
        )
    others = shapes.keys() - needed - {"reg_token"}
    if unused := sorted(name for name in others if not BESIDE_THE_FEATURES.match(name)):
        cause = " (qk_norm)" * (".k_norm." in unused[0])
        raise Problem(
            f"it has {len(unused)} weights that a plain vision transformer lacks, such as {unused[0]}"
            f"{cause}. Choose another encoder."
        )


def _heads(architecture: re.Match[str], arguments: Arguments, width: int) -> int:
    """Return the number of attention heads, which no weight shows."""
    usual_width, usual_heads = SIZES[architecture["size"]]
    is_as_uni2 = width == DINOV2_GIANT[0] and arguments.embed_dim is None
    if architecture["size"] == "giant" and (architecture["dinov2"] or is_as_uni2):
        usual_width, usual_heads = DINOV2_GIANT
    heads = arguments.num_heads or (usual_heads if width == usual_width else None)
    if heads is None or width % heads:
        raise Problem(
            f"its files do not say into how many attention heads its {width} features are split. Add "
            "num_heads, as the encoder's page gives it, to model_args in its config.json."
        )
    return heads


def _grid(positions: int, leading: int, token_px: int, arguments: Arguments) -> int:
    """Return the side of the square of positions. The `leading` class and register tokens may have some."""
    counts = {True: [positions], False: [positions - leading], None: [positions, positions - leading]}
    sides = [math.isqrt(n) for n in counts[arguments.no_embed_class] if n > 0 and math.isqrt(n) ** 2 == n]
    height, width = _pair(arguments.img_size or 0)
    if len(sides) > 1:
        sides = [side for side in sides if side == height // token_px]
    if len(sides) != 1 or height != width:
        raise Problem(
            f"its {positions} positions do not make one square of tokens. State no_embed_class and a square "
            "img_size under model_args in its config.json, as the encoder's page gives them."
        )
    return sides[0]


def _pair(size: int | tuple[int, int]) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else size


def _require_agreement(arguments: Arguments, layout: Layout) -> None:
    """Refuse a config that states something else than the weights show, or than can be built."""
    activation, perceptron = ("silu", "swiglupacked") if layout.gated else ("gelu", "mlp")
    built: dict[str, list[object]] = {
        "embed_dim": [layout.width],
        "depth": [layout.blocks],
        "patch_size": [layout.token_px, _pair(layout.token_px)],
        "reg_tokens": [layout.registers],
        "act_layer": [activation],
        "mlp_layer": [perceptron],
        "pos_embed": ["learn"],
    }
    for name, values in built.items():
        stated = getattr(arguments, name)
        plain = stated.lower().rpartition(".")[2] if isinstance(stated, str) else stated
        if plain not in (None, *values):
            raise Problem(
                f"its config.json has {name}: {stated}, and stainshift can build these weights only with "
                f"{values[0]}. Copy both files again, or choose another encoder."
            )


def read_layout(folder: Path, config: Mapping[str, Any]) -> Layout:
    """Return the network of the encoder in this folder. A `Problem` has the end of a sentence about it."""
    architecture = PLAIN.fullmatch(str(config["architecture"]))
    if not architecture:
        raise Problem(
            f"its architecture, {config['architecture']}, is no plain vision transformer such as "
            "vit_large_patch16_224 or vit_giant_patch14_reg4_dinov2. Choose another encoder."
        )
    arguments, shapes = _arguments(config), _shapes(folder / WEIGHTS)
    if architecture["reg"] and arguments.no_embed_class is None:
        arguments.no_embed_class = True
    numbers = (int(found[1]) for name in shapes if (found := re.match(r"blocks\.(\d{1,3})\.", name)))
    blocks = max(numbers, default=0) + 1
    _require_plain_weights(shapes, blocks, arguments)
    try:
        width, *patch = shapes["patch_embed.proj.weight"]
        (_, positions, _), (_, registers, _) = shapes["pos_embed"], shapes.get("reg_token", (1, 0, width))
        (packed, _), (_, hidden) = shapes["blocks.0.mlp.fc1.weight"], shapes["blocks.0.mlp.fc2.weight"]
        colours, token_px, token_width = patch
    except ValueError:
        raise Problem("its weights have other shapes than timm's. Choose another encoder.") from None
    if colours != 3 or token_px != token_width:
        raise Problem("its tokens are no squares of RGB. Choose another encoder.")
    layout = Layout(
        token_px=token_px,
        width=width,
        blocks=blocks,
        heads=_heads(architecture, arguments, width),
        registers=registers,
        hidden=hidden,
        gated=packed == 2 * hidden,
        grid=_grid(positions, 1 + registers, token_px, arguments),
        is_dinov2=bool(architecture["dinov2"]),
    )
    _require_agreement(arguments, layout)
    return layout
