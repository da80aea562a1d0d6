"""`python -m inputs MM2 [patches] [models] [study]` writes what `features.py` works on, in this folder."""

import argparse
import json
import math
from pathlib import Path

import numpy as np
from features import PATCH_PX, SIZES, SMALL_PATCHES
from PIL import Image
from stand_ins import TILE_PX, write_outlines, write_slide

from stainshift.slides.synthetic.phantom import Patient, Section

SLIDE_MPP, MODEL_MPP, PHANTOM_PX = 0.5, 3, 512
TRAINING_PX = 3072
SPECK_UM2 = 1800
"""A tenth of the slides' annotated discs."""
STUDY = {"samples": "samples.csv", "source": "A", "mpp": MODEL_MPP, "preset": "smoke"}
SHEET = """image,annotation,stain,patient,split
../A.tif,../A.geojson,A,1,train
../B.tif,../B.geojson,B,2,train
slide.tif,slide.geojson,B,3,test
"""


def picture_of(tissue: list[str] | None) -> Image.Image:
    """Return a square of tissue at the slides' resolution, in whole tiles."""
    if tissue:
        picture, mpp = Image.open(tissue[0]).convert("RGB"), float(tissue[1])
    else:
        rng = np.random.default_rng(0)
        picture, mpp = Image.fromarray(Section(Patient.draw(rng), PHANTOM_PX, rng).stained("PAS")), MODEL_MPP
    zoom = mpp / SLIDE_MPP
    side_px = int(min(picture.size) * zoom / TILE_PX) * TILE_PX
    return picture.resize((side_px, side_px), Image.Resampling.BICUBIC, (0, 0, *[side_px / zoom] * 2))


def write_annotated(path: Path, side_px: int, picture: Image.Image | None, seed: int) -> None:
    write_slide(path, side_px, side_px, mpp=SLIDE_MPP, seed=seed, picture=picture)
    write_outlines(path.with_suffix(".geojson"), side_px, side_px, count=side_px**2 // 10**6, radius_px=150)


def write_untrained(folder: Path, kind: str, stains: tuple[str, ...]) -> None:
    import torch

    from stainshift.config.model_spec import ModelSpec
    from stainshift.selftest.sizes import settings_for
    from stainshift.store.models import StoredModel
    from stainshift.training.stand_ins import stand_in_recipe
    from stainshift.training.weights import copy_weights, store_untrained

    torch.manual_seed(0)
    settings = settings_for(kind, "cpu")
    model = ModelSpec(name=kind, key="0" * 12, settings=settings, seed=1, stains=stains, mpp=MODEL_MPP)
    if kind == "unet":  # It marks noise, of which a study's model would leave out all the specks.
        model = model.model_copy(update={"least_object_um2": (SPECK_UM2,)})
    network = stand_in_recipe(settings, torch.device("cpu")).product()
    store_untrained(model, copy_weights(network), StoredModel(folder), seconds=0)


def main(options: argparse.Namespace) -> None:
    picture = picture_of(options.tissue)
    for size, factor in SIZES.items():
        Path(size).mkdir(exist_ok=True)
        side_px = round(1000 * math.sqrt(options.mm2 * factor) / SLIDE_MPP)
        write_annotated(Path(size, "slide.tif"), side_px, picture, seed=0)
        if "patches" in options.parts:
            Path(size, "patches").mkdir()
            seen = picture.reduce(round(MODEL_MPP / SLIDE_MPP))
            corners = np.random.default_rng(0).integers(0, seen.width - PATCH_PX, (SMALL_PATCHES * factor, 2))
            for number, (x, y) in enumerate(corners):
                seen.crop((x, y, x + PATCH_PX, y + PATCH_PX)).save(f"{size}/patches/{number}.png")
        if "study" in options.parts:
            Path(size, "samples.csv").write_text(SHEET)
            Path(size, "study.yaml").write_text(json.dumps(STUDY | {"methods": ["cyclegan-instance"]}))
    if "study" in options.parts:
        for seed, stain in enumerate("AB", 1):
            write_annotated(Path(f"{stain}.tif"), TRAINING_PX, None, seed)
    if "models" in options.parts:
        write_untrained(Path("translator"), "cyclegan-residual", ("A", "B"))
        if not Path("segmenter").exists():
            write_untrained(Path("segmenter"), "unet", ("A",))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mm2", type=float)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--tissue", nargs=2, metavar=("IMAGE", "MPP"))
    main(parser.parse_args())
