"""`stainshift translate`: translating any slides with a stored model."""

from collections.abc import Sequence
from pathlib import Path

from stainshift.commands.any_slide import open_for_model, require_free, stored_translator
from stainshift.commands.archive import Archive, Image, find_images, is_one_file, models_key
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

    def translate(image: Image, file: Path) -> None:
        view = open_for_model(image.path, image.mpp, image.scene, model)
        require_free(file, image.path, (".tif", ".tiff"))
        write_translated(file, image.path.name, view, translator, device)

    images = find_images(inputs, output, mpp=mpp, scene=scene, stain=stain)
    if is_one_file(inputs, output):
        translate(images[0], output)
        print(f"Wrote {output}")
        return True
    archive = Archive(output, ".tif", (models_key(folder, epoch=epoch), to.casefold(), strength))
    archive.fill(images, translate)
    print(archive.summary())
    return not archive.failures
