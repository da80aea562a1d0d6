"""Tiny vision transformers with random weights, saved as Hugging Face saves them."""

import json

import torch
import transformers

SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "patch_size": 4,
    "image_size": 16,
}
TEXT = {
    "hidden_size": 4,
    "intermediate_size": 4,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "vocab_size": 8,
}
CONFIGS = {
    "dinov2": lambda: transformers.Dinov2Config(**SIZES),
    "registers": lambda: transformers.Dinov2WithRegistersConfig(**SIZES),
    "vit": lambda: transformers.ViTConfig(**SIZES, intermediate_size=16),
    "clip": lambda: transformers.CLIPConfig(
        vision_config=SIZES | {"intermediate_size": 16}, text_config=TEXT
    ),
    "mae": lambda: transformers.ViTMAEConfig(**SIZES, intermediate_size=16),
}


def write_encoder(folder, kind="dinov2", seed=0):
    torch.manual_seed(seed)
    transformers.AutoModel.from_config(CONFIGS[kind]()).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.5] * 3, "image_std": [0.25] * 3})
    )
    return folder
