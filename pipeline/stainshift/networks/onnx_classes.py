"""Turning what an exported segmenter gives into the logits of a study's classes."""

import numpy as np

from stainshift.config.outside import OnnxFacts, OnnxSegmenterSettings
from stainshift.core.errors import Problem
from stainshift.networks.onnx import Floats

LEAST_PROBABILITY = 1e-6


def object_channels(settings: OnnxSegmenterSettings, facts: OnnxFacts) -> list[int]:
    """Return the channels, or the values of a label map, that stand for the study's classes."""
    first = 1 if facts.background_channel else 0
    return list(settings.object_channels or range(first, first + settings.outputs - 1))


def _from_labels(labels: Floats, settings: OnnxSegmenterSettings, values: list[int]) -> Floats:
    unknown = labels[~np.isin(labels, [0, *values])]
    if unknown.size and settings.object_channels is None:
        raise Problem(
            f"{settings.file} gives a label map with the value {unknown.max():g}. Which values are the "
            f"objects? Say so, as in object_channels: [{unknown.max():g}]. If these are no labels, export "
            "it with its logits."
        )
    return np.concatenate([np.where(labels == value, 1, -1) for value in values], axis=1, dtype=np.float32)


def class_logits(output: Floats, settings: OnnxSegmenterSettings, facts: OnnxFacts) -> Floats:
    """Return a segmenter's (N, C, h, w) as the logits of the background and then of each of the classes."""
    channels, background = object_channels(settings, facts), np.zeros_like(output[:, :1])
    if facts.values == "probabilities":
        output = output.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        output = np.log(output / (1 - output))
    if facts.values == "labels":
        objects = _from_labels(output, settings, channels)
    elif output.shape[1] == 1:
        objects = output
    else:
        objects = output[:, channels]
        if facts.background_channel:
            background = np.delete(output, channels, axis=1).max(axis=1, keepdims=True)
    if not settings.class_names:
        objects = objects.max(axis=1, keepdims=True)
    return np.concatenate([background, objects], axis=1)
