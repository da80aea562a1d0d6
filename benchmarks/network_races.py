"""The races of the networks. They need neither Snakemake nor a slide reader."""

from collections.abc import Iterator
from functools import partial
from statistics import median

import numpy as np
import plain
import torch
from racing import DEVICE, Race, seconds

from stainshift.networks.logistic_mixture import bits_per_dimension
from stainshift.networks.pixelcnn import PixelCNN
from stainshift.networks.unet import Segmenter
from stainshift.scoring.likelihood import tile_bits
from stainshift.study.method_settings import CycleGANSettings
from stainshift.study.presets import PAPER_NORMS, PRESETS
from stainshift.study.settings import ModelSettings, PixelCNNSettings, UNetSettings
from stainshift.training.patches import Patches
from stainshift.training.recipe import Recipe, TrainingData, recipe_class

ON_GPU = DEVICE.type == "cuda"


def recipe_of(settings: ModelSettings) -> Recipe:
    patch_px, labelled = settings.patch_requests()["train"].patch_px, isinstance(settings, UNetSettings)
    pixels = np.random.default_rng(0).integers(0, 256, (8, patch_px, patch_px, 3 + labelled), np.uint8)
    pixels[..., 3:] //= 128
    return recipe_class(settings)(settings, TrainingData([Patches([pixels])] * 2, None), 1, DEVICE)


def cyclegan() -> Iterator[Race]:
    for norm in PAPER_NORMS:
        ours = recipe_of(CycleGANSettings(patch_px=256, norm=norm))
        ours.optimisers[0].param_groups[0]["lr"] = ours.optimisers[1].param_groups[0]["lr"] = 2e-4
        real = [2 * torch.rand(1, 3, 256, 256, device=DEVICE) - 1 for _ in range(2)]
        baseline = partial(plain.CycleStep(ours.generators, ours.discriminators), real)
        goal = 3 if ON_GPU else 3.5 if norm == "instance" else 2
        yield Race(f"CycleGAN step, 256 px, {norm}", goal, partial(ours.step, 0), baseline)


def unet() -> Iterator[Race]:
    segmenter = Segmenter(UNetSettings()).to(DEVICE).eval().requires_grad_(False)
    rgb = torch.rand(1, 3, 508, 508, device=DEVICE)
    yield Race(
        "U-Net inference", 3 if ON_GPU else 5, partial(segmenter, rgb), partial(plain.segment, segmenter, rgb)
    )


def pixelcnn() -> Iterator[Race]:
    network, count = (
        PixelCNN(PixelCNNSettings()).to(DEVICE).eval().requires_grad_(False),
        256 if ON_GPU else 8,
    )
    tiles = Patches([np.random.default_rng(0).integers(0, 256, (count, 32, 32, 3), np.uint8)])
    pixels = tiles.take(range(count), DEVICE) / 127.5 - 1
    network.calibrate(pixels[:2])
    yield Race(
        f"PixelCNN++ scoring, {count} tiles",
        3 if ON_GPU else 3.5,
        partial(tile_bits, network, tiles, range(count)),
        lambda: bits_per_dimension(plain.predict_pixels(network, pixels), pixels),
    )


def waiting() -> Iterator[str]:
    """The U-Net's is the only recipe that does more than copy its patches."""
    for preset, rounds in (("cpu", 30), ("paper", 1)):
        recipe = recipe_of(UNetSettings(**PRESETS[preset].get("unet", {})))

        def prepare(recipe: Recipe = recipe) -> None:
            recipe.augmented(recipe.stored(list(range(8))))

        prepare()
        data, step = (
            median(seconds(work) for _ in range(rounds)) for work in (prepare, partial(recipe.step, 0))
        )
        yield f"U-Net step, preset {preset}: {step:.3g} s, of which {data / step:.1%} for data"
