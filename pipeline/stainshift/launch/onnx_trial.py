"""Trying an exported network on one patch of its stain, before any job starts."""

from pathlib import Path

import numpy as np

from stainshift.cohort.samples import Sample
from stainshift.config.outside import OnnxSegmenterSettings, OnnxSettings
from stainshift.config.study import Study
from stainshift.core.errors import Problem
from stainshift.core.labels import IGNORED
from stainshift.networks.onnx import Floats, OnnxNetwork, class_logits
from stainshift.slides.annotations.annotation import Annotation, read_outlines
from stainshift.slides.formats import Pixels
from stainshift.slides.patches import object_windows, uniform_windows
from stainshift.slides.slide import Slide
from stainshift.slides.tissue.mask import find_tissue, overview

MOST_OUT_OF_RANGE = 0.25
"""The share of a translation's values that may lie well outside the range of its input."""
SCALING = "Check its mean, std and channel_order."


def _patch(
    folder: Path, study: Study, sample: Sample, settings: OnnxSettings
) -> tuple[Pixels, Pixels | None]:
    """On an object if the image has any, and then with its labels."""
    slide, classes = Slide(folder / sample.image.path, sample.mpp, sample.scene), study.annotation_classes
    view, side_px = slide.at(settings.mpp or study.mpp), settings.patch_px
    if sample.annotation and sample.objects:
        outlines = read_outlines(folder / sample.annotation.path, slide, classes)
        annotation = Annotation.select(outlines, classes, slide)
        window = object_windows(view, annotation, patch_px=side_px)[0]
        return view.read(window), annotation.labels(view, window)
    tissue, rng = find_tissue(overview(slide), study.tissue), np.random.default_rng(0)
    return view.read(uniform_windows(view, tissue, patch_px=side_px, count=1, rng=rng)[0]), None


def _require_logits(name: str, output: Floats, settings: OnnxSegmenterSettings) -> None:
    side_px = settings.patch_px
    if output.ndim != 4 or not 0 < output.shape[2] == output.shape[3] <= side_px:
        raise Problem(
            f"{name} gives an output of shape {output.shape}. A segmenter gives (N, classes, H, W), for its "
            f"whole input of {side_px} px or a square in its centre."
        )
    channels, output_px = output.shape[1:3]
    if (settings.scored_px or 0) > output_px:
        raise Problem(
            f"{name} gives an output of {output_px} px, so scored_px cannot be {settings.scored_px}."
        )
    chosen = len(set(settings.object_channels)) if settings.object_channels else channels - 1
    if settings.class_names and not chosen == len(settings.class_names) < channels:
        raise Problem(
            f"{name} has {channels} channels, and the study {len(settings.class_names)} classes besides the "
            "background. List a channel for each class under object_channels."
        )
    if channels > settings.outputs and settings.object_channels is None:
        raise Problem(
            f"{name} has {channels} classes. Which are the objects? Say so, as in object_channels: [1]."
        )
    if settings.object_channels and max(settings.object_channels) >= channels:
        raise Problem(f"{name} has the channels 0 to {channels - 1}. Correct object_channels.")
    if channels == 1 and output.min() >= 0 and output.max() <= 1:
        raise Problem(
            f"{name} gives values from 0 to 1 only, which are no logits. Export it without its sigmoid."
        )


def _segmenting(output: Floats, labels: Pixels | None, settings: OnnxSegmenterSettings) -> str:
    predicted = class_logits(output, settings)[0].argmax(axis=0)
    found = f"marks {(predicted > 0).mean():.0%}"
    if labels is None:
        return found
    start = (len(labels) - len(predicted)) // 2
    labels = labels[start : start + len(predicted), start : start + len(predicted)]
    marked, truth = (predicted > 0) & (labels != IGNORED), (labels > 0) & (labels != IGNORED)
    f1 = 2 * (marked & (predicted == labels)).sum() / max(1, marked.sum() + truth.sum())
    return f"{found} where {truth.mean():.0%} is annotated, with an F1 of {f1:.2f}"


def _translating(network: OnnxNetwork, rgb: Floats, output: Floats) -> str:
    if output.shape != rgb.shape:
        raise Problem(f"{network.name} gives an output of shape {output.shape} for an input of {rgb.shape}.")
    made = network.as_rgb(output)
    if (abs(made - 0.5) > 0.6).mean() > MOST_OUT_OF_RANGE:
        raise Problem(
            f"{network.name} gives values from {output.min():.3g} to {output.max():.3g}, which are not "
            f"scaled as its input was. {SCALING}"
        )
    return f"changes the colours by {255 * abs(made.clip(0, 1) - rgb).mean():.0f} of 255 levels"


def try_network(folder: Path, study: Study, sample: Sample, settings: OnnxSettings) -> tuple[int, str]:
    """The side of its output, and a sentence on what it did."""
    network = OnnxNetwork(folder / Path(settings.file).expanduser(), settings)
    pixels, labels = _patch(folder, study, sample, settings)
    rgb = (pixels.transpose(2, 0, 1)[None] / 255).astype(np.float32)
    output = network(rgb)
    if isinstance(settings, OnnxSegmenterSettings):
        _require_logits(network.name, output, settings)
        did = _segmenting(output, labels, settings)
    else:
        did = _translating(network, rgb, output)
    return output.shape[2], f"On one patch of {sample.sample}, {network.name} {did}."
