"""The measures of Table I, against stored values from other implementations.

FSIM, SSIM and MS-SSIM are piq 0.8.0's. ERGAS, and MS-SSIM at odd sides, where piq pads, are torchmetrics
1.9.0's. The others are sewar 0.4.5's; UQI is its SSIM with an 8 px box and vanishing constants.
"""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from stainshift.scoring import dyes
from stainshift.scoring.image_quality import all_measures

STORED = json.loads((Path(__file__).parents[1] / "stored" / "image-quality.json").read_text())


def cases():
    """Each is a reference and an image."""
    rng = np.random.default_rng(0)

    def textured(height, width):
        grains = (ndimage.gaussian_filter(rng.standard_normal((height, width, 3)), (s, s, 1)) for s in (1, 4))
        return np.array([190, 130, 170]) + sum(25 * grain / grain.std() for grain in grains)

    square, oblong, flat = textured(192, 192), textured(181, 203), np.full((192, 192, 3), (200, 150, 180))
    pairs = {
        "identical": (square, square),
        "recoloured": (square, square * (0.9, 1.1, 0.8) + (10, -20, 30)),
        "noisy": (square, square + rng.normal(0, 12, square.shape)),
        "blurred, odd sides": (oblong, ndimage.gaussian_filter(oblong, (1.5, 1.5, 0))),
        "shifted": (square, np.roll(square, 3, axis=1)),
        "flat, identical": (flat, flat),
        "flat, darker": (flat, flat - 40),
        "flat for textured": (square, flat),
    }
    return {
        name: [np.rint(rgb).clip(0, 255).astype(np.uint8) for rgb in pair] for name, pair in pairs.items()
    }


@pytest.mark.parametrize("case", STORED)
def test_measures_agree_with_other_implementations(case):
    measured = all_measures(*cases()[case])
    assert all(map(math.isfinite, measured.values()))
    assert {name: measured[name] for name in STORED[case]} == pytest.approx(STORED[case], rel=1e-3, abs=1e-3)


def test_every_measure_has_a_stored_value_except_textbook_rase():
    assert set(all_measures(*cases()["noisy"])) - set(STORED["noisy"]) == {"rase"}


def test_worked_example_of_flat_images():
    """Other implementations divide by zero here, or scale RASE wrongly."""
    measured = all_measures(*cases()["flat, darker"])
    assert measured["rase"] == pytest.approx(100 * 40 / np.mean([200, 150, 180]))
    assert measured["uqi"] == pytest.approx(
        np.mean([2 * a * (a - 40) / (a**2 + (a - 40) ** 2) for a in (200, 150, 180)])
    )


def test_the_published_uqi_hardly_sees_shuffled_pixels_and_the_textbooks_does():
    reference = cases()["identical"][0]
    shuffled = np.random.default_rng(0).permutation(reference.reshape(-1, 3)).reshape(reference.shape)
    measured = all_measures(reference, shuffled)
    assert measured["uqi"] < 0.05
    assert measured["uqi_as_published"] > 0.9


def test_what_is_undefined_is_missing():
    black = np.zeros((64, 64, 3), np.uint8)
    missing = {name for name, value in all_measures(black, black + 9).items() if math.isnan(value)}
    assert missing == {"ms_ssim", "ergas", "rase", "ergas_as_published", "rase_as_published"}


def test_the_dye_distance_is_the_added_amount_of_that_dye():
    reference = cases()["identical"][0]
    more = np.rint(reference * np.exp(-0.2 * np.array([0.65, 0.70, 0.29]))).astype(np.uint8)
    assert dyes.distances(reference, more) == pytest.approx({"h_distance": 0.2, "e_distance": 0}, abs=0.005)
    assert dyes.histograms(more).sum(axis=1).tolist() == [192**2] * 2
