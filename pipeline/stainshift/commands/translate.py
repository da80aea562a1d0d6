"""`stainshift translate`: translating any slide with a stored model."""

from pathlib import Path

from stainshift.commands.any_slide import open_for_model, require_free, stored_translator
from stainshift.training.devices import choose_device
from stainshift.translation.whole_slide import write_translated


def translate_image(
    folder: Path,
    image: Path,
    output: Path,
    *,
    to: str,
    mpp: float | None,
    scene: int | None,
    epoch: int | None,
) -> None:
    device = choose_device(gpu_required=False)
    model, translator = stored_translator(folder, to, epoch, device)
    view = open_for_model(image, mpp, scene, model)
    require_free(output, image, (".tif", ".tiff"))
    write_translated(output, image.name, view, translator, device)
