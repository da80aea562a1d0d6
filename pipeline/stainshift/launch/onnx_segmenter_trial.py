"""Finding out what an exported segmenter's output holds, and which part of its input that covers."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stainshift.config.outside import OnnxFacts, OnnxSegmenterSettings, OutputValues
from stainshift.core.errors import Problem
from stainshift.core.labels import IGNORED
from stainshift.formats.pyramid import Pixels
from stainshift.networks.onnx import Floats, OnnxNetwork
from stainshift.networks.onnx_classes import class_logits, object_channels

MOST_MISMATCH = 0.5
"""Of an output that has moved with its input. Equal outputs have 0, and unrelated ones 1."""
GOOD_AGREEMENT, CLEARLY_BETTER = 0.6, 0.3
"""Correlations with the annotation, by which another reading of the channels is worth a question."""


def _mismatch(first: Floats, second: Floats) -> float:
    spread = float(sum(maps.var(axis=(0, 2, 3)).sum() for maps in (first, second)))
    return float(((first - second) ** 2).mean(axis=(0, 2, 3)).sum()) / spread if spread else math.inf


def _covered_px(network: OnnxNetwork, facts: OnnxFacts, rgb: Floats, output: Floats) -> int:
    """Return the side of the input's centre that a smaller output covers.

    The shapes cannot tell a crop from a coarse output. But when the input moves, a crop moves by as many
    pixels, and a coarse output by fewer.
    """
    side_px, output_px = rgb.shape[-1], facts.output_px
    ratio = side_px // output_px
    # A power of two keeps the patch in step with a network's pooling.
    cells = 2 ** int(math.log2(output_px / 2))

    def mismatch(covered_px: int) -> float:
        shift_px = round(cells * covered_px / output_px)
        moved = network(np.roll(rgb, shift_px, axis=3), facts.output_number)
        return _mismatch(moved[..., cells:], output[..., :-cells])

    # Convolutions without padding may crop an output that is coarse as well.
    sides = [output_px, side_px, output_px * ratio, output_px * 2 ** int(math.log2(ratio))]
    if (side_px - 1) % (output_px - 1) == 0:  # As in DeepLab, whose outermost cells reach past the input.
        sides.append(output_px * (side_px - 1) // (output_px - 1))
    mismatches = {covered_px: mismatch(covered_px) for covered_px in dict.fromkeys(sides)}
    best = min(mismatches, key=mismatches.__getitem__)
    if mismatches[best] > MOST_MISMATCH:
        raise Problem(
            f"{network.name} gives {output_px} px for an input of {side_px} px, and trying it did not show "
            f"what they cover. Write covered_px: {side_px} if they are a coarse map of the whole input, or "
            f"covered_px: {output_px} if they are its centre."
        )
    return best


def _with_extent(
    network: OnnxNetwork, settings: OnnxSegmenterSettings, facts: OnnxFacts, rgb: Floats, output: Floats
) -> OnnxFacts:
    side_px, output_px = settings.patch_px, facts.output_px
    if output_px > side_px:
        raise Problem(
            f"{network.name} gives {output_px} px for an input of {side_px} px. Export it with an output "
            "that is no larger than its input."
        )
    if settings.covered_px and not output_px <= settings.covered_px <= side_px:
        raise Problem(f"covered_px must lie between its output's {output_px} px and its input's {side_px}.")
    covered_px = settings.covered_px or (
        side_px if output_px == side_px else _covered_px(network, facts, rgb, output)
    )
    if (settings.scored_px or 0) > (most_px := min(covered_px, side_px)):
        raise Problem(f"{network.name} covers {most_px} px, so scored_px cannot be {settings.scored_px}.")
    return facts.model_copy(update={"enlarged_px": covered_px if covered_px > output_px else None})


def _are_probabilities(output: Floats) -> bool:
    return bool(output.min() >= 0 and output.max() <= 1)


def _is_softmax(output: Floats) -> bool:
    with np.errstate(over="ignore"):
        return any(np.allclose(shares.sum(axis=1), 1, atol=0.01) for shares in (output, np.exp(output)))


def _values(name: str, settings: OnnxSegmenterSettings, dtype: np.dtype[Any], output: Floats) -> OutputValues:
    """Return what an output holds whose channels do not compete, so that each needs a threshold."""
    whole_numbers = output.min() >= 0 and not (output % 1).any()
    may_be_a_steep_sigmoid = dtype.kind == "f" and output.max() <= 1 and not settings.class_names
    if output.shape[1] == 1 and whole_numbers and not may_be_a_steep_sigmoid:
        return "labels"
    if _are_probabilities(output):
        return "probabilities"
    if output.min() >= 0:
        raise Problem(
            f"{name} gives values from {output.min():.3g} to {output.max():.3g}, even for glass, which are "
            "neither logits nor probabilities. Check its mean and std, or export it with its logits."
        )
    return "logits"


def _has_background_channel(name: str, settings: OnnxSegmenterSettings, output: Floats) -> bool:
    """Return whether a channel stands for the background, once it is clear which stand for the classes."""
    channels, classes = output.shape[1], settings.outputs - 1
    listed, stated = set(settings.object_channels or ()), settings.background_channel
    if listed and max(listed) >= channels:
        raise Problem(f"{name} has the channels 0 to {channels - 1}. Correct object_channels.")
    if not listed and channels == classes and stated is None:
        raise Problem(
            f"{name} has {channels} channels, and the study {classes} classes besides the background. If it "
            f"has one for each class and none for the background, write object_channels: "
            f"{list(range(classes))}, in the order of the classes."
        )
    chosen = len(listed) or channels - (stated is not False)
    if settings.class_names and not chosen == classes == len(settings.object_channels or range(classes)):
        raise Problem(
            f"{name} has {channels} channels, and the study {classes} classes besides the background. List "
            "a channel for each class under object_channels."
        )
    if not listed and chosen > classes:
        raise Problem(
            f"{name} has {channels} classes. Which are the objects? Say so, as in object_channels: [1]."
        )
    if chosen == channels and (stated or _is_softmax(output)):
        raise Problem(f"One channel of {name} must be the background. Leave it out of object_channels.")
    if stated is not None:
        return stated
    if 0 in listed and chosen < channels and not _is_softmax(output):
        raise Problem(
            f"Channel 0 of {name} is listed as an object. Is one of its other channels the background? Write "
            "background_channel: true if so, or false if each class has a sigmoid of its own."
        )
    return chosen < channels


def _with_meaning(
    name: str, settings: OnnxSegmenterSettings, facts: OnnxFacts, dtype: np.dtype[Any], output: Floats
) -> OnnxFacts:
    """Return the facts with what the output's values and channels stand for."""
    if output.shape[1] > 1:
        if _has_background_channel(name, settings, output):
            return facts
        values = _values(name, settings, dtype, output)
        return facts.model_copy(update={"values": values, "background_channel": False})
    values, listed = _values(name, settings, dtype, output), settings.object_channels or ()
    if values != "labels" and (settings.class_names or any(listed)):
        raise Problem(
            f"{name} has one channel, and so one class. Give the study one class, and leave out "
            "object_channels."
        )
    if settings.class_names and listed and not len(set(listed)) == len(listed) == len(settings.class_names):
        raise Problem(f"{name} gives a label map. List its value for each class under object_channels.")
    return facts.model_copy(update={"values": values})


def _agreement(marked: Any, labels: Pixels) -> float:
    """Return the correlation of marked and annotated pixels, which is 0 for marking all or nothing."""
    found, truth = marked[labels != IGNORED], labels[labels != IGNORED] > 0
    return float(np.corrcoef(found, truth)[0, 1]) if found.size and found.std() and truth.std() else 0


def _question_the_background(
    name: str, output: Floats, channels: list[int], predicted: NDArray[np.intp], labels: Pixels
) -> None:
    """Ask if the annotation, on the pixels of this (C, h, w), says that channel 0 is not the background."""
    likely = output > (0.5 if _are_probabilities(output) else 0)
    readings = likely[0], likely.any(axis=0), likely[channels].any(axis=0)
    best = max(_agreement(marked, labels) for marked in readings)
    if best > max(GOOD_AGREEMENT, _agreement(predicted > 0, labels) + CLEARLY_BETTER):
        raise Problem(
            f"{name} fits the annotation far better if its channel 0 is not taken for the background. List "
            "the objects' channels under object_channels, and write background_channel: true if another "
            "is the background, or false if each class has a sigmoid of its own."
        )


def _at_output(labels: Pixels, facts: OnnxFacts) -> Pixels:
    """Return a patch's labels at the centres of the output's pixels."""
    covered_px = facts.enlarged_px or facts.output_px
    centres = (np.arange(facts.output_px) + 0.5) * covered_px / facts.output_px
    places = (len(labels) - covered_px) // 2 + centres.astype(int)
    places = places.clip(0, len(labels) - 1)
    return labels[np.ix_(places, places)]


def _finding(predicted: NDArray[np.intp], labels: Pixels | None) -> str:
    found = f"marks {(predicted > 0).mean():.0%}"
    if labels is None:
        return found
    marked, truth = (predicted > 0) & (labels != IGNORED), (labels > 0) & (labels != IGNORED)
    f1 = 2 * (marked & (predicted == labels)).sum() / max(1, marked.sum() + truth.sum())
    return f"{found} where {truth.mean():.0%} is annotated, with an F1 of {f1:.2f}"


def try_segmenter(
    network: OnnxNetwork,
    settings: OnnxSegmenterSettings,
    facts: OnnxFacts,
    dtype: np.dtype[Any],
    rgb: Floats,
    labels: Pixels | None,
) -> tuple[OnnxFacts, str]:
    """Return the facts on how its output is read, and what it marked on the first patch."""
    name, glass = network.name, 1 - rgb[:1] / 20
    output = network(np.concatenate([rgb, glass]), facts.output_number)
    facts = _with_extent(network, settings, facts, rgb, output[: len(rgb)])
    facts = _with_meaning(name, settings, facts, dtype, output)
    predicted = class_logits(output, settings, facts)[0].argmax(axis=0)
    if labels is not None:
        labels = _at_output(labels, facts)
        if output.shape[1] > 1 and facts.background_channel and settings.background_channel is None:
            _question_the_background(name, output[0], object_channels(settings, facts), predicted, labels)
    enlarged = f", from {facts.output_px} px that are enlarged to {facts.enlarged_px}"
    return facts, _finding(predicted, labels) + (enlarged if facts.enlarged_px else "")
