"""`stainshift segment`: outlining the objects on any slides with a stored model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from stainshift.commands.any_slide import open_for_model, require_free, stored_translator
from stainshift.commands.archive import RECORDS, Archive, Image, find_images, is_one_file, models_key
from stainshift.config.models import SegmenterSettings
from stainshift.core.columns import FOUND_COLUMNS
from stainshift.core.csv_files import write_csv
from stainshift.core.errors import Problem
from stainshift.core.ownership import Ownership, guarded
from stainshift.segmentation.interface import load_segmenter
from stainshift.segmentation.whole_slide import Segmenting
from stainshift.store.models import StoredModel
from stainshift.training.devices import choose_device
from stainshift.translation.whole_slide import default_tissue


def stored_segmenting(
    folder: Path, through: Path | None, strength: float | None = None, *, epoch: int | None = None
) -> Segmenting:
    """The segmenter in `folder`, after the translator in `through` at this strength and snapshot."""
    model, device = StoredModel(folder).card().model, choose_device(gpu_required=False)
    if not isinstance(model.settings, SegmenterSettings):
        raise Problem(f"{folder} holds a {model.settings.kind} model, which does not segment.")
    segmenter = load_segmenter(folder, device)
    if through is None:
        if strength:
            raise Problem("--strength is that of a translator. Give one with --through.")
        return Segmenting(model, segmenter, None)
    if segmenter.mpp:
        raise Problem(f"{folder} takes any stain as it is. Leave out --through.")
    other, translator = stored_translator(through, model.stains[0], epoch, device, strength)
    if other.mpp != model.mpp:
        raise Problem(f"{through} works at {other.mpp:g} µm per pixel, and {folder} at {model.mpp:g}.")
    return Segmenting(model, segmenter, translator)


def _write_tables(archive: Archive) -> None:
    ownership = Ownership(archive.folder, archive.folder / RECORDS / "tables.sha256", list)
    with guarded(lambda _: ownership):
        for table, columns in FOUND_COLUMNS.items():
            rows = [row | {"sample": name} for name, found in archive.records.items() for row in found[table]]
            write_csv(archive.folder / f"{table}.csv", pd.DataFrame(rows, columns=columns))


def segment_images(
    folder: Path,
    inputs: Sequence[Path],
    output: Path,
    *,
    mpp: float | None,
    scene: int | None,
    stain: str | None,
    through: Path | None,
    strength: float | None,
    label: str | None,
    min_area_um2: float | None,
) -> bool:
    """Returns whether every image was segmented."""
    segmenting = stored_segmenting(folder, through, strength)
    if label and segmenting.settings.class_names:
        raise Problem(f"{folder} has several classes, which keep their names. Leave out --label.")

    def segment(image: Image, file: Path) -> dict[str, list[dict[str, Any]]]:
        view = open_for_model(image.path, image.mpp, image.scene, segmenting.model)
        require_free(file, image.path, (".geojson", ".json"))
        found = segmenting.find(view, default_tissue(view.slide), label=label, least_um2=min_area_um2)
        found.write(file)
        return found.rows()

    images = find_images(inputs, output, mpp=mpp, scene=scene, stain=stain)
    if is_one_file(inputs, output):
        print(f"Wrote {len(segment(images[0], output)['objects'])} outlines to {output}")
        return True
    archive = Archive(output, ".geojson", (models_key(folder, through), strength, label, min_area_um2))
    archive.fill(images, segment)
    print(archive.summary())
    _write_tables(archive)
    return not archive.failures
