"""`stainshift translate`: translating any slides with a stored model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stainshift.commands.any_slide import TIFF_ENDINGS, at_models_resolution, stored_translator
from stainshift.commands.archive import Applied, Archive, models_key
from stainshift.core.hashing import digest
from stainshift.training.devices import choose_device
from stainshift.translation.whole_slide import write_translated


def translate_images(
    folder: Path,
    inputs: Sequence[Path],
    output: Path,
    *,
    to: str,
    mpp: float | None,
    scene: int | None,
    stain: str | None,
    epoch: int | None,
    strength: float | None,
) -> bool:
    """Returns whether every image was translated."""
    device = choose_device(gpu_required=False)
    model, translator = stored_translator(folder, to, epoch, device, strength)

    def write(applied: Applied) -> dict[str, Any]:
        view = at_models_resolution(applied.slide, model)
        write_translated(applied.file, applied.slide.name, view, translator, device)
        return {}

    archive = Archive(inputs, output, TIFF_ENDINGS, mpp=mpp, scene=scene, stain=stain)
    models = models_key("stainshift.translation.whole_slide", folder, epoch=epoch)
    archive.fill(digest(models, to.casefold(), strength), write)
    return not archive.failures
