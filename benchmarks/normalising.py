"""`normalise` and `translate` on a whole slide, as commands, against the scripts of `normalising_peers.py`.

python benchmarks/normalising.py [lossless jpeg cyclegan-residual cyclegan] [--megapixels 100] [--rounds 3]
                                 [--tissue IMAGE] [--alone]

The slide is a JPEG pyramid that repeats one picture: a phantom's, or the centre of `--tissue`. A tenth of it
is glass. The translators are untrained, of preset `cpu`, and work at half its resolution. Both sides get
OMP_NUM_THREADS threads, by default one. It fails if a command of ours passes 2 GB.
"""

import argparse
import math
import os
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from measuring import Cost, cost, times

NORMALISING, TRANSLATING = (
    {"lossless": [], "jpeg": ["--jpeg-quality", "90"]},
    ["cyclegan-residual", "cyclegan"],
)
MPP, TILE_PX, PICTURE_PX = 0.5, 256, 1024
MOST_MB = 2000


def write_inputs(folder: Path, megapixels: float, tissue: Path | None, kinds: list[str]) -> None:
    """It runs in a process of its own, since a child's peak memory is never less than its parent's."""
    import imagecodecs
    import numpy as np
    import tifffile
    from PIL import Image

    from stainshift.slides.slide import Window
    from stainshift.slides.synthetic.phantom import Patient, Section
    from stainshift.translation.normalised_images import open_at_any_scale

    rng = np.random.default_rng(0)
    if tissue:
        slide = open_at_any_scale(tissue)[0]
        picture = slide.at(slide.mpp).read(Window.around(slide.width / 2, slide.height / 2, PICTURE_PX))
    else:
        picture = Section(Patient.draw(rng), PICTURE_PX, rng).stained("PAS")
    Image.fromarray((255 * (picture / 255) ** (1.2, 0.8, 1)).astype(np.uint8)).save(folder / "reference.png")
    glass = imagecodecs.jpeg8_encode(rng.normal(242, 1, (TILE_PX, TILE_PX, 3)).astype(np.uint8), level=70)
    side_px = TILE_PX * round(1000 * math.sqrt(megapixels) / TILE_PX)
    with tifffile.TiffWriter(folder / "slide.tif", bigtiff=True) as tiff:
        for factor in (1, 4, 16):
            level = np.tile(np.asarray(Image.fromarray(picture).reduce(factor)), (factor, factor, 1))
            tiles = {
                (x, y): imagecodecs.jpeg8_encode(level[y : y + TILE_PX, x : x + TILE_PX].copy(), level=70)
                for x in range(0, PICTURE_PX, TILE_PX)
                for y in range(0, PICTURE_PX, TILE_PX)
            }
            places = range(0, side_px // factor, TILE_PX)
            tiff.write(
                (
                    glass if (x + TILE_PX) * factor < side_px / 10 else tiles[x % PICTURE_PX, y % PICTURE_PX]
                    for y in places
                    for x in places
                ),
                shape=(side_px // factor, side_px // factor, 3),
                dtype="uint8",
                tile=(TILE_PX, TILE_PX),
                compression="jpeg",
                photometric="rgb",
                subfiletype=int(factor > 1),
                resolution=(1e4 / MPP / factor,) * 2,
                resolutionunit="centimeter",
                metadata=None,
            )
    for kind in kinds:
        write_translator(folder / kind, kind)


def write_translator(folder: Path, kind: str) -> None:
    import torch

    from stainshift.config.model_spec import ModelSpec
    from stainshift.selftest.sizes import settings_for
    from stainshift.store.models import StoredModel
    from stainshift.training.stand_ins import stand_in_recipe
    from stainshift.training.weights import copy_weights, store_untrained

    settings = settings_for(kind, "cpu")
    model = ModelSpec(name=kind, key="0" * 12, settings=settings, seed=1, stains=("A", "B"), mpp=2 * MPP)
    generators = stand_in_recipe(settings, torch.device("cpu")).product()
    store_untrained(model, copy_weights(generators), StoredModel(folder), seconds=0)
    torch.save(generators[0], folder / "generator.pt")


def cost_of_slide(folder: Path, module: str, *arguments: str) -> Cost:
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    return cost(folder, module, *arguments, "slide.tif", "-o", "out/slide.tif")


def compare(folder: Path, name: str, rounds: int, alone: bool) -> float:
    """Print our cost, and how many times as long the script takes. Return our peak memory."""
    if name in NORMALISING:
        ours = ["normalise", "--like", "reference.png", "--method", "macenko", *NORMALISING[name]]
        theirs = ["normalise", "reference.png", *NORMALISING[name]]
    else:
        ours, theirs = ["translate", name, "--to", "A"], ["translate", f"{name}/generator.pt"]
    commands = [("stainshift", *ours), ("normalising_peers", *theirs)][: 1 if alone else 2]
    costs = [[cost_of_slide(folder, *command) for command in commands] for _ in range(rounds)]
    for side, of_side in zip(("ours", "the script"), zip(*costs, strict=True), strict=False):
        typical = Cost(*map(median, zip(*of_side, strict=True)))
        print(f"{name}, {side}: {typical.cpu_s:.1f} CPU s, {typical.wall_s:.1f} s, {typical.peak_mb:.0f} MB")
    for field, title in () if alone else enumerate(("CPU", "wall")):
        ratios = [script[field] / command[field] for command, script in costs]
        print(f"{name}, {title} time: {times(ratios)}", flush=True)
    return max(command.peak_mb for command, *_ in costs)


def main(folder: Path) -> bool:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*", default=[*NORMALISING, *TRANSLATING])
    parser.add_argument("--megapixels", type=float, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tissue", type=Path)
    parser.add_argument("--alone", action="store_true", help="Time only our commands.")
    options = parser.parse_args()
    os.environ["VIPS_CONCURRENCY"] = os.environ.setdefault("OMP_NUM_THREADS", "1")
    kinds = [name for name in options.names if name not in NORMALISING]
    with ProcessPoolExecutor(1) as writer:
        writer.submit(write_inputs, folder, options.megapixels, options.tissue, kinds).result()
    return max(compare(folder, name, options.rounds, options.alone) for name in options.names) < MOST_MB


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch)) else "Over 2 GB.")
