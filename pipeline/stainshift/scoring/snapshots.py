"""Looking at a translator's snapshot while it trains: its quality checks on tissue, and some translations."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from stainshift.config.method import MethodSettings
from stainshift.config.model_spec import ModelSpec
from stainshift.core.files import replacing, write_text
from stainshift.scoring import quality_checks
from stainshift.store.models import StoredModel
from stainshift.training.patches import Patches
from stainshift.translation.interface import Place, translator_from

CHECKED_PATCHES, SHOWN_PATCHES = 32, 4
SHOWN_PX = 128


def _fixed_patches(files: Sequence[Path], side_px: int) -> np.ndarray:
    """Spread over the training patches, and the same at every snapshot."""
    patches = Patches(files)
    chosen = np.unique(np.linspace(0, len(patches) - 1, CHECKED_PATCHES).astype(int))
    return np.stack([patches.item(index)[:side_px, :side_px, :3] for index in chosen])


def _shown(patches: np.ndarray) -> list[np.ndarray]:
    chosen = patches[np.linspace(0, len(patches) - 1, SHOWN_PATCHES).astype(int)]
    return [np.asarray(Image.fromarray(patch).resize((SHOWN_PX, SHOWN_PX))) for patch in chosen]


def check_snapshot(
    model: ModelSpec, stored: StoredModel, train: Sequence[Sequence[Path]], device: torch.device, epoch: int
) -> None:
    """`train` has the patch files of each of the model's stains. The findings go beside the snapshot."""
    settings, snapshot, flags, rows = model.settings, stored.snapshot(epoch), [], []
    assert isinstance(settings, MethodSettings)
    for destination in range(len(settings.destinations(model.stains))):
        translator = translator_from(settings, snapshot, destination, device)
        real = _fixed_patches(train[len(train) - 1 - destination], translator.window_px)
        images = torch.tensor(real).permute(0, 3, 1, 2).split(1)
        made = [translator.translate(image.to(device), [Place(0, 0)]).cpu() for image in images]
        translated = torch.cat(made).permute(0, 2, 3, 1).numpy()
        flags.append(quality_checks.flags(quality_checks.on_tissue(real, translated)))
        rows.append(np.hstack([*_shown(real), *_shown(translated)]))
    with replacing(snapshot.with_suffix(".png")) as partial:
        Image.fromarray(np.vstack(rows)).save(partial)
    write_text(snapshot.with_suffix(".json"), json.dumps(flags))
