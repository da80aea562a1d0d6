"""The baselines of `normalising.py`: what a careful user would write to normalise or translate a slide.

Each works tile by tile in a pool of threads, gathers the tiles in a raw file, and has libvips write that as a
pyramid with the compression that we use.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pyvips
import torch
from numpy.typing import NDArray

TILE_PX, CONTEXT_PX = 512, 64
DOWNSAMPLE = 2
LIGHT = 256


def write(
    options: argparse.Namespace, tile_at: Callable[[int, int], NDArray], width: int, height: int, threads: int
) -> None:
    raw = options.output.with_suffix(".raw")
    pixels = np.memmap(raw, np.uint8, "w+", shape=(height, width, 3))

    def fill(corner: tuple[int, int]) -> None:
        y, x = corner
        pixels[y : y + TILE_PX, x : x + TILE_PX] = tile_at(x, y)[: height - y, : width - x]

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, product(range(0, height, TILE_PX), range(0, width, TILE_PX))))
    quality = options.jpeg_quality
    compression = {"compression": "jpeg", "Q": quality} if quality else {"compression": "deflate", "level": 1}
    image = pyvips.Image.new_from_memory(pixels, width, height, 3, "uchar").copy(interpretation="srgb")
    image.tiffsave(
        options.output,
        tile=True,
        tile_width=TILE_PX,
        tile_height=TILE_PX,
        pyramid=True,
        bigtiff=True,
        **compression,
    )
    raw.unlink()


def normalise(options: argparse.Namespace) -> None:
    """torchstain's Macenko, fitted once. Its `normalize` fits every tile, which is slow and has seams."""
    from torchstain.torch.normalizers import TorchMacenkoNormalizer

    def fitted(path: Path) -> TorchMacenkoNormalizer:
        normaliser = TorchMacenkoNormalizer()
        normaliser.fit(torch.tensor(pyvips.Image.thumbnail(path, 512).numpy()).permute(2, 0, 1), Io=LIGHT)
        return normaliser

    source, wanted = fitted(options.slide), fitted(options.model)
    matrix = ((wanted.HERef * wanted.maxCRef / source.maxCRef) @ torch.linalg.pinv(source.HERef)).T
    slide, threads = pyvips.Image.new_from_file(options.slide), torch.get_num_threads()
    torch.set_num_threads(1)

    def tile_at(x: int, y: int) -> NDArray:
        tile = slide.crop(x, y, min(TILE_PX, slide.width - x), min(TILE_PX, slide.height - y)).numpy()
        density = -torch.log((torch.tensor(tile).float() + 1) / LIGHT)
        return (LIGHT * torch.exp(-density @ matrix)).clamp(max=255).byte().numpy()

    write(options, tile_at, slide.width, slide.height, threads)


def translate(options: argparse.Namespace) -> None:
    """OpenSlide, Pillow, and autocast where it is native. Tiles overlap as ours do, and glass is copied."""
    import openslide
    import plain
    from PIL import Image

    from stainshift.networks.precision import fast_convolutions

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    generator = plain.plain_gan(torch.load(options.model, weights_only=False))
    for name, part in generator.named_children() if not isinstance(generator, torch.nn.Sequential) else ():
        generator.set_submodule(name, plain.plain_gan(part))
    generator.to(device).eval()
    slide, side_px = openslide.OpenSlide(options.slide), TILE_PX + 2 * CONTEXT_PX

    @torch.no_grad()
    def tile_at(x: int, y: int) -> NDArray:
        corner = DOWNSAMPLE * (x - CONTEXT_PX), DOWNSAMPLE * (y - CONTEXT_PX)
        region = slide.read_region(corner, 0, (DOWNSAMPLE * side_px,) * 2).convert("RGB")
        rgb = np.array(region.resize((side_px, side_px), Image.Resampling.LANCZOS))
        inner = np.s_[CONTEXT_PX:-CONTEXT_PX, CONTEXT_PX:-CONTEXT_PX]
        if rgb[inner].mean() < 238:
            with fast_convolutions(device):
                made = generator(torch.from_numpy(rgb).to(device).permute(2, 0, 1)[None] / 127.5 - 1)
            rgb = ((made[0].float() + 1) * 127.5).round().clamp(0, 255).byte().permute(1, 2, 0).cpu().numpy()
        return rgb[inner]

    width, height = (px // DOWNSAMPLE for px in slide.dimensions)
    write(options, tile_at, width, height, threads=1)  # torch has the threads.


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("work", choices=["normalise", "translate"])
    parser.add_argument("model", type=Path, help="The reference, or the generator.")
    parser.add_argument("slide", type=Path)
    parser.add_argument("-o", "--output", type=Path)
    parser.add_argument("--jpeg-quality", type=int)
    arguments = parser.parse_args()
    {"normalise": normalise, "translate": translate}[arguments.work](arguments)
