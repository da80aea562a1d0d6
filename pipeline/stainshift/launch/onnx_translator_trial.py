"""Finding out whether an exported translator's output is scaled as the study says."""

from typing import Any

import numpy as np

from stainshift.config.outside import OnnxFacts, OnnxTranslatorSettings
from stainshift.core.errors import Problem
from stainshift.networks.onnx import Floats, OnnxNetwork

Range = tuple[float, float]
USUAL_RANGES: tuple[Range, ...] = (0, 1), (-1, 1), (0, 255)
OVERSHOOT, MOST_OVERSHOOTING = 0.1, 0.25
"""A quarter of a translation's values may lie more than a tenth of the range outside it."""
FAR_BELOW_BLACK, MOST_FAR_BELOW_BLACK = -0.25, 0.005
"""Tissue is never black, so an output for tissue has no reason to overshoot that end by much."""
LEAST_FOR_BLACK = -0.6
"""A generator that ends in tanh gives less than this for black, if it is misread as running from 0 to 1."""
MOST_OF_THE_RANGE = 0.75
"""An output that keeps to a usual range which is less than this share of its input's is in doubt."""
NEARLY_BLACK = 0.1


def _extremes(rgb: Floats) -> Floats:
    """Return patches that draw out a translator's darkest and brightest, which pale tissue does not."""
    darkest, brightest = np.quantile(rgb[0], [0.02, 0.98])
    stretched = ((rgb[0] - darkest) / max(brightest - darkest, 1e-3)).clip(0, 1)
    return np.stack([stretched, rgb[0] / 10, 1 - rgb[0] / 10]).astype(np.float32)


def _narrowest_range(values: Floats) -> Range | None:
    """Return the narrowest usual range that holds the values, allowing for some overshoot."""
    for black, white in USUAL_RANGES:
        scaled = (values - black) / (white - black)
        if abs(scaled - 0.5).max() <= 0.5 + 1.5 * OVERSHOOT and scaled.max() > NEARLY_BLACK:
            return black, white
    return None


def _seems_scaled_otherwise(network: OnnxNetwork, tissue: Floats, every: Floats) -> bool:
    """Return whether its outputs, for tissue and for the extremes too, fit another range than its input's."""
    fitting = _narrowest_range(every)
    if fitting and (fitting[1] - fitting[0]) * network.std.max() < MOST_OF_THE_RANGE:
        return True
    if np.ptp(network.mean) or np.ptp(network.std):  # Scaling by channel is wider than -1 to 1 already.
        return False
    too_dark = (network.as_rgb(tissue, None) < FAR_BELOW_BLACK).mean() > MOST_FAR_BELOW_BLACK
    return bool(too_dark or network.as_rgb(every, None).min() < LEAST_FOR_BLACK)


def try_translator(
    network: OnnxNetwork,
    settings: OnnxTranslatorSettings,
    facts: OnnxFacts,
    dtype: np.dtype[Any],
    rgb: Floats,
) -> tuple[OnnxFacts, str]:
    """Return the facts with its output's range, and what it did to the first patch."""
    if facts.output_px != settings.patch_px:
        raise Problem(
            f"{network.name} gives an output of shape {(1, 3, facts.output_px, facts.output_px)} for an "
            f"input of {settings.patch_px} px. A translation covers its input pixel by pixel. Export it with "
            "a last step that enlarges a coarse output, or with padding where it crops."
        )
    stated = settings.output_range or ((0, 255) if dtype.kind != "f" else None)
    every = network(np.concatenate([rgb, _extremes(rgb)]), facts.output_number)
    tissue = every[: len(rgb)]
    made = network.as_rgb(tissue, stated)
    unusable = (abs(made - 0.5) > 0.5 + OVERSHOOT).mean() > MOST_OVERSHOOTING or made.max() < NEARLY_BLACK
    if unusable or (stated is None and _seems_scaled_otherwise(network, tissue, every)):
        black, white = _narrowest_range(every) or (-1, 1)
        raise Problem(
            f"{network.name} gives values from {every.min():.3g} to {every.max():.3g}, which seem not scaled "
            f"as {'output_range says' if stated else 'its input was'}. Check that mean and std give the "
            "range that it takes, and state the range that it gives, as in "
            f"output_range: [{black}, {white}]."
        )
    if stated and not np.allclose(made, network.as_rgb(tissue, None), atol=1e-4):
        facts = facts.model_copy(update={"output_range": (float(stated[0]), float(stated[1]))})
    return facts, f"changes the colours by {255 * abs(made[0].clip(0, 1) - rgb[0]).mean():.0f} of 255 levels"
