"""The presets, as settings laid over the papers' defaults."""

from typing import Any, Literal

from stainshift.config.models import DEFAULT_RECIPE, PAPER_NORMS
from stainshift.config.registry import method_kinds

Preset = Literal["paper", "gpu", "cpu", "smoke"]

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {"methods": [*(f"cyclegan-{norm}" for norm in PAPER_NORMS), "restainnet"]},
    "gpu": {
        "methods": ["restainer", "cyclegan-residual-half", "cyclegan-instance", "restainnet", "macenko"],
        "unet": {
            "seeds": 3,
            "batch_norm": True,
            "epochs": 16,
            "steps_per_epoch": 250,
            "learning_rate": 1e-3,
            "cosine_decay": True,
        },
        "adaptation": {"recipes": [DEFAULT_RECIPE]},
        "pixelcnn": {"patches": 600, "validation_patches": 50, "epochs": 2},
        "segmentation": {"epochs": 20, "learning_rate": 1e-3, "cosine_decay": True},
        "classification": {"epochs": 20, "steps_per_epoch": 250},
    },
    "cpu": {
        "methods": [
            "restainer",
            "cyclegan-residual-half",
            "cyclegan-residual",
            "cyclegan-instance",
            "cyclegan-batch",
            "restainnet",
        ],
        "unet": {
            "seeds": 2,
            "patch_px": 96,
            "width": 8,
            "padded": True,
            "batch_norm": True,
            "even_start": True,
            "epochs": 15,
            "steps_per_epoch": 100,
            "learning_rate": 2e-3,
            "cosine_decay": True,
        },
        "adaptation": {"recipes": [DEFAULT_RECIPE]},
        "pixelcnn": {
            "patch_px": 32,
            "patches": 1000,
            "validation_patches": 64,
            "width": 16,
            "blocks": 1,
            "mixtures": 5,
            "dropout": 0,
            "batch_size": 8,
            "epochs": 4,
            "learning_rate": 3e-3,
        },
        "paired": {"patch_px": 176, "patches": 16},
        "segmentation": {
            "seeds": 2,
            "patch_px": 96,
            "width": 8,
            "even_start": True,
            "patches": 1600,
            "validation_patches": 128,
            "epochs": 4,
            "learning_rate": 2e-3,
            "cosine_decay": True,
        },
        "classification": {"seeds": 2, "width": 8, "batch_size": 16, "epochs": 10, "steps_per_epoch": 30},
        "evaluation": {"patch_px": 96, "patches": 48, "tiles": 432, "glass_patches": 8, "fields": 32},
    },
    "smoke": {
        "methods": ["cyclegan-instance", "restainnet"],
        "unet": {
            "seeds": 1,
            "patch_px": 96,
            "levels": 2,
            "width": 4,
            "padded": True,
            "batch_norm": True,
            "batch_size": 2,
            "epochs": 2,
            "steps_per_epoch": 3,
        },
        "pixelcnn": {
            "tile_px": 8,
            "patch_px": 32,
            "patches": 4,
            "validation_patches": 2,
            "width": 4,
            "blocks": 1,
            "mixtures": 2,
            "batch_size": 16,
            "epochs": 2,
        },
        "paired": {"patch_px": 64, "patches": 2},
        "segmentation": {
            "seeds": 1,
            "patch_px": 96,
            "levels": 2,
            "width": 4,
            "patches": 4,
            "validation_patches": 2,
            "batch_size": 2,
            "epochs": 2,
        },
        "classification": {"seeds": 1, "width": 2, "batch_size": 2, "epochs": 2, "steps_per_epoch": 2},
        "evaluation": {
            "patch_px": 32,
            "patches": 4,
            "tiles": 64,
            "glass_patches": 2,
            "fields": 2,
            "reconstructed_patches": 2,
        },
    },
}


def preset_values(preset: str) -> dict[str, Any]:
    """Return a preset's keys, with the sections that the methods state for it. An unknown preset has none."""
    sections = {kind: settings.presets.get(preset) for kind, settings in method_kinds().items()}
    return PRESETS.get(preset, {}) | {kind: section for kind, section in sections.items() if section}
