import numpy as np
import pytest

from stainshift.scoring.stain_classifier import StainClassifier
from stainshift.slides.synthetic.phantom import Patient, Section


def patches(stain, seeds):
    found = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        rgb = Section(Patient.draw(rng), 192, rng).stained(stain)
        found += [rgb[y : y + 48, x : x + 48] for y in (24, 72, 120) for x in (24, 72, 120)]
    return np.stack(found)


@pytest.fixture(scope="module")
def classifier():
    return StainClassifier.fitted(patches("PAS", range(3)), patches("Jones", range(3)))


def test_it_tells_the_stains_of_other_patients_apart(classifier):
    assert classifier.taken_for_destination(patches("Jones", [7, 8])) > 0.9
    assert classifier.taken_for_destination(patches("PAS", [7, 8])) < 0.1


def test_a_change_of_a_few_grey_levels_does_not_pass_for_the_destination(classifier):
    original, destination = patches("PAS", [7]), patches("Jones", [7])
    nudged = np.rint(0.9 * original + 0.1 * destination).astype(np.uint8)
    assert classifier.taken_for_destination(nudged) < 0.2


def test_blank_patches_give_a_share():
    blank = np.full((1, 32, 32, 3), 255, np.uint8)
    assert StainClassifier.fitted(blank, blank).taken_for_destination(blank) == 0
