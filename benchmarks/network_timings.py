"""Timing the networks against their baselines. Training steps are set up as `stainshift selftest` does it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import plain
import timing
import torch
from timing import DEVICE, Comparison, in_each_format

from stainshift.config.methods.cyclegan import CycleGANSettings
from stainshift.config.models import PAPER_NORMS, ModelSettings, PixelCNNSettings, UNetSettings
from stainshift.networks.logistic_mixture import bits_per_dimension
from stainshift.scoring.likelihood import tile_bits
from stainshift.selftest.trainers import prepared_trial, together_then_alone, workers_at_once
from stainshift.training.stand_ins import stand_in_recipe
from stainshift.training.updates import EagerUpdate, take_step

ON_GPU = DEVICE.type == "cuda"
CYCLEGANS = [CycleGANSettings(patch_px=512 if ON_GPU else 256, norm=norm) for norm in PAPER_NORMS]
PIXELCNN = PixelCNNSettings(batch_size=64 if ON_GPU else 4)


def _time_step(settings: ModelSettings, cache: Path | None) -> Iterator[str | None]:
    """Prepare a training step, then yield the line with its timing.

    Ours includes reading its patches and sending them. The baselines start with them on the device.
    """
    trial = prepared_trial(settings, DEVICE, cache)
    yield None
    recipe = trial.recipe
    pixels = [(stored.to(DEVICE) / 127.5 - 1).contiguous() for stored in recipe.read(0).values()]
    if isinstance(settings, CycleGANSettings):
        name = f"CycleGAN step, {settings.patch_px} px, {settings.norm}"
        plainly = partial(plain.CycleStep(recipe.generators, recipe.discriminators), pixels)
    else:
        name = f"PixelCNN++ step, {len(pixels[0])} tiles"
        plainly = partial(plain.PixelStep(recipe.network), pixels[0])
    step = recipe.steps // 2
    eager = {"our eager step": partial(take_step, recipe, EagerUpdate(recipe), step)} if cache else {}
    yield timing.compare(
        Comparison(name, partial(take_step, recipe, trial.tuned, step), in_each_format(plainly) | eager)
    )


def steps(trainers: list[ModelSettings], folder: Path) -> Iterator[str]:
    at_once, cache = (workers_at_once(DEVICE), folder / "compiled") if ON_GPU else (1, None)
    for settings, line in together_then_alone(_time_step, trainers, at_once, cache):
        yield line if isinstance(line, str) else f"{settings.title} failed: {line}"


def unet() -> Iterator[Comparison]:
    segmenter = stand_in_recipe(UNetSettings(), DEVICE).product().eval().requires_grad_(False)
    rgb = torch.rand(8 if ON_GPU else 1, 3, 508, 508, device=DEVICE)

    def plainly() -> None:
        with plain.forward_pass(DEVICE):
            plain.segment(segmenter, rgb)

    yield Comparison(
        f"U-Net inference, batch of {len(rgb)}", partial(segmenter, rgb), in_each_format(plainly)
    )


def likelihoods() -> Iterator[Comparison]:
    recipe, indices = stand_in_recipe(PIXELCNN, DEVICE), range(256 if ON_GPU else 8)
    network, pixels = recipe.product().eval(), recipe.tiles.take(indices, DEVICE) / 127.5 - 1

    def plainly() -> None:
        with plain.forward_pass(DEVICE):
            predicted = plain.predict_pixels(network, pixels)
        bits_per_dimension(predicted, pixels)

    ours = partial(tile_bits, network, recipe.tiles, indices)
    yield Comparison(f"PixelCNN++ scoring, {len(indices)} tiles", ours, in_each_format(plainly))
