"""The scorers and translators, with untrained networks on a synthetic slide, held against float32."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import shapely
import torch
from numpy.typing import NDArray

from stainshift.config.presets import Preset
from stainshift.config.registry import method_kinds
from stainshift.networks.precision import in_float32, precision
from stainshift.networks.tensors import centre
from stainshift.scoring.label_free import respond
from stainshift.scoring.likelihood import tile_bits
from stainshift.scoring.mds1 import count_errors
from stainshift.segmentation.tiling import predictions
from stainshift.segmentation.unet import UNetSegmenter
from stainshift.selftest.sizes import settings_for
from stainshift.slides.annotations.annotation import Annotation
from stainshift.slides.slide import Slide
from stainshift.slides.synthetic.phantom import Patient, Section
from stainshift.slides.tissue.mask import Tissue
from stainshift.slides.writing import write_pyramid
from stainshift.training.patches import Patches
from stainshift.training.stand_ins import stand_in_recipe
from stainshift.training.timing import free_memory, peak_mb, seconds_each
from stainshift.training.weights import copy_weights, save_weights
from stainshift.translation.classical import Normaliser, statistics_for
from stainshift.translation.interface import Place, SlideInfo, Translator, translator_from
from stainshift.translation.whole_slide import block_px, for_blocks, translated_blocks

CPU = torch.device("cpu")
TILE_PX = 512
UNETS = 5
SPECK_UM2 = 3000
"""As in a study of glomeruli. Without a limit, each dot of an untrained network would count as an object."""
ALLOWED_ERROR = 0.3
"""Untrained networks have flat outputs, in which rounding reaches 0.1. A wrong result is off by about 1."""
Output = NDArray[Any]


@dataclass(frozen=True)
class Work:
    name: str
    run: Callable[[], Output]
    timed: Callable[[], object] | None = None
    """What a job does, if that is more than `run`."""
    exact: Callable[[], Output] | None = None
    """The reference, for work that is in float32 anyway: the same on the CPU."""


@dataclass(frozen=True)
class Scored:
    name: str
    seconds: float
    memory_mb: float | None
    error: float | None
    """The mean difference from float32, as a share of the outputs' spread. None if it is the same code."""

    @property
    def fault(self) -> str | None:
        return None if (self.error or 0) <= ALLOWED_ERROR else f"it is {self.error:.0%} off from float32"


class StandIns:
    """A slide of phantom tissue, and untrained models of a preset's sizes."""

    def __init__(self, preset: Preset, device: torch.device, folder: Path, tiles_across: int) -> None:
        self.preset, self.device, self.folder = preset, device, folder
        rng = np.random.default_rng(0)
        section = Section(Patient.draw(rng), TILE_PX, rng)
        self.rgb, self.reference = section.stained("PAS"), section.stained("Jones")
        side_px = tiles_across * TILE_PX
        path = folder / "slide.tif"
        write_pyramid(
            path, [self.rgb] * tiles_across**2, tile_px=TILE_PX, width=side_px, height=side_px, mpp=1
        )
        self.view = Slide(path).at(1)
        self.tissue = Tissue.everywhere(self.view)
        self.annotation = Annotation([shapely.Point(side_px / 2, side_px / 2).buffer(TILE_PX / 4)])

    def patches(self, side_px: int, count: int) -> NDArray[np.uint8]:
        return np.stack([self.view.read(block) for block in self.view.blocks(side_px)[:count]])

    def network(self, kind: str) -> Any:
        return (
            stand_in_recipe(settings_for(kind, self.preset), self.device)
            .product()
            .eval()
            .requires_grad_(False)
        )

    def translator(self, kind: str) -> Translator:
        weights = self.folder / f"{kind}.safetensors"
        save_weights(weights, copy_weights(self.network(kind)) if method_kinds()[kind].recipe else {})
        return translator_from(settings_for(kind, self.preset), weights, 0, self.device)

    def normaliser(self, kind: str, device: torch.device) -> Translator:
        method = statistics_for(kind)
        own, wanted = (method.fit(torch.tensor(rgb).flatten(0, 1)) for rgb in (self.rgb, self.reference))
        return Normaliser(method, wanted.to(device)).for_slide(SlideInfo("selftest", 1, own.tolist()))

    @cached_property
    def cyclegan(self) -> Translator:
        return self.translator("cyclegan")

    @cached_property
    def unets(self) -> list[UNetSegmenter]:
        """Untrained U-Nets, each shifted to mark about half of the translated pixels, so errors show."""
        unets = [self.network("unet") for _ in range(UNETS)]
        patch_px = unets[0].settings.patch_px
        stored = Patches([self.patches(self.cyclegan.covering_px(patch_px), 1)]).take([0], self.device)
        rgb = centre(self.cyclegan.translate(stored, [Place(0, 0)]), patch_px, patch_px) / 255
        for unet in unets:
            unet.unet.head.weight.normal_(std=0.1)
            unet.unet.head.bias[1] -= unet(rgb).diff(dim=1).median()
        return unets

    def whole_slide(self, translator: Translator, device: torch.device) -> Output:
        size_px = block_px(translator)
        blocks = self.view.blocks(size_px)
        seamless = for_blocks(translator, size_px)
        return np.stack(list(translated_blocks(self.view, self.tissue, seamless, blocks, device)))


def mds1(stand_ins: StandIns) -> Work:
    view, unets = stand_ins.view, stand_ins.unets
    tiles = [(tile, None) for tile in view.blocks(unets[0].settings.scored_px)]
    return Work(
        f"MDS1, {len(tiles)} tiles, {UNETS} U-Nets",
        lambda: np.stack(
            [found.labels for _, _, found in predictions(view, tiles, unets, stand_ins.cyclegan)]
        ),
        timed=lambda: count_errors(
            view,
            stand_ins.tissue,
            stand_ins.annotation,
            unets,
            stand_ins.cyclegan,
            least_object_um2=[SPECK_UM2],
        ),
    )


def _label_free(stand_ins: StandIns) -> Work:
    patches = stand_ins.patches(stand_ins.unets[0].settings.patch_px, 8)
    return Work(
        f"U-Net features, {len(patches)} patches",
        lambda: np.asarray(respond(stand_ins.unets, patches).features),
    )


def _likelihoods(stand_ins: StandIns) -> Work:
    network = stand_ins.network("pixelcnn")
    tiles = Patches([stand_ins.patches(TILE_PX, 2)], network.settings.tile_px)
    indices = range(0, len(tiles), max(1, len(tiles) // 512))
    return Work(f"Likelihoods, {len(indices)} tiles", lambda: tile_bits(network, tiles, indices))


def _classes(stand_ins: StandIns) -> Work:
    network, patches = stand_ins.network("classification"), Patches([stand_ins.patches(224, 64)])

    def run() -> Output:
        return (
            torch.cat([network(stored / 255) for stored in patches.batches(64, stand_ins.device)])
            .cpu()
            .numpy()
        )

    return Work(f"Classes, {len(patches)} patches", run)


def _whole_slide(stand_ins: StandIns, kind: str) -> Work:
    name = f"{method_kinds()[kind].title}, slide of {stand_ins.view.width} px"
    device = stand_ins.device
    if method_kinds()[kind].fitted_per_slide:
        here, on_cpu = stand_ins.normaliser(kind, device), stand_ins.normaliser(kind, CPU)
        exact = None if device == CPU else lambda: stand_ins.whole_slide(on_cpu, CPU)
        return Work(name, lambda: stand_ins.whole_slide(here, device), exact=exact)
    translator = stand_ins.translator(kind)
    return Work(name, lambda: stand_ins.whole_slide(translator, device))


def _score(work: Work, device: torch.device) -> Scored:
    free_memory(device)
    found = work.run().astype(np.float32)
    error = None
    seconds = median(seconds_each(work.timed or work.run, device, rounds=1))
    memory_mb = peak_mb(device)
    if work.exact or precision(device) != "float32":
        with in_float32():
            exact = (work.exact or work.run)().astype(np.float32)
        error = float(abs(found - exact).mean() / abs(exact - exact.mean()).mean())
    return Scored(work.name, seconds, memory_mb, error)


def try_scorers(preset: Preset, device: torch.device, folder: Path) -> Iterator[Scored]:
    stand_ins = StandIns(preset, device, folder, tiles_across=4 if device.type == "cuda" else 1)
    for make in (mds1, _label_free, _likelihoods, _classes):
        yield _score(make(stand_ins), device)
    for kind in method_kinds():
        yield _score(_whole_slide(stand_ins, kind), device)
