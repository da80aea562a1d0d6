"""Trying an exported network on a few patches of its stain, to learn how it is to be read."""

from pathlib import Path

import numpy as np

from stainshift.cohort.samples import Sample
from stainshift.config.outside import OnnxFacts, OnnxSegmenterSettings, OnnxSettings, OnnxTranslatorSettings
from stainshift.config.study import Study
from stainshift.core.errors import Problem
from stainshift.formats.pyramid import Pixels
from stainshift.launch.onnx_segmenter_trial import try_segmenter
from stainshift.launch.onnx_translator_trial import try_translator
from stainshift.networks.onnx import Floats, OnnxNetwork
from stainshift.slides.annotations.annotation import Annotation, read_outlines
from stainshift.slides.patches import object_windows, uniform_windows
from stainshift.slides.slide import Slide
from stainshift.slides.tissue.mask import find_tissue, overview

TISSUE_PATCHES = 3


def _patches(
    folder: Path, study: Study, sample: Sample, settings: OnnxSettings
) -> tuple[Floats, Pixels | None]:
    """Return (N, 3, S, S) RGB in [0, 1], and the first patch's labels if the image has an object for it."""
    slide, classes = Slide(folder / sample.image.path, sample.mpp, sample.scene), study.annotation_classes
    view, side_px, labels = slide.at(settings.mpp or study.mpp), settings.patch_px, None
    tissue, rng = find_tissue(overview(slide), study.tissue), np.random.default_rng(0)
    windows = list(uniform_windows(view, tissue, patch_px=side_px, count=TISSUE_PATCHES, rng=rng))
    if sample.annotation and sample.objects:
        outlines = read_outlines(folder / sample.annotation.path, slide, classes)
        annotation = Annotation.select(outlines, classes, slide)
        windows.insert(0, object_windows(view, annotation, patch_px=side_px)[0])
        labels = annotation.labels(view, windows[0])
    pixels = np.stack([view.read(window) for window in windows])
    return (pixels.transpose(0, 3, 1, 2) / 255).astype(np.float32), labels


def _output_number(network: OnnxNetwork, rgb: Floats) -> int:
    """Return the place of the output that the study names, or of the only one that can be meant."""
    settings, names, outputs = network.settings, network.output_names, network.all_outputs(rgb)
    listed = ", ".join(f"'{name}'" for name in names)
    if settings.output and settings.output not in names:
        raise Problem(f"{network.name} has no output '{settings.output}'. Name one of {listed}.")
    offered = [names.index(settings.output)] if settings.output else range(len(names))
    segments = isinstance(settings, OnnxSegmenterSettings)
    possible = [
        number
        for number in offered
        if (maps := network.as_maps(outputs[number])) is not None and (segments or maps.shape[1] == 3)
    ]
    if len(possible) > 1:
        raise Problem(
            f"{network.name} has the outputs {listed}. Which is the "
            f"{'segmentation' if segments else 'translation'}? Add `output:` with its name."
        )
    if not possible:
        shapes = " and ".join(str(getattr(outputs[number], "shape", "unknown")) for number in offered)
        kind, channels = ("segmenter", "classes") if segments else ("translator", "3")
        raise Problem(
            f"{network.name} gives an output of shape {shapes}. A {kind} gives squares, as (N, {channels}, "
            f"H, W) or (N, H, W, {channels}). Export it so."
        )
    return possible[0]


def try_network(
    folder: Path, study: Study, sample: Sample, settings: OnnxSettings, sha256: str
) -> tuple[OnnxFacts, str]:
    """Return how the network is to be read, and a sentence on what it did. Where that is open, ask."""
    network = OnnxNetwork(folder / Path(settings.file).expanduser(), settings)
    rgb, labels = _patches(folder, study, sample, settings)
    number = _output_number(network, rgb)
    maps = network.as_maps(network.all_outputs(rgb)[number])
    assert maps is not None
    facts = OnnxFacts(sha256=sha256, output_px=maps.shape[-1], output_number=number)
    if isinstance(settings, OnnxSegmenterSettings):
        facts, did = try_segmenter(network, settings, facts, maps.dtype, rgb, labels)
    else:
        assert isinstance(settings, OnnxTranslatorSettings)
        facts, did = try_translator(network, settings, facts, maps.dtype, rgb)
    return facts, f"On one patch of {sample.sample}, {network.name} {did}."
