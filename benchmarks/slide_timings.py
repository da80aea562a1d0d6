"""Timing the work on slides against its baselines. The slides are synthetic."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import openslide
import plain
import shapely
import torch
import torchstain
from PIL import Image
from stand_ins import write_slide
from timing import DEVICE, Comparison, in_each_format

from stainshift.config.models import UNetSettings
from stainshift.core.labels import BACKGROUND, OBJECT
from stainshift.networks.gan import Generator
from stainshift.networks.tensors import centre
from stainshift.scoring.mds1 import count_errors, labelled_tiles
from stainshift.segmentation.unet import UNetSegmenter
from stainshift.selftest.scorers import SPECK_UM2
from stainshift.slides.annotations.annotation import Annotation
from stainshift.slides.patches import tissue_colours
from stainshift.slides.slide import Slide, Window
from stainshift.slides.synthetic.phantom import Patient, Section
from stainshift.slides.tissue.mask import Tissue
from stainshift.translation.classical import Normaliser
from stainshift.translation.interface import SlideInfo, WindowTranslator
from stainshift.translation.methods.macenko import MACENKO

PATCHES = 40


def mds1(folder: Path) -> Iterator[Comparison]:
    """MDS1 on a JPEG slide of twice the working resolution. Only ours also matches objects.

    That takes longer the more there are, so both extremes are timed. Untrained U-Nets mark specks everywhere.
    """
    across, down = (8, 6) if DEVICE.type == "cuda" else (2, 1)
    slide = folder / "small.tif"
    write_slide(slide, 648 * across, 648 * down, mpp=0.25, seed=0)
    annotation = Annotation(
        [shapely.Point(600 + 1500 * n, 300 + 1200 * n).buffer(200) for n in range(down // 2 or 1)]
    )
    generator = Generator(width=32, blocks=9, norm="instance").to(DEVICE)
    unets = [UNetSegmenter(UNetSettings()).to(DEVICE).eval() for _ in range(5)]
    translator = WindowTranslator(512, lambda rgb: (generator(2 * rgb - 1) + 1) / 2)
    plain_generator = plain.plain_gan(generator)

    def ours() -> None:
        view = Slide(slide).at(0.5)
        count_errors(
            view, Tissue.everywhere(view), annotation, unets, translator, least_object_um2=[SPECK_UM2]
        )

    @torch.no_grad()
    def plainly() -> None:
        """Like ours, it reads and translates each tile once."""
        view = Slide(slide).at(0.5)
        for tile, labels, _ in labelled_tiles(view, Tissue.everywhere(view), annotation, view.blocks(324)):
            rgb = torch.tensor(view.read(tile.widened(512)), device=DEVICE).permute(2, 0, 1)[None]
            with plain.forward_pass(DEVICE):
                made = centre((plain_generator(rgb.contiguous() / 127.5 - 1) + 1) / 2, 508, 508)
                for unet in unets:
                    predicted = plain.segment(unet, made)[0].argmax(dim=0).cpu().numpy()
                    np.bincount((2 * predicted + (labels == OBJECT)).ravel())

    name = f"MDS1 of {across * down} tiles, five U-Nets"
    yield Comparison(f"{name} that mark noise", ours, in_each_format(plainly))
    for unet in unets:
        *_, last = (layer for layer in unet.modules() if isinstance(layer, torch.nn.Conv2d))
        last.bias.data[BACKGROUND] += 100
    yield Comparison(f"{name} that mark nothing", ours, in_each_format(plainly))


def patches(folder: Path) -> Iterator[Comparison]:
    """Reading at half the slide's resolution. Each round opens the slide anew, so no tile is cached."""
    slide = folder / "large.tif"
    write_slide(slide, 30_000, 30_000, mpp=0.25, seed=0)
    size = np.array(Slide(slide).pyramid.sizes[0]) // 2
    corners = np.random.default_rng(0).integers(0, size - 512, (PATCHES, 2)).tolist()

    def ours() -> None:
        opened = Slide(slide)
        view = opened.at(2 * opened.mpp)
        for x, y in corners:
            view.read(Window(x, y, 512, 512))

    def baseline() -> None:
        with openslide.OpenSlide(slide) as opened:
            for x, y in corners:
                region = opened.read_region((2 * x, 2 * y), 0, (1024, 1024)).convert("RGB")
                np.asarray(region.resize((512, 512), Image.Resampling.LANCZOS))

    yield Comparison(f"{PATCHES} random patches of 512 px", ours, {"OpenSlide and Pillow": baseline})


def macenko(folder: Path) -> Iterator[Comparison]:
    """Macenko against torchstain, from tiles in memory. Ours includes its fit to the slide."""
    rng = np.random.default_rng(0)
    section = Section(Patient.draw(rng), 1024, rng)
    reference, rgb = section.stained("Jones"), np.tile(section.stained("PAS"), (4, 4, 1))
    rgb = (rgb + rng.integers(0, 8, rgb.shape)).clip(max=255).astype(np.uint8)  # So that no tile repeats.
    Image.fromarray(rgb).save(folder / "field.bmp")
    view = Slide(folder / "field.bmp", 1).at(1)
    tiles = [torch.tensor(view.read(block)).permute(2, 0, 1) for block in view.blocks(512)]
    planar = [tile.float().contiguous() for tile in tiles]
    wanted = MACENKO.fit(torch.tensor(reference).flatten(0, 1))
    theirs = torchstain.normalizers.MacenkoNormalizer(backend="torch")
    theirs.fit(torch.tensor(reference).permute(2, 0, 1).float())

    def ours() -> None:
        own = MACENKO.fit(torch.from_numpy(tissue_colours(view, Tissue.everywhere(view), rng)))
        fitted = Normaliser(MACENKO, wanted).for_slide(SlideInfo("field", 1, own.tolist()))
        translator = fitted.seamless(512)
        for tile in tiles:
            translator(tile[None])

    yield Comparison(
        "Macenko on 64 tiles of 512 px",
        ours,
        {"torchstain": lambda: [theirs.normalize(tile, stains=False) for tile in planar]},
    )
