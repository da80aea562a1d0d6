"""Reinhard, Macenko and Vahadane."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchstain.torch.normalizers import TorchMacenkoNormalizer, TorchReinhardNormalizer

from normalisers import CLASSICAL, DYES, OTHER_DYES, applied, normaliser_to, statistics_of, two_dyes
from stainshift.translation.classical import Unfittable

BARREN = {
    "white": np.full((64, 64, 3), 255, np.uint8),
    "black": np.zeros((64, 64, 3), np.uint8),
    "one colour": np.full((64, 64, 3), (180, 90, 150), np.uint8),
    "grey": np.repeat(two_dyes(DYES)[..., :1], 3, axis=2),
    "a few pixels": two_dyes(DYES)[:8, :8],
    "no pixels": two_dyes(DYES)[:0],
}


@pytest.mark.parametrize("dyes", [DYES, OTHER_DYES])
@pytest.mark.parametrize(("kind", "degrees"), [("macenko", 1), ("vahadane", 4)])
def test_known_dyes_are_recovered(kind, degrees, dyes):
    found = np.reshape(statistics_of(kind, two_dyes(dyes))[:6], (2, 3))
    cosines = (found * dyes).sum(axis=1) / np.linalg.norm(dyes, axis=1)
    assert np.degrees(np.arccos(cosines.clip(max=1))).max() < degrees


@pytest.mark.parametrize("kind", CLASSICAL)
def test_the_same_tissue_in_other_dyes_becomes_the_reference(kind, tmp_path):
    truth, other = two_dyes(DYES), two_dyes(OTHER_DYES, strength=0.7)
    translator = normaliser_to(kind, two_dyes(DYES, seed=1), tmp_path)(statistics_of(kind, other))
    before, after = (np.abs(rgb.astype(int) - truth).mean() for rgb in (other, applied(translator, other)))
    assert after < before / 3
    np.testing.assert_array_equal(applied(translator, other[:20, :20]), applied(translator, other)[:20, :20])


def by_torchstain(kind, reference, image):
    reference, image = (torch.tensor(rgb).permute(2, 0, 1) for rgb in (reference, image))
    if kind == "macenko":
        oracle = TorchMacenkoNormalizer()
        oracle.fit(reference, Io=256)
        return oracle.normalize(image, Io=256, stains=False)[0].numpy()
    oracle = TorchReinhardNormalizer()
    oracle.fit(reference)
    return oracle.normalize(image).numpy()


@pytest.mark.parametrize("kind", ["reinhard", "macenko"])
@pytest.mark.parametrize("real", [False, True])
def test_agreement_with_torchstain(kind, real, request, tmp_path):
    reference, image = two_dyes(DYES), two_dyes(OTHER_DYES, 0.8, seed=1)
    if real:
        folder = request.getfixturevalue("data") / "scanner-pairs" / "aligned"
        reference, image = (
            np.array(Image.open(folder / f"{name}.png").convert("RGB")) for name in ("target", "source")
        )
    ours = applied(normaliser_to(kind, reference, tmp_path)(statistics_of(kind, image)), image)
    differences = np.abs(ours.astype(int) - by_torchstain(kind, reference, image))
    assert differences.mean() < 1  # torchstain truncates where we round.
    assert np.quantile(differences, 0.999) <= 2


@pytest.mark.parametrize("kind", CLASSICAL)
@pytest.mark.parametrize("name", BARREN)
def test_an_image_without_two_dyes_is_refused_with_a_reason(kind, name):
    with pytest.raises(Unfittable, match="too little|only one dye"):
        statistics_of(kind, BARREN[name])


@pytest.mark.parametrize("kind", CLASSICAL)
def test_what_cannot_be_fitted_is_left_as_it_is(kind, tmp_path):
    image = two_dyes(OTHER_DYES)
    without_slide = normaliser_to(kind, two_dyes(DYES), tmp_path / "good")(None)
    without_reference = normaliser_to(kind, BARREN["one colour"], tmp_path / "bad")(
        statistics_of(kind, image)
    )
    for translator in (without_slide, without_reference):
        assert translator.unfitted
        np.testing.assert_array_equal(applied(translator, image), image)


@pytest.mark.parametrize("kind", CLASSICAL)
def test_blank_tiles_of_a_fitted_slide_stay_finite_and_in_order(kind, tmp_path):
    translator = normaliser_to(kind, two_dyes(DYES), tmp_path)(statistics_of(kind, two_dyes(OTHER_DYES)))
    black, colour, white = (
        torch.tensor(BARREN[name][0, 0] / 255).float() for name in ("black", "one colour", "white")
    )
    made = translator.apply(torch.stack([black, colour, white])[..., None, None]).mean(dim=(1, 2, 3))
    assert 0 <= made[0] < made[1] < 0.8 < made[2] <= 1
