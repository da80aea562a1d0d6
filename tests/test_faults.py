"""Planted bad translators are flagged, and good ones are not."""

import numpy as np
import pytest

from pictures import tissue
from stainshift.scoring import faults
from stainshift.scoring.image_quality import psnr, ssim
from stainshift.slides.phantom import Patient, Section

SIDE = 48


def tiles(image):
    return np.stack(
        [image[y : y + SIDE, x : x + SIDE] for y in range(0, 384, SIDE) for x in range(0, 384, SIDE)]
    )


@pytest.fixture(scope="module")
def section():
    """One phantom section in several stains, as patches, and where its glass is."""
    rng = np.random.default_rng(0)
    drawn = Section(Patient.draw(rng), 384, rng)
    stains = {stain: tiles(drawn.stained(stain)) for stain in ("PAS", "IHC", "Sirius Red", "Jones")}
    return stains, tiles(drawn.materials.sum(axis=2) == 0)


def flags_of(real, translated, glass):
    on_tissue = glass.mean(axis=(1, 2)) < 0.5
    return faults.flags(
        {
            "brightness_correlation": faults.brightness_correlation(real[on_tissue], translated[on_tissue]),
            "spread_kept": faults.spread_kept(real[on_tissue], translated[on_tissue]),
            "glass_painted": faults.glass_painted(
                real[~on_tissue], translated[~on_tissue], glass[~on_tissue]
            ),
        }
    )


def test_a_true_restaining_passes_in_every_direction(section):
    stains, glass = section
    assert not [
        flag for real in stains.values() for other in stains.values() for flag in flags_of(real, other, glass)
    ]


PLANTED = {
    "inverting": (lambda good, glass: 255 - good, ["inverts brightness"]),
    "grey": (lambda good, glass: np.full_like(good, 200), ["collapses to one colour"]),
    "flat per patch": (
        lambda good, glass: good[:, :1, :1] + np.zeros_like(good),
        ["collapses to one colour"],
    ),
    "pink": (
        lambda good, glass: np.zeros_like(good) + np.uint8([220, 120, 190]),
        ["collapses to one colour", "paints glass"],
    ),
    "one pattern": (
        lambda good, glass: np.zeros_like(good) + tissue(SIDE, SIDE),
        ["collapses to one colour", "paints glass"],
    ),
    "painting": (lambda good, glass: np.where(glass[..., None], good[27], good), ["paints glass"]),
    "grey grain on glass": (
        lambda good, glass: np.where(glass[..., None], tissue(SIDE, SIDE, (215, 215, 215), 0.06), good),
        ["paints glass"],
    ),
    "darker glass": (lambda good, glass: (0.7 * good).astype(np.uint8), []),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_fault_raises_its_own_flags(name, section):
    (stains, glass), (spoil, wanted) = section, PLANTED[name]
    assert flags_of(stains["IHC"], spoil(stains["PAS"], glass), glass) == wanted


def test_without_glass_the_glass_check_is_missing_rather_than_passed(section):
    patches = section[0]["PAS"]
    assert np.isnan(faults.glass_painted(patches, patches, np.zeros(patches.shape[:3], bool)))


def test_an_invented_structure_is_found_where_it_is(section):
    real, good = (section[0][stain][27] for stain in ("IHC", "PAS"))
    spoilt = good.copy()
    spoilt[30:38, 8:16] = 40, 10, 60
    score, x, y = faults.invention(real, spoilt)
    assert (x, y) == pytest.approx((12, 34), abs=4)
    assert score > 3 * faults.invention(real, good)[0]


def test_ssim_and_psnr_match_worked_examples():
    flat = np.full((32, 32, 3), 100, np.uint8)
    assert psnr(flat, flat + 10) == pytest.approx(20 * np.log10(25.5))
    assert ssim(flat, flat + 50) == pytest.approx((2 * 100 * 150 + 2.55**2) / (100**2 + 150**2 + 2.55**2))
    assert ssim(tissue(32, 32), tissue(32, 32)) == pytest.approx(1)
    assert abs(ssim(tissue(64, 64), tissue(64, 64, seed=1))) < 0.25
    assert 80 < psnr(flat, flat) < np.inf
